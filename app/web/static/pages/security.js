// The account's ways of signing in, and its mail address.

import { apiUrl, call } from "../api.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { goToProvider } from "../provider.js";
import { toast } from "../toasts.js";
import { badge, button, field } from "../widgets.js";
import { endOwnAccess, keepTokensBox } from "./access.js";
import { card, emailField, newPasswordField, note, record, records, reloadable } from "./parts.js";
import { askWithProof, postWithProof, proofField } from "./proof.js";
import { replaceCodes, turnTotpOff, turnTotpOn } from "./totp.js";

const FEW_CODES = 3;

export function securityCard(context, reloadAccess) {
  const action = (label, change, after = reload) =>
    button(label, async () => (await change(context.account)) && after());
  const [list, reload] = reloadable(async () => {
    await context.refresh();
    const { totp, recovery_codes_left: left, has_password, email, sends_mail, sso, sso_name } = context.account;
    return records([
      record({
        lead: icon("lock"),
        title: "Password",
        badges: !has_password && badge("None"),
        details: [`${has_password ? "Changing it" : "Setting one"} signs you out everywhere else, and ends your API tokens and S3 keys.`],
        actions: action(has_password ? "Change password" : "Set a password", changePassword, () => Promise.all([reload(), reloadAccess()])),
      }),
      record({
        lead: icon("inbox"),
        title: "Mail address",
        badges: !email && badge("None"),
        details: [email, sends_mail ? "For reset links, and news from your drop links." : "This server sends no mail."],
        actions: action(email ? "Change address" : "Add address", changeEmail),
      }),
      sso_name &&
        record({
          lead: icon("user"),
          title: "Single sign-on",
          badges: sso ? badge("Connected", "good") : badge("Not connected"),
          details: [`“Continue with ${sso_name}” on the sign-in page.`],
          actions: sso ? has_password && action("Disconnect", disconnect) : action("Connect", connect, () => {}),
        }),
      record({
        lead: icon("shield"),
        title: "Two-step sign-in",
        badges: totp ? badge("On", "good") : badge("Off"),
        details: ["Asks for a code from an authenticator app (TOTP) after the password."],
        actions: totp ? action("Turn off", turnTotpOff) : action("Turn on", turnTotpOn),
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

async function changePassword(account) {
  const title = account.has_password ? "Change password" : "Set a password";
  const changed = await askWithProof(account, {
    title,
    action: title,
    body: [
      // Password managers need the account's name, to save the new password under it.
      element("input", { value: account.name, autocomplete: "username", hidden: true }),
      proofField(account, "Current password", "current_password"),
      newPasswordField("New password", "new_password"),
      field("Repeat it", { name: "repeat", type: "password", autocomplete: "new-password", required: true }),
      keepTokensBox(),
    ],
    submit({ repeat, keepTokens, ...passwords }) {
      if (repeat !== passwords.new_password) throw new Error("The two passwords differ.");
      return call("PUT", apiUrl("account/password"), { ...passwords, keep_tokens: Boolean(keepTokens) });
    },
  });
  if (changed) toast(`The password is ${account.has_password ? "changed" : "set"}.`);
  return changed;
}

const changeEmail = (account) =>
  askWithProof(account, {
    title: "Your mail address",
    action: "Save",
    body: [emailField(account.email, "Check it well: whoever reads this mailbox can set a new password."), proofField(account)],
    submit: (values) => call("PUT", apiUrl("account/email"), values),
  });

const connect = (account) =>
  askWithProof(account, {
    title: `Connect to ${account.sso_name}?`,
    action: "Continue",
    body: [note("You sign in there next. From then on, that sign-in opens this account too."), proofField(account)],
    submit: (values) => goToProvider("account/sso", values),
  });

const disconnect = (account) =>
  postWithProof(account, apiUrl("account/sso/disconnect"), {
    title: `Disconnect from ${account.sso_name}?`,
    action: "Disconnect",
    danger: true,
    body: note("You then sign in with your password or a passkey."),
  });
