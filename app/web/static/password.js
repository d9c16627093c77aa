// The page of an invitation or a password-reset link. The link's secret is the URL's fragment.

import { HOME, apiUrl, call } from "./api.js";
import { byId } from "./dom.js";
import { attempting, form } from "./entry_form.js";
import { goToProvider } from "./provider.js";

const { name, password, repeat } = form.elements;
// A chat program may take the full stop after a link for a part of it.
const token = location.hash.match(/[0-9a-f]+/)?.[0];

function show(about, ...ids) {
  byId("about").textContent = about;
  byId("about").hidden = !about;
  for (const id of ["fields", "save", "provider", "onward"]) byId(id)?.toggleAttribute("hidden", !ids.includes(id));
}

async function start() {
  try {
    if (!token) throw new Error("This link is incomplete. Copy all of it into the address bar.");
    const link = await call("POST", apiUrl("password-links/check"), { token });
    name.value = link.name;
    if (link.is_invitation) show("Welcome. Your account is ready, and needs only a password.", "fields", "save", "provider");
    else show("A new password signs you out everywhere, and ends your API tokens and S3 keys.", "fields", "save");
    password.focus();
  } catch (error) {
    show("", "onward");
    throw error;
  }
}

async function save() {
  if (repeat.value !== password.value) throw new Error("The two passwords differ.");
  const { csrf_token } = await call("POST", apiUrl("password-links/use"), { token, password: password.value });
  if (csrf_token) return new Promise(() => location.replace(HOME));
  show("The password is set. Your account has a second factor, so sign in to go on.", "onward");
  byId("onward").focus();
}

form.addEventListener("submit", attempting(save));
byId("provider")?.addEventListener("click", attempting(() => goToProvider("sso/start", { invitation: token }, "")));
addEventListener("hashchange", () => location.reload());
attempting(start)();
