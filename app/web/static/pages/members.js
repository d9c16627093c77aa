// The dialog for a team's members. Each change is made at once.

import { apiUrl, call, get } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { reporting, toast } from "../toasts.js";
import { button, field, iconButton, select } from "../widgets.js";
import { live, note, record, records } from "./parts.js";
import { present } from "./quotas.js";

const ROLES = [
  ["write", "Can write"],
  ["read", "Can read"],
];

export function manageMembers(team) {
  // `from` is the role that was on show. It and `to` are undefined for no membership.
  const change = async (name, from, to) => {
    try {
      const now = await present("team", team);
      const member = now.members.find((each) => each.name === name);
      if (member?.role !== from) throw new Error(`The role of ${name} was changed elsewhere. Nothing was done.`);
      await (member && to !== "write" ? demote(now, member, to) : setRole(team, name, to));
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
    const role = select({}, ROLES);
    const add = () => (who.value ? change(who.value, undefined, role.value) : who.focus());
    return element("div", { className: "adder" }, field("Account", who), field("Role", role), button("Add", add, { icon: "plus" }));
  };
  const [list, reload] = live(async () => {
    const [{ members }, accounts] = await Promise.all([present("team", team), get(apiUrl("accounts"))]);
    const others = accounts.items.filter(({ name }) => !members.some((member) => member.name === name));
    return [members.length ? records(members.map(line)) : note("Nobody is in this team yet."), others.length > 0 && adder(others)];
  });
  return tell(`Members of ${team.name}`, list, { action: "Done", large: true });
}

function setRole(team, name, role, links_to) {
  const url = (query) => apiUrl("teams", [team.id, "members", name], query);
  return role ? call("PUT", url(), { role, links_to }) : call("DELETE", url({ links_to }));
}

// Lowers or removes a member, which ends their links unless a writer takes them over.
async function demote(team, { name, role: before, links }, role) {
  const accounts = links > 0 ? (await get(apiUrl("accounts"))).items : [];
  const mayTake = (member) =>
    member.role === "write" && member.name !== name && accounts.some((one) => one.name === member.name && !one.disabled);
  const heirs = team.members.filter(mayTake).map((member) => [`to ${member.name}`, `Hand them over to ${member.name}`]);
  const theirs = `${name} has ${count(links, "link")} to the team's files.`;
  const done = await ask({
    title: role ? `Let ${name} only read?` : `Remove ${name} from ${team.name}?`,
    action: role ? "Make reader" : "Remove",
    danger: true,
    body: [
      note(before === "write" ? "The files that they wrote stay. Their unfinished uploads end." : "They can't see the team's files any more."),
      links > 0 && element("p", { className: "warning" }, heirs.length ? theirs : `${theirs} They end for good, since no other member can write.`),
      heirs.length > 0 &&
        field(
          "Their links",
          // No default: to end them is a loss, and to keep them may leave the member a way in.
          select({ name: "fate", required: true }, [["", "Choose…"], ...heirs, ["end", "End them for good"]]),
          `A link that is handed over keeps its address, which ${name} may still know.`,
        ),
    ],
    async submit({ fate }) {
      const heir = fate?.match(/^to (.+)/)?.[1];
      const now = (await present("team", team)).members.find((each) => each.name === name);
      if (!now || now.links > links) throw new Error(`The role or the links of ${name} have changed. Cancel, and begin again.`);
      await setRole(team, name, role, heir);
      return { heir };
    },
  });
  if (done?.heir) toast(`${done.heir} has the links now.`);
}
