// The account's API tokens.

import { HOME } from "../api.js";
import { element } from "../dom.js";
import { credentialsCard } from "./credentials.js";
import { copyable, note } from "./parts.js";

const TOKENS = {
  route: "tokens",
  noun: "token",
  title: "API tokens",
  about: "For scripts, the command line and connected devices.",
  rights: {
    read: "Lists and downloads, and changes nothing.",
    add: "Uploads new files, as for a backup. It can't read, replace or delete any.",
    write: "Works with files and links, but deletes nothing for good.",
    full: "Also deletes for good. Unless limited to a space, it manages your account too.",
  },
  folder: "its paths start there",
  revoking: "Whatever uses this token stops working at once. So do all the tokens and S3 keys that were made with it.",
  present,
};

export const tokensCard = (context, reloadKeys) => credentialsCard(TOKENS, context, reloadKeys);

function present({ rights, token }) {
  const example = rights === "add" ? `-T FILE ${new URL("api/v1/files/", HOME)}` : new URL("api/v1/folders/", HOME);
  return {
    body: [
      note("Copy it now: it is not shown again."),
      copyable("Token", token),
      element("pre", {}, `curl -H "Authorization: Bearer $TOKEN" \\\n  ${example}`),
    ],
    loss: "The token is not shown again. You would have to make another.",
  };
}
