// What accounts and teams have in common: a quota, and files that go when they are deleted.

import { apiUrl, call, get } from "../api.js";
import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { formatSize, parseSize } from "../sizes.js";
import { button, field, sizeField } from "../widgets.js";

export const quotaField = (quota) => sizeField("Quota", quota, { name: "quota", placeholder: "None" });
export const quotaIn = ({ quota }) => (quota.trim() ? parseSize(quota) : null);

// Gives the values that differ from `shown`. Sending the others could undo a change made elsewhere.
export const changedFields = (shown, values) =>
  Object.fromEntries(Object.entries(values).filter(([key, value]) => value !== shown[key]));

// The account or team as it is now. `kind` is "account" or "team".
export async function fetchCurrent(kind, { id, name }) {
  const found = (await get(apiUrl(`${kind}s`))).items.find((each) => each.id === id);
  if (!found) throw new Error(`The ${kind} ${name} has been deleted.`);
  return found;
}

export function quotaBar({ used, quota }) {
  if (quota === null) return null;
  const value = quota ? Math.min(used / quota, 1) : 1;
  return element("progress", { className: value > 0.9 ? "wide full" : "wide", value, "aria-hidden": true });
}

// Deletes an account or a team with its files, once its name is typed. Gives what to tell the user.
// `rescue`, as {label, run}, offers a way to save the files first.
export async function confirmDeletion(target, kind, url, more = "", rescue = null) {
  const { name } = target;
  const warning = element("p");
  let shown;
  const warn = ({ used }) => {
    shown = used;
    warning.textContent = `The ${kind} and all its files (${formatSize(used)}) are deleted for good. This can't be undone. ${more}`;
  };
  warn(target);
  const saveFirst = async () => {
    const outcome = await rescue.run();
    if (outcome) offer.replaceWith(element("p", { role: "status" }, outcome));
    warn(await fetchCurrent(kind, target));
    if (outcome) typing.querySelector("input").focus();
  };
  const offer = rescue && element("div", { className: "row" }, button(rescue.label, saveFirst, { icon: "move" }));
  const typing = field(`Type the ${kind}'s name`, { name: "typed", required: true, autofocus: true, autocomplete: "off", autocapitalize: "none" });
  const done = await ask({
    title: `Delete ${name}?`,
    action: `Delete ${kind}`,
    danger: true,
    body: [warning, offer, typing],
    async submit({ typed }) {
      if (typed.trim().normalize() !== name.trim()) throw new Error(`That is not the ${kind}'s name.`);
      const now = await fetchCurrent(kind, target);
      if (now.used > shown) {
        warn(now);
        throw new Error("More has been stored meanwhile. Check the size above, and confirm again.");
      }
      return call("DELETE", `${url}?delete_files=true`);
    },
  });
  return done && `Deleted ${name}.`;
}
