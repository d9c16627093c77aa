// Administration: accounts here, and the server's status, teams and storage beside them.

import { apiUrl, call, get } from "../api.js";
import { ask, confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { formatDate, usedOf } from "../format.js";
import { toast } from "../toasts.js";
import { badge, button, checkbox, emptyState, heading } from "../widgets.js";
import { endAccessOf, keepTokensBox } from "./access.js";
import { handOver } from "./hand-over.js";
import { accountNameField, invite, isInvited, makeLink, withdrawLink } from "./invitations.js";
import { card, emailField, moreButton, newPasswordField, note, record, records, reloadable } from "./parts.js";
import { changedFields, confirmDeletion, fetchCurrent, quotaBar, quotaField, quotaIn } from "./quotas.js";
import { spacesCard } from "./spaces.js";
import { statusCard } from "./status.js";
import { teamsCard } from "./teams.js";

export async function render(container, context) {
  if (!context.account.is_admin) {
    const refusal = emptyState("shield", "Only for administrators", "Ask one of them to change an account or a team.");
    return fill(container, heading("Administration"), refusal);
  }
  // `change` gives what to tell the user, or nothing if it was cancelled.
  const thenReload = (change) => async () => {
    try {
      const message = await change();
      if (message) toast(message);
    } finally {
      await Promise.all([reload(), reloadTeams(), reloadSpaces(), context.refresh()]);
    }
  };
  const [list, reload] = reloadable(async () => {
    const { items } = await get(apiUrl("accounts"), context.signal);
    return records(items.map((account) => line(account, context.account, thenReload)));
  });
  const [spaces, reloadSpaces] = spacesCard(context);
  const [teams, reloadTeams] = teamsCard(context, thenReload);
  const actions = element(
    "div",
    { className: "row ends" },
    button("Invite", thenReload(() => invite(context.account)), { icon: "link" }),
    button("Add account", thenReload(add), { icon: "plus" }),
  );
  fill(container, heading("Administration"), await statusCard(context), card({ title: "Accounts", actions }, list), teams, spaces);
}

function line(account, own, thenReload) {
  const isSelf = account.id === own.id;
  const entry = (label, icon, change, danger) => ({
    ...{ label, icon, danger },
    run: thenReload(async () => change(await fetchCurrent("account", account))),
  });
  // These actions aren't offered for one's own account: they would end the session or its admin rights.
  const forOthers = [
    entry("Set mail address", "inbox", setEmail),
    !account.disabled && entry(isInvited(account) ? "Make a new invitation" : "Make a reset link", "link", (now) => makeLink(now, own)),
    account.link_expires_at && entry("Withdraw the link", "close", withdrawLink),
    entry("Reset password", "key", resetPassword),
    entry("End all access", "alert", endAccessOf),
    account.totp && entry("Turn off two-step sign-in", "lock", resetTotp),
    account.passkeys > 0 && entry("Remove passkeys", "lock", removePasskeys),
    account.sso && entry("Disconnect single sign-on", "lock", disconnect),
    entry(account.is_admin ? "Remove administrator rights" : "Make administrator", "shield", setAdmin(!account.is_admin)),
    "-",
    account.disabled ? entry("Enable", "play", enable) : entry("Disable", "pause", disable),
    entry("Hand over files", "move", handOver),
    entry("Delete", "trash", remove, true),
  ];
  return record({
    lead: element("span", { className: "avatar", "aria-hidden": true }, [...account.name][0]),
    title: account.name,
    badges: [
      isSelf && badge("You"),
      account.is_admin && badge("Administrator", "accent"),
      account.totp && badge("Two-step", "good"),
      account.passkeys > 0 && badge("Passkey", "good"),
      account.sso && badge("Single sign-on"),
      isInvited(account) ? badge(account.link_expires_at ? "Invited" : "Can't sign in", "caution") : account.link_expires_at && badge("Has a reset link", "caution"),
      account.disabled && badge("Disabled", "bad"),
    ],
    details: [account.email, usedOf(account), `added ${formatDate(account.created_at)}`],
    aside: quotaBar(account),
    actions: moreButton(account.name, [entry("Set quota", "settings", setQuota), ...(isSelf ? [] : forOthers)]),
  });
}

// The API goes by name, which may have passed to another account while a dialog was open.
async function patch(account, change) {
  await fetchCurrent("account", account);
  return call("PATCH", apiUrl("accounts", [account.name]), change);
}

async function add() {
  const made = await ask({
    title: "Add an account",
    action: "Add account",
    body: [
      accountNameField(),
      newPasswordField("Password"),
      emailField(null),
      quotaField(null),
      checkbox("Administrator", { name: "admin" }),
    ],
    submit: (values) =>
      call("POST", apiUrl("accounts"), {
        name: values.account,
        password: values.password,
        email: values.email,
        is_admin: Boolean(values.admin),
        quota: quotaIn(values),
      }),
  });
  return made && `Added ${made.name}.`;
}

const setQuota = async (account) =>
  (await ask({
    title: `Quota of ${account.name}`,
    action: "Save",
    body: [note(`${usedOf(account)}. A lower quota deletes nothing, and stops new uploads.`), quotaField(account.quota)],
    submit: (values) => patch(account, changedFields(account, { quota: quotaIn(values) })),
  })) && "The quota is set.";

const setEmail = async (account) =>
  (await ask({
    title: `Mail address of ${account.name}`,
    action: "Save",
    body: emailField(account.email, "Whoever reads this mailbox can set a new password. A link that went to the old address stops working."),
    submit: ({ email }) => patch(account, { email }),
  })) && "The address is saved.";

const removePasskeys = async (account) =>
  (await confirm({
    title: `Remove the passkeys of ${account.name}?`,
    text: "None of them signs in any more. They can add new ones.",
    action: "Remove passkeys",
    danger: true,
    submit: () => patch(account, { passkeys: false }),
  })) && "The passkeys are removed.";

const disconnect = async (account) =>
  (await confirm({
    title: `Disconnect ${account.name} from single sign-on?`,
    text: `The provider no longer signs them in to this account. ${account.has_password ? "Their password still does." : "They have no password, so make a link for them next."}`,
    action: "Disconnect",
    danger: true,
    submit: () => patch(account, { sso: false }),
  })) && "Single sign-on is disconnected.";

const resetPassword = async (account) =>
  (await ask({
    title: `Reset the password of ${account.name}`,
    action: "Reset password",
    body: [note("The account is signed out everywhere, and its API tokens and S3 keys end."), newPasswordField("New password"), keepTokensBox()],
    submit: ({ password, keepTokens }) => patch(account, { password, keep_tokens: Boolean(keepTokens) }),
  })) && "The password is reset.";

const resetTotp = async (account) =>
  (await confirm({
    title: `Turn off two-step sign-in for ${account.name}?`,
    text: "The password alone will sign them in, until they turn it on again.",
    action: "Turn off",
    danger: true,
    submit: () => patch(account, { totp: false }),
  })) && "Two-step sign-in is off.";

const setAdmin = (is_admin) => async (account) =>
  (await confirm({
    title: is_admin ? `Make ${account.name} an administrator?` : `Remove the rights of ${account.name}?`,
    text: "An administrator can add, change and delete every account and team, yours included.",
    action: is_admin ? "Make administrator" : "Remove rights",
    submit: () => patch(account, { is_admin }),
  })) && `${account.name} is ${is_admin ? "now" : "no longer"} an administrator.`;

const disable = async (account) =>
  (await confirm({
    title: `Disable ${account.name}?`,
    text: "It can't sign in, and its sessions, tokens, S3 keys and links stop working. Its files stay.",
    action: "Disable",
    danger: true,
    submit: () => patch(account, { disabled: true }),
  })) && `Disabled ${account.name}.`;

const enable = async (account) =>
  (await ask({
    title: `Enable ${account.name}?`,
    action: "Enable",
    body: [note("Its password and its links work again. Its old API tokens and S3 keys end for good."), keepTokensBox("Let its old API tokens and S3 keys work again instead")],
    submit: ({ keepTokens }) => patch(account, { disabled: false, keep_tokens: Boolean(keepTokens) }),
  })) && `Enabled ${account.name}.`;

const remove = (account) =>
  confirmDeletion(account, "account", apiUrl("accounts", [account.name]), "Its links stop working. What it wrote in team folders stays.", {
    label: "Hand over files and links first",
    run: async () => handOver(await fetchCurrent("account", account)),
  });
