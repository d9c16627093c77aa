// Ending all access to an account, by its owner or by an administrator.

import { apiUrl, call } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { checkbox, field } from "../widgets.js";
import { newPasswordField, note } from "./parts.js";
import { askWithProof, proofField } from "./proof.js";
import { fetchCurrent } from "./quotas.js";

export const keepTokensBox = (label = "Keep the API tokens and S3 keys working") => checkbox(label, { name: "keepTokens" });

const linksBox = (whose) => checkbox(`Revoke all ${whose} links and shared folders too`, { name: "links" });

// The server counts the two together.
const countTokens = (number) => count(number, "token or S3 key", "tokens or S3 keys");

const tally = ({ sessions, tokens, links }, withLinks) =>
  withLinks
    ? `Ended ${count(sessions, "session")}, ${countTokens(tokens)} and ${count(links, "link")}.`
    : `Ended ${count(sessions, "session")} and ${countTokens(tokens)}. Links and shared folders go on working.`;

export async function endOwnAccess(account) {
  const newPassword = newPasswordField("New password (optional)", "new_password");
  newPassword.querySelector("input").required = false;
  const outcome = await askWithProof(account, {
    title: "End all access",
    action: "End all access",
    danger: true,
    body: [
      note("Every other browser is signed out, and every API token and S3 key stops working. If the lost device knows your password, set a new one. If it has a passkey, remove that under Passkeys."),
      element("input", { value: account.name, autocomplete: "username", hidden: true }),
      proofField(account),
      newPassword,
      field("Repeat it", { name: "repeat", type: "password", autocomplete: "new-password" }),
      linksBox("my"),
    ],
    async submit({ password, new_password, repeat, links }) {
      if (repeat !== new_password) throw new Error("The two passwords differ.");
      const order = { password, new_password: new_password || undefined, links: Boolean(links) };
      const ended = await call("POST", apiUrl("account/revoke-access"), order);
      return `${tally(ended, links)} The password is ${new_password ? "changed" : "the same as before"}.`;
    },
  });
  return outcome && tell("Access is ended", element("p", {}, outcome));
}

// Gives what to tell the administrator.
export const endAccessOf = (account) =>
  ask({
    title: `End all access of ${account.name}?`,
    action: "End all access",
    danger: true,
    body: [
      note("The account is signed out everywhere, and its API tokens and S3 keys stop working. Its password and passkeys still sign it in: if a lost device has those, reset or remove them too."),
      linksBox("its"),
    ],
    async submit({ links }) {
      await fetchCurrent("account", account);
      return tally(await call("POST", apiUrl("accounts", [account.name, "revoke-access"]), { links: Boolean(links) }), links);
    },
  });
