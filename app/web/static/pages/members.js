// The dialog for a team's members. Each change is made at once.

import { apiUrl, call, get } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { reporting, toast } from "../toasts.js";
import { button, facts, field, iconButton, select } from "../widgets.js";
import { note, record, records, reloadable } from "./parts.js";
import { fetchCurrent } from "./quotas.js";

const ROLES = [
  ["read", "Can read", "Lists and downloads the team's files."],
  ["write", "Can write", "Also uploads, changes, shares, deletes to the trash and restores."],
  ["manage", "Can manage", "Also deletes for good, and moves items out of the team."],
];

const canWrite = (role) => role === "write" || role === "manage";

export function manageMembers(team) {
  // `from` is the role that was on show. It and `to` are undefined for no membership.
  const change = async (name, from, to) => {
    try {
      const now = await fetchCurrent("team", team);
      const member = now.members.find((each) => each.name === name);
      if (member?.role !== from) throw new Error(`The role of ${name} was changed elsewhere. Nothing was done.`);
      await (member && !canWrite(to) ? demote(now, member, to) : setRole(team, name, to));
    } finally {
      await reload();
    }
  };
  const line = ({ name, role, links }) => {
    const onchange = reporting(({ target }) => change(name, role, target.value));
    return record({
      title: name,
      details: [links > 0 && count(links, "link")],
      actions: [
        select({ value: role, onchange, "aria-label": `Role of ${name}` }, ROLES),
        iconButton("close", `Remove ${name}`, () => change(name, role, undefined)),
      ],
    });
  };
  // Nobody is chosen at first, or a second press of the button would add the next person.
  const adder = (others) => {
    const who = select({}, [["", "Choose…"], ...others.map(({ name }) => [name, name])]);
    const role = select({ value: "write" }, ROLES);
    const add = () => (who.value ? change(who.value, undefined, role.value) : who.focus());
    return element("div", { className: "adder" }, field("Account", who), field("Role", role), button("Add", add, { icon: "plus" }));
  };
  const [list, reload] = reloadable(async () => {
    const [{ members }, accounts] = await Promise.all([fetchCurrent("team", team), get(apiUrl("accounts"))]);
    const others = accounts.items.filter(({ name }) => !members.some((member) => member.name === name));
    return [members.length ? records(members.map(line)) : note("Nobody is in this team yet."), others.length > 0 && adder(others)];
  });
  const legend = element("div", { className: "small" }, facts(ROLES.map(([, label, about]) => [label, about])));
  return tell(`Members of ${team.name}`, [list, legend], { action: "Done", large: true });
}

function setRole(team, name, role, links_to) {
  const url = (query) => apiUrl("teams", [team.id, "members", name], query);
  return role ? call("PUT", url(), { role, links_to }) : call("DELETE", url({ links_to }));
}

// Makes a member a reader or removes them, which ends their links unless a writer or manager takes them over.
async function demote(team, { name, role: before, links }, role) {
  const accounts = links > 0 ? (await get(apiUrl("accounts"))).items : [];
  const mayTake = (member) =>
    canWrite(member.role) && member.name !== name && accounts.some((one) => one.name === member.name && !one.disabled);
  const newOwners = team.members.filter(mayTake).map((member) => [`to ${member.name}`, `Hand them over to ${member.name}`]);
  const theirs = `${name} has ${count(links, "link")} to the team's files.`;
  const done = await ask({
    title: role ? `Let ${name} only read?` : `Remove ${name} from ${team.name}?`,
    action: role ? "Make reader" : "Remove",
    danger: true,
    body: [
      note(canWrite(before) ? "The files that they wrote stay. Their unfinished uploads end." : "They can't see the team's files any more."),
      links > 0 && element("p", { className: "warning" }, newOwners.length ? theirs : `${theirs} They end for good, since no other member can write.`),
      newOwners.length > 0 &&
        field(
          "Their links",
          // No default: ending the links breaks them for everyone, and keeping them may leave the member access.
          select({ name: "linksChoice", required: true }, [["", "Choose…"], ...newOwners, ["end", "End them for good"]]),
          `A link that is handed over keeps its address, which ${name} may still know.`,
        ),
    ],
    async submit({ linksChoice }) {
      const newOwner = linksChoice?.match(/^to (.+)/)?.[1];
      const now = (await fetchCurrent("team", team)).members.find((each) => each.name === name);
      if (!now || now.links > links) throw new Error(`The role or the links of ${name} have changed. Cancel, and begin again.`);
      await setRole(team, name, role, newOwner);
      return { newOwner };
    },
  });
  if (done?.newOwner) toast(`${done.newOwner} has the links now.`);
}
