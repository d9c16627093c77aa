// An administrator's dialogs for invitations and password-reset links.

import { apiUrl, call } from "../api.js";
import { ask, confirm, tell } from "../dialogs.js";
import { element } from "../dom.js";
import { formatTime } from "../format.js";
import { checkbox, field } from "../widgets.js";
import { copyable, emailField, note } from "./parts.js";
import { fetchCurrent, quotaField, quotaIn } from "./quotas.js";

export const isInvited = (account) => !account.has_password && !account.sso && !account.passkeys;

export const accountNameField = () =>
  field("Name", { name: "account", required: true, maxLength: 64, autocomplete: "off", autocapitalize: "none" }, "One word, to sign in with.");

export async function invite({ sends_mail }) {
  const link = await ask({
    title: "Invite someone",
    action: "Invite",
    body: [
      accountNameField(),
      emailField(null, sends_mail ? "The invitation is mailed there. Without one, you pass the link on." : "This server sends no mail, so you pass the link on."),
      quotaField(null),
      checkbox("Administrator", { name: "admin" }),
    ],
    submit: (values) =>
      call("POST", apiUrl("invitations"), { name: values.account, email: values.email, is_admin: Boolean(values.admin), quota: quotaIn(values) }),
  });
  if (link) await show(link);
}

export async function makeLink(account, { sends_mail }) {
  const about = isInvited(account)
    ? "They choose their own password with it."
    : "They choose a new password with it, which signs them out everywhere and ends their tokens. Until then nothing changes.";
  const link = await ask({
    title: `Make ${isInvited(account) ? "a new invitation" : "a reset link"} for ${account.name}?`,
    action: "Make link",
    body: [
      note(about, account.link_expires_at && " Their earlier link stops working."),
      sends_mail && account.email && checkbox(element("span", { className: "wrap" }, `Mail it to ${account.email}`), { name: "mail", checked: true }),
    ],
    async submit({ mail }) {
      await fetchCurrent("account", account);
      return call("POST", apiUrl("accounts", [account.name, "password-link"]), { mail: Boolean(mail) });
    },
  });
  if (link) await show(link);
}

export const withdrawLink = async (account) =>
  (await confirm({
    title: `Withdraw the link of ${account.name}?`,
    text: "It stops working at once. The account stays as it is.",
    action: "Withdraw",
    danger: true,
    submit: () => call("DELETE", apiUrl("accounts", [account.name, "password-link"])),
  })) && "The link is withdrawn.";

const show = ({ name, url, is_invitation, expires_at, mailed_to, mail_error }) =>
  tell(
    `${is_invitation ? "Invitation" : "Reset link"} for ${name}`,
    [
      mail_error && element("p", { className: "warning" }, `It was not mailed. ${mail_error}`),
      element("p", { className: "wrap" }, mailed_to ? `It has been mailed to ${mailed_to}. You can also copy it.` : `Copy the link, and give it to ${name} alone.`),
      copyable("Link", url),
      note(`It works once, until ${formatTime(expires_at)}, and is not shown again.`),
    ],
    { action: "Done", large: true },
  );
