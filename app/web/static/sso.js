// The page to which the OpenID provider sends the browser back.

import { apiUrl, call } from "./api.js";
import { byId } from "./dom.js";
import { attempting, form } from "./entry_form.js";
import { canUsePasskeys, signInWithPasskey } from "./passkeys.js";
import { goBack, wayBack } from "./provider.js";

const { code } = form.elements;
const answer = new URLSearchParams(location.search);

async function signIn() {
  try {
    await call("POST", apiUrl("session/sso"), { code: code.value || undefined });
  } catch (error) {
    if (error.code === "wrong_code") code.select();
    if (error.code === "passkey_required" && canUsePasskeys) {
      byId("passkey").hidden = false;
      byId("passkey").focus();
      throw new Error("This server requires a second factor. Use your passkey.");
    }
    if (error.code !== "code_required") throw error;
    byId("second-step").hidden = byId("send").hidden = byId("back").hidden = code.disabled = false;
    return code.focus();
  }
  await new Promise(goBack);
}

async function start() {
  try {
    // The provider's own words are not shown, since anyone can put text into this address.
    if (answer.get("error") === "access_denied") throw new Error("The provider didn't sign you in: it was cancelled or refused.");
    if (answer.has("error")) throw new Error("The provider refused the request. An administrator should check its settings for this server.");
    const given = { state: answer.get("state") ?? "", code: answer.get("code") };
    const outcome = given.code && (await call("POST", apiUrl("sso/return"), given));
    await (outcome?.is_connecting ? goBack() : signIn());
  } catch (error) {
    byId("back").hidden = false;
    throw error;
  }
}

history.replaceState(null, "", location.pathname);
byId("back").href = wayBack();
form.addEventListener("submit", attempting(signIn));
byId("passkey").addEventListener("click", attempting(() => signInWithPasskey().then(() => new Promise(goBack))));
attempting(start)();
