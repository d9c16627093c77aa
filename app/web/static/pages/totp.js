// The dialogs for TOTP and its recovery codes. Each gives something true if it made its change.

import { apiUrl, call } from "../api.js";
import { ask, tellOnce } from "../dialogs.js";
import { element } from "../dom.js";
import { icon } from "../icons.js";
import { toast } from "../toasts.js";
import { button, copyText, field } from "../widgets.js";
import { note } from "./parts.js";
import { postWithProof } from "./proof.js";

export async function turnTotpOn(account) {
  const title = "Turn on two-step sign-in";
  const begun = await postWithProof(account, apiUrl("account/totp"), { title, action: "Continue", body: note("Have an authenticator app at hand.") });
  if (!begun) return false;
  const confirmed = await ask({
    title,
    action: "Turn on",
    body: [
      note("Scan this with the app, or type the key into it."),
      element("img", { className: "qr", src: begun.qr, alt: "The key as a QR code" }),
      element("code", { className: "totp-key" }, begun.secret.match(/.{1,4}/g).join(" ")),
      field("Code from the app", { name: "code", inputMode: "numeric", autocomplete: "one-time-code", required: true }),
    ],
    submit: (values) => call("POST", apiUrl("account/totp/confirm"), values),
  });
  return confirmed && showCodes(account, confirmed.recovery_codes);
}

export async function turnTotpOff(account) {
  const text = account.requires_second_factor
    ? "The recovery codes stop working. Unless you have a passkey, you must then set up a second factor again."
    : "Your password alone will sign you in, and the recovery codes stop working.";
  const done = await postWithProof(account, apiUrl("account/totp/disable"), {
    body: note(text),
    title: "Turn off two-step sign-in?",
    action: "Turn off",
    danger: true,
  });
  if (done && account.requires_second_factor) return location.reload();
  if (done) toast("Two-step sign-in is off.");
  return done;
}

export async function replaceCodes(account) {
  const made = await postWithProof(account, apiUrl("account/recovery-codes"), {
    body: note("The codes that you have now stop working."),
    title: "Make new recovery codes?",
    action: "Make new codes",
  });
  return made && showCodes(account, made.recovery_codes);
}

async function showCodes({ name }, codes) {
  const text = `${codes.join("\n")}\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  const save = { className: "button", href, download: `strongroom-recovery-codes-${name}.txt` };
  const body = [
    note("Each signs you in once, if you lose the app. Keep them somewhere safe: they are not shown again."),
    element("ul", { className: "codes" }, codes.map((code) => element("li", {}, element("code", {}, code)))),
    element(
      "div",
      { className: "row" },
      button("Copy", () => copyText(text), { icon: "copy" }),
      element("a", save, icon("download"), "Download"),
    ),
  ];
  const loss = "The codes are not shown again. Without them, losing the app locks you out.";
  await tellOnce("Your recovery codes", body, { action: "I have saved them", loss });
  URL.revokeObjectURL(href);
  return true;
}
