// Administration of teams and their members.

import { apiUrl, call, get } from "../api.js";
import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { count, usedOf } from "../format.js";
import { icon } from "../icons.js";
import { button, field } from "../widgets.js";
import { manageMembers } from "./members.js";
import { card, moreButton, note, record, records, reloadable } from "./parts.js";
import { changedFields, confirmDeletion, fetchCurrent, quotaBar, quotaField, quotaIn } from "./quotas.js";

const MOST_NAMED = 4;

// Gives the card, and a function that loads it again.
export function teamsCard(context, thenReload) {
  const showMembers = async (team) => {
    await manageMembers(team);
    await Promise.all([reload(), context.refresh()]);
  };
  const remove = (team) => confirmDeletion(team, "team", apiUrl("teams", [team.id]), "Its members' accounts stay.");
  const line = (team) =>
    record({
      lead: icon("team", "kind"),
      title: team.name,
      details: [usedOf(team), describeMembers(team.members)],
      aside: quotaBar(team),
      actions: [
        button("Members", () => showMembers(team), { "aria-label": `Members of ${team.name}` }),
        moreButton(team.name, [
          { label: "Rename or set quota", icon: "edit", run: thenReload(async () => edit(await fetchCurrent("team", team))) },
          { label: "Delete", icon: "trash", danger: true, run: thenReload(async () => remove(await fetchCurrent("team", team))) },
        ]),
      ],
    });
  const [list, reload] = reloadable(async () => {
    const { items } = await get(apiUrl("teams"), context.signal);
    return items.length ? records(items.map(line)) : note("There are no teams yet.");
  });
  const about = "A team shares a folder, with its own quota and trash. Only its members see the files.";
  const actions = button("Add team", thenReload(() => edit(null)), { icon: "plus" });
  return [card({ title: "Teams", about, actions }, list), reload];
}

function describeMembers(members) {
  if (!members.length) return "no members";
  return members.length > MOST_NAMED ? count(members.length, "member") : members.map(({ name }) => name).join(", ");
}

async function edit(team) {
  const [method, url] = team ? ["PATCH", apiUrl("teams", [team.id])] : ["POST", apiUrl("teams")];
  const saved = await ask({
    title: team ? `Change ${team.name}` : "Add a team",
    action: team ? "Save" : "Add team",
    body: [
      field("Name", { name: "team", value: team?.name, required: true, autocomplete: "off" }),
      quotaField(team ? team.quota : null),
    ],
    submit: (values) => call(method, url, changedFields(team ?? {}, { name: values.team, quota: quotaIn(values) })),
  });
  return saved && `${team ? "Saved" : "Added"} ${saved.name}.`;
}
