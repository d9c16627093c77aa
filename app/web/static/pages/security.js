// The account's password, TOTP and recovery codes.

import { apiUrl, call } from "../api.js";
import { ask, tellOnce } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { toast } from "../toasts.js";
import { badge, button, copyText, field } from "../widgets.js";
import { endOwnAccess, keepTokensBox } from "./access.js";
import { card, newPasswordField, note, passwordField, record, records, reloadable } from "./parts.js";

const FEW_CODES = 3;

export function securityCard(context, reloadAccess) {
  const action = (label, change, after = reload) =>
    button(label, async () => (await change(context.account)) && after());
  const [list, reload] = reloadable(async () => {
    await context.refresh();
    const { totp, recovery_codes_left: left } = context.account;
    return records([
      record({
        lead: icon("lock"),
        title: "Password",
        details: ["Changing it signs you out everywhere else, and ends your API tokens and S3 keys."],
        actions: action("Change password", changePassword, reloadAccess),
      }),
      record({
        lead: icon("shield"),
        title: "Two-step sign-in",
        badges: totp ? badge("On", "good") : badge("Off"),
        details: ["Asks for a code from an authenticator app (TOTP) after the password."],
        actions: totp ? action("Turn off", turnOff) : action("Turn on", turnOn),
      }),
      totp &&
        record({
          lead: icon("key"),
          title: "Recovery codes",
          badges: badge(`${count(left, "code")} left`, left <= FEW_CODES ? "caution" : ""),
          details: ["Each signs you in once, without the app."],
          actions: action("Make new codes", replaceCodes),
        }),
      record({
        lead: icon("alert"),
        title: "Lost a device?",
        details: ["Ends every other session, every token and S3 key, and your links if you wish."],
        actions: action("End all access", endOwnAccess, reloadAccess),
      }),
    ]);
  });
  return card({ title: "Signing in" }, list);
}

async function changePassword({ name }) {
  const changed = await ask({
    title: "Change password",
    action: "Change password",
    body: [
      // Password managers need the account's name, to save the new password under it.
      element("input", { value: name, autocomplete: "username", hidden: true }),
      passwordField("Current password", "current_password"),
      newPasswordField("New password", "new_password"),
      field("Repeat it", { name: "repeat", type: "password", autocomplete: "new-password", required: true }),
      keepTokensBox(),
    ],
    submit({ repeat, keepTokens, ...passwords }) {
      if (repeat !== passwords.new_password) throw new Error("The two passwords differ.");
      return call("PUT", apiUrl("account/password"), { ...passwords, keep_tokens: Boolean(keepTokens) });
    },
  });
  if (changed) toast("The password is changed.");
  return changed;
}

const withPassword = (route, text, dialog) =>
  ask({ ...dialog, body: [note(text), passwordField()], submit: (values) => call("POST", apiUrl(route), values) });

async function turnOn(account) {
  const title = "Turn on two-step sign-in";
  const begun = await withPassword("account/totp", "Have an authenticator app at hand.", { title, action: "Continue" });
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

async function turnOff() {
  const text = "Your password alone will sign you in, and the recovery codes stop working.";
  const done = await withPassword("account/totp/disable", text, {
    title: "Turn off two-step sign-in?",
    action: "Turn off",
    danger: true,
  });
  if (done) toast("Two-step sign-in is off.");
  return done;
}

async function replaceCodes(account) {
  const made = await withPassword("account/recovery-codes", "The codes that you have now stop working.", {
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
