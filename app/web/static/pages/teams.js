// Administration of teams and their members.

import { apiUrl, call, get } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { element } from "../dom.js";
import { count, usedOf } from "../format.js";
import { icon } from "../icons.js";
import { reporting } from "../toasts.js";
import { button, field, iconButton, select } from "../widgets.js";
import { card, live, moreButton, note, record, records } from "./parts.js";
import { confirmLoss, quotaBar, quotaField, quotaIn } from "./quotas.js";

const ROLES = [
  ["write", "Can write"],
  ["read", "Can read"],
];
const MOST_NAMED = 4;

// Gives the card, and a function that loads it again.
export function teamsCard(context, acting) {
  const showMembers = async (team) => {
    await manageMembers(team);
    await Promise.all([reload(), context.refresh()]);
  };
  const remove = (team) => confirmLoss(team, "team", apiUrl("teams", [team.id]), "Its members' accounts stay.");
  const line = (team) =>
    record({
      lead: icon("team", "kind"),
      title: team.name,
      details: [usedOf(team), roster(team.members)],
      aside: quotaBar(team),
      actions: [
        button("Members", () => showMembers(team), { "aria-label": `Members of ${team.name}` }),
        moreButton(team.name, [
          { label: "Rename or set quota", icon: "edit", run: acting(() => edit(team)) },
          { label: "Delete", icon: "trash", danger: true, run: acting(() => remove(team)) },
        ]),
      ],
    });
  const [list, reload] = live(async () => {
    const { items } = await get(apiUrl("teams"), context.signal);
    return items.length ? records(items.map(line)) : note("There are no teams yet.");
  });
  const about = "A team shares a folder, with its own quota and trash. Only its members see the files.";
  const actions = button("Add team", acting(() => edit(null)), { icon: "plus" });
  return [card({ title: "Teams", about, actions }, list), reload];
}

function roster(members) {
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
    submit: (values) => call(method, url, { name: values.team, quota: quotaIn(values) }),
  });
  return saved && `${team ? "Saved" : "Added"} ${saved.name}.`;
}

// Each change is made at once.
function manageMembers({ id, name: teamName }) {
  const change = async (method, name, body) => {
    try {
      await call(method, apiUrl("teams", [id, "members", name]), body);
    } finally {
      await reload();
    }
  };
  const line = ({ name, role }) => {
    const onchange = reporting(({ target }) => change("PUT", name, { role: target.value }));
    return record({
      title: name,
      actions: [
        select({ value: role, onchange, "aria-label": `Role of ${name}` }, ROLES),
        iconButton("close", `Remove ${name}`, () => change("DELETE", name)),
      ],
    });
  };
  const adder = (others) => {
    const who = select({}, others.map(({ name }) => [name, name]));
    const role = select({}, ROLES);
    const add = button("Add", () => change("PUT", who.value, { role: role.value }), { icon: "plus" });
    return element("div", { className: "adder" }, field("Account", who), field("Role", role), add);
  };
  const [list, reload] = live(async () => {
    const [teams, accounts] = await Promise.all([get(apiUrl("teams")), get(apiUrl("accounts"))]);
    const members = teams.items.find((team) => team.id === id)?.members ?? [];
    const others = accounts.items.filter(({ name }) => !members.some((member) => member.name === name));
    return [members.length ? records(members.map(line)) : note("Nobody is in this team yet."), others.length > 0 && adder(others)];
  });
  const warning = element("p", { className: "quiet small" }, "Removing a member ends their links to the team's files.");
  return tell(`Members of ${teamName}`, [list, warning], { action: "Done", large: true });
}
