// Wires up the page that a signed-in user sees.

import { HOME, apiUrl, call } from "./api.js";
import { byId, reporting } from "./dom.js";
import { showFolder } from "./listing.js";
import { createToken, showTokens } from "./tokens.js";
import { uploadChosenFiles } from "./uploads.js";

byId("upload").onsubmit = reporting(uploadChosenFiles);
byId("new-token").onsubmit = reporting(createToken);
byId("sign-out").onclick = reporting(async () => {
  await call("DELETE", apiUrl("session"));
  location.assign(HOME);
});
addEventListener("hashchange", reporting(showFolder));

reporting(() => Promise.all([showFolder(), showTokens()]))();
