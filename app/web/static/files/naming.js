// The dialogs that ask for a name. Each gives the name, or undefined.

import { apiUrl, call, request } from "../api.js";
import { ask } from "../dialogs.js";
import { splitName } from "../kinds.js";
import { field } from "../widgets.js";
import { checkInPlace } from "./items.js";
import { offeringUnlock } from "./locks.js";
import { forgetUndo, offerUndo } from "./undo.js";

const TAKEN = "Something in this folder has that name already.";

function askName({ title, action, value = "", selected = value.length }, use) {
  return ask({
    title,
    action,
    body: field("Name", { name: "title", value, required: true, autocomplete: "off", spellcheck: false }),
    onOpen: (dialog) => dialog.querySelector("input").setSelectionRange(0, selected),
    async submit({ title: typed }) {
      const name = typed === value ? typed : typed.trim();
      if (!name.trim()) throw new Error("A name needs more than spaces.");
      // The API would read a slash as a path, and make folders.
      if (name.includes("/")) throw new Error("A name can't hold a slash.");
      await use(name).catch((error) => {
        throw error.code === "already_exists" ? new Error(TAKEN) : error;
      });
      return name.normalize();
    },
  });
}

export const newFolder = (space, parent) =>
  askName({ title: "New folder", action: "Create" }, async (name) => {
    await checkInPlace(space, parent);
    const reply = await request("PUT", apiUrl("folders", [...parent.names, name], { space: space.id }));
    if (reply.status !== 201) throw new Error(TAKEN);
    forgetUndo();
  });

export async function rename(space, item) {
  const { id, name: old, names, type } = item;
  const selected = (type === "file" ? splitName(old)[0] : old).length;
  const send = (...ends) => {
    const [from, to] = ends.map((name) => names.with(-1, name).join("/"));
    return call("POST", apiUrl("move", [], { space: space.id }), { from, to, item_id: id });
  };
  const name = await askName({ title: "Rename", action: "Rename", value: old, selected }, async (name) => {
    if (name !== old) await send(old, name).catch(offeringUnlock(space, { id, names }));
  });
  if (name && name !== old) offerUndo(`Renamed “${old}” to “${name}”.`, [item], () => send(name, old));
  return name;
}
