// The folders that colleagues have shared with the user, and those that the user has shared.

import { apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { ROLES, endGrant, granteeName } from "../files/colleagues.js";
import { iconOf } from "../kinds.js";
import { folderHref } from "../router.js";
import { button, emptyState, heading } from "../widgets.js";
import { card, record, records, reloadable } from "./parts.js";

const folderIcon = () => iconOf({ name: "", type: "folder" });

export function render(container, context) {
  const [received, reloadReceived] = reloadable(async () => {
    await context.refreshSpaces();
    const spaces = context.spaces.filter(({ kind }) => kind === "shared").sort((a, b) => a.name.localeCompare(b.name, [], { numeric: true }));
    if (!spaces.length) return emptyState("shared", "Nothing is shared with you", "A folder that a colleague shares with you shows here, and on your drives.");
    return records(spaces.map((space) => receivedLine(space, reloadReceived)));
  }, "card stack");
  const [given, reloadGiven] = reloadable(async () => {
    const { items } = await get(apiUrl("grants"), context.signal);
    givenCard.hidden = !items.length;
    return records(items.map((grant) => givenLine(grant, context.spaces, reloadGiven)));
  });
  const givenCard = card({ title: "Shared by you" }, given);
  fill(container, heading("Shared with me"), received, givenCard);
}

function receivedLine(space, reload) {
  const leave = () =>
    confirm({
      title: `Leave “${space.name}”?`,
      text: `It goes from this list and from your synced devices. Only ${space.owner} can share it with you again.`,
      action: "Leave",
      danger: true,
      submit: () => call("DELETE", apiUrl("grants", [space.id])),
    });
  return record({
    lead: folderIcon(),
    title: element("a", { href: folderHref(space) }, space.name),
    details: [`From ${space.owner}`, space.team && `through ${space.team}`, ROLES[space.role].toLowerCase()],
    actions: !space.team && button("Leave", async () => (await leave()) && reload(), { "aria-label": `Leave ${space.name}` }),
  });
}

function givenLine(grant, spaces, reload) {
  const [space, names] = [spaces.find(({ id }) => id === grant.space), grant.path?.split("/")];
  const [name, who] = [names?.at(-1) ?? "A folder in the trash", granteeName(grant)];
  const stop = async () => (await endGrant(grant, name)) && reload();
  return record({
    lead: folderIcon(),
    title: names && space ? element("a", { href: folderHref(space, names) }, name) : name,
    details: [`With ${who}`, ROLES[grant.role].toLowerCase()],
    actions: button("Stop", stop, { "aria-label": `Stop sharing ${name} with ${who}` }),
  });
}
