// The account's passkeys.

import { apiUrl, get } from "../api.js";
import { formatDate, lastUse } from "../format.js";
import { icon } from "../icons.js";
import { canUsePasskeys, createPasskey } from "../passkeys.js";
import { toast } from "../toasts.js";
import { button, field } from "../widgets.js";
import { card, note, record, records, reloadable } from "./parts.js";
import { askWithProof, postWithProof, proofField } from "./proof.js";

export const addPasskey = (account) =>
  askWithProof(account, {
    title: "Add a passkey",
    action: "Continue",
    body: [
      field("Label", { name: "label", maxLength: 100, required: true, autocomplete: "off" }, "The device or password manager that will keep it."),
      proofField(account),
    ],
    submit: ({ label, password }) => createPasskey(label, password),
  });

export function passkeysCard(context) {
  const add = async () => {
    if (!(await addPasskey(context.account))) return;
    toast("The passkey is added.");
    await reload();
  };
  const remove = async (id, name) => {
    const dialog = { title: `Remove “${name}”?`, action: "Remove", danger: true, body: note("It no longer signs you in. Browsers that are signed in stay so.") };
    if (!(await postWithProof(context.account, apiUrl("passkeys", [id, "remove"]), dialog))) return;
    await (context.account.requires_second_factor ? location.reload() : reload());
  };
  const line = (passkey) => {
    const name = passkey.label || "Unnamed passkey";
    return record({
      lead: icon("key"),
      title: name,
      details: [`Added ${formatDate(passkey.created_at)}`, lastUse(passkey)],
      actions: button("Remove", () => remove(passkey.id, name), { className: "danger", "aria-label": `Remove ${name}` }),
    });
  };
  const [list, reload] = reloadable(async () => {
    const { items } = await get(apiUrl("passkeys"), context.signal);
    const why = !canUsePasskeys && note("Passkeys need a recent browser, and an HTTPS address with a host name.");
    return [items.length ? records(items.map(line)) : canUsePasskeys && note("There are no passkeys."), why];
  });
  const about = "Sign in with your device's fingerprint, face or PIN.";
  return card({ title: "Passkeys", about, actions: canUsePasskeys && button("Add passkey", add, { icon: "plus" }) }, list);
}
