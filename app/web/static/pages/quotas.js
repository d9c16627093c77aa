// What accounts and teams have in common: a quota, and files that go when they are deleted.

import { call } from "../api.js";
import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { formatSize } from "../format.js";
import { field, select } from "../widgets.js";

const UNITS = { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, GB: 1e9, MB: 1e6, bytes: 1 };

// It shows a quota in a unit that divides it, so that saving it untouched changes nothing.
export function quotaField(quota) {
  const names = Object.keys(UNITS);
  const unit = quota ? names.find((name) => quota % UNITS[name] === 0) : "GiB";
  const value = quota === null ? "" : quota / UNITS[unit];
  return element(
    "div",
    { className: "quota-field" },
    field("Quota", { name: "amount", type: "number", min: 0, step: "any", value, placeholder: "None" }),
    select({ name: "unit", value: unit, "aria-label": "Unit" }, names.map((name) => [name, name])),
  );
}

export function quotaIn({ amount, unit }) {
  if (amount === "") return null;
  const bytes = Math.round(amount * UNITS[unit]);
  if (!Number.isSafeInteger(bytes)) throw new Error("That quota is too large. Leave it empty for none.");
  return bytes;
}

export function quotaBar({ used, quota }) {
  if (quota === null) return null;
  const value = quota ? Math.min(used / quota, 1) : 1;
  return element("progress", { className: value > 0.9 ? "wide full" : "wide", value, "aria-hidden": true });
}

// Deletes an account or a team with its files, once its name is typed. Gives what to tell the user.
export async function confirmLoss({ name, used }, kind, url, more = "") {
  const loss = `The ${kind} and all its files (${formatSize(used)}) are deleted for good. This can't be undone.`;
  const done = await ask({
    title: `Delete ${name}?`,
    action: `Delete ${kind}`,
    danger: true,
    body: [
      element("p", {}, `${loss} ${more}`),
      field(`Type the ${kind}'s name`, { name: "typed", required: true, autocomplete: "off", autocapitalize: "none" }),
    ],
    submit({ typed }) {
      if (typed.trim().normalize() !== name.trim()) throw new Error(`That is not the ${kind}'s name.`);
      return call("DELETE", `${url}?delete_files=true`);
    },
  });
  return done && `Deleted ${name}.`;
}
