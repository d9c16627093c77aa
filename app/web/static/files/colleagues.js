// Sharing a folder with colleagues and teams: who has it, and adding, changing and removing them.

import { apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, useStyles } from "../dom.js";
import { icon } from "../icons.js";
import { mayShare } from "../rights.js";
import { reporting, toast } from "../toasts.js";
import { field, iconButton, loadInto, select } from "../widgets.js";

await useStyles(new URL("sharing.css", import.meta.url));

export const ROLES = { read: "Can read", write: "Can edit" };

export const granteeName = ({ account, team }) => account ?? `${team} (team)`;

const grant = (space, item, { account, team }, role) =>
  call("POST", apiUrl("grants", [], { space: space.id }), { path: item.names.join("/"), item_id: item.id, account, team, role });

// Gives null if nobody has the folder.
export async function grantsOf(space, item, reload) {
  if (item.type !== "folder" || !mayShare(space)) return null;
  const { items } = await get(apiUrl("grants", [], { space: space.id, path: item.names.join("/") }));
  const line = (one) => {
    const name = granteeName(one);
    const onchange = reporting(async ({ target }) => {
      try {
        one = await grant(space, item, one, target.value);
        toast(`${name} ${ROLES[one.role].toLowerCase()} now.`);
      } finally {
        target.value = one.role;
      }
    });
    return element(
      "li",
      {},
      icon(one.team ? "team" : "user"),
      element("div", { className: "grow wrap" }, name),
      select({ value: one.role, onchange, className: "role", "aria-label": `What ${name} can do` }, Object.entries(ROLES)),
      iconButton("close", `Stop sharing with ${name}`, async () => (await endGrant(one, item.name)) && reload()),
    );
  };
  return items.length ? element("ul", { className: "entries" }, items.map(line)) : null;
}

// Gives true, or undefined if it is cancelled.
export const endGrant = (one, folderName) =>
  confirm({
    title: `Stop sharing with ${granteeName(one)}?`,
    text: `They lose “${folderName}” at once, also on their synced devices. What they put into it stays.`,
    action: "Stop sharing",
    danger: true,
    submit: () => call("DELETE", apiUrl("grants", [one.id])),
  });

// The Share dialog's part for colleagues, and the function that submits it.
export function colleaguesForm(space, item) {
  const [present, adding] = [element("div", { className: "grantees" }), element("div", { className: "stack" })];
  let colleagues = [];
  const reload = loadInto(present, () => grantsOf(space, item, () => reload()));
  loadInto(adding, async () => {
    colleagues = (await get(apiUrl("colleagues"))).items.filter(({ team }) => team === null || team !== space.name);
    if (!colleagues.length) return element("p", { className: "quiet" }, "There is nobody else here yet. An administrator can invite your colleagues.");
    const choices = [["", "Choose a colleague or a team"], ...colleagues.map((one, i) => [i, granteeName(one)])];
    return [
      field("Share with", select({ name: "who", required: true }, choices)),
      field("Access", select({ name: "role" }, Object.entries(ROLES)), "They see this folder and nothing above it. What they add counts towards this quota."),
    ];
  });
  const submit = async ({ who, role }) => {
    if (!who) throw new Error("Choose a colleague or a team.");
    const made = await grant(space, item, colleagues[who], role);
    return `Shared “${item.name}” with ${granteeName(made)}.`;
  };
  return [[present, adding], submit];
}
