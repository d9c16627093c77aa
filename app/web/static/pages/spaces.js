// For administrators: what each space holds, and how long it keeps its trash and old versions.

import { apiUrl, call, get } from "../api.js";
import { ask, confirm } from "../dialogs.js";
import { element } from "../dom.js";
import { count, usedOf } from "../format.js";
import { icon } from "../icons.js";
import { formatSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { badge, button, field, select } from "../widgets.js";
import { card, note, record, records, reloadable } from "./parts.js";
import { PARTS } from "./usage.js";

const days = (number) => count(number, "day");
const RULES = {
  trash_days: { label: "Keep the trash", unit: "Days in the trash", least: 1, text: days },
  version_days: { label: "Keep old versions", unit: "Days for old versions", least: 1, text: days },
  max_old_versions: { label: "Old versions of each file", unit: "Most old versions", least: 0, text: (number) => `at most ${number}` },
};

export function spacesCard({ signal }) {
  const [list, reload] = reloadable(async () => {
    const { items, retention } = await get(apiUrl("storage"), signal);
    const total = items.reduce((sum, { used }) => sum + used, 0);
    return [note(`${formatSize(total)} in all.`), records(items.map((space) => line(space, retention, reload)))];
  });
  return [card({ title: "Storage" }, list), reload];
}

function line(space, usual, reload) {
  const parts = Object.entries(PARTS).map(([key, label]) => space[key] > 0 && `${label.toLowerCase()} ${formatSize(space[key])}`);
  const change = async () => (await setRetention(space, usual)) && (toast(`The retention of ${space.name} is saved.`), reload());
  return record({
    lead: icon(space.kind),
    title: space.name,
    badges: Object.keys(space.retention).length > 0 && badge("Own retention"),
    details: [usedOf(space), ...parts],
    actions: button("Retention", change, { "aria-label": `Retention of ${space.name}` }),
  });
}

function setRetention(space, usual) {
  const chosen = (values) =>
    Object.fromEntries(
      Object.keys(RULES)
        .filter((key) => values[key] !== "usual")
        .map((key) => [key, values[key] === "unlimited" ? null : Number(values[`${key}_limit`])]),
    );
  const limit = (own, key) => ({ ...usual, ...own })[key] ?? Infinity;
  return ask({
    title: `Retention of ${space.name}`,
    action: "Save",
    body: Object.keys(RULES).map((key) => ruleFields(key, space.retention[key], usual[key])),
    async submit(values) {
      const own = chosen(values);
      const isShorter = Object.keys(RULES).some((key) => limit(own, key) < limit(space.retention, key));
      const warning = { title: "Keep less than before?", text: "What is already past the new limits is deleted for good within minutes.", action: "Keep less", danger: true };
      if (isShorter && !(await confirm(warning))) throw new Error("Nothing was changed.");
      return call("PUT", apiUrl("storage", [space.id, "retention"]), own);
    },
  });
}

// `own` is undefined where the space follows the server, and null where it has no limit.
function ruleFields(key, own, usual) {
  const { label, unit, least, text } = RULES[key];
  // A field of type "number" would read "1,5" as 15.
  const pattern = ` *(${own ?? least}|${least ? "" : "0|"}[1-9][0-9]{0,5}) *`;
  const amount = field(unit, { name: `${key}_limit`, value: own ?? "", inputMode: "numeric", pattern, title: `A whole number, ${least} or more`, required: true, autocomplete: "off" });
  const options = [
    ["usual", `As the server does: ${usual === null ? "no limit" : text(usual)}`],
    ["unlimited", "No limit"],
    ["limit", "Set a limit"],
  ];
  const mode = select({ name: key, value: own === undefined ? "usual" : own === null ? "unlimited" : "limit" }, options);
  mode.onchange = () => (amount.hidden = amount.querySelector("input").disabled = mode.value !== "limit");
  mode.onchange();
  return element("div", { className: "stack" }, field(label, mode), amount);
}
