// The forms that sign in and that make the first account.

import { HOME, apiUrl, call } from "./api.js";
import { ask, tell } from "./dialogs.js";
import { byId, element } from "./dom.js";
import { attempting, form, problem } from "./entry_form.js";
import { canUsePasskeys, signInWithPasskey } from "./passkeys.js";
import { goToProvider } from "./provider.js";
import { field } from "./widgets.js";

const { name, code, password, repeat } = form.elements;

function askForCode(asking) {
  byId("first-step").hidden = asking;
  byId("second-step").hidden = byId("back").hidden = code.disabled = !asking;
  for (const other of form.querySelectorAll("#provider, #forgot")) other.hidden = asking;
  code.value = problem.textContent = "";
  if (!asking) password.value = "";
  (asking ? code : password).focus();
}

// It never settles, so that nothing more is sent while the next page loads.
function enter() {
  // A reload keeps the fragment, which says where the user was going.
  if (location.pathname === HOME.pathname) location.reload();
  else location.replace(HOME);
  return new Promise(() => {});
}

async function submit() {
  if (repeat && repeat.value !== password.value) throw new Error("The two passwords differ.");
  try {
    await call("POST", apiUrl(form.dataset.route), Object.fromEntries(new FormData(form)));
  } catch (error) {
    if (error.code === "code_required") return askForCode(true);
    if (error.code === "wrong_password") askForCode(false);
    if (error.code === "wrong_code") code.select();
    if (error.code === "passkey_required" && canUsePasskeys) {
      byId("passkey").focus();
      throw new Error("A password is not enough on this server. Use your passkey.");
    }
    throw error;
  }
  await enter();
}

async function askForLink() {
  const title = "Forgot your password?";
  const text = (words) => element("p", {}, words);
  if (!("mail" in byId("forgot").dataset)) return tell(title, text("Ask an administrator for a link with which you can choose a new one."));
  const asked = await ask({
    title,
    action: "Mail me a link",
    body: field("Your account's name or mail address", { name: "name", value: name.value, required: true, autocapitalize: "none", spellcheck: false }),
    submit: (values) => call("POST", apiUrl("password-links"), values),
  });
  const outcome = "If that account has a password and a mail address, a link is on its way. It works for an hour. If none comes, ask an administrator.";
  if (asked) await tell("Look in your mail", text(outcome));
}

form.addEventListener("submit", attempting(submit));
byId("back")?.addEventListener("click", () => askForCode(false));
byId("forgot")?.addEventListener("click", askForLink);
byId("provider")?.addEventListener("click", attempting(() => goToProvider("sso/start", {})));
byId("passkey")?.addEventListener("click", attempting(() => signInWithPasskey().then(enter)));
byId("passkey")?.toggleAttribute("hidden", !canUsePasskeys);
