// The locks that drives take on files and folders: naming them, and breaking them.

import { announceChange, apiUrl, call } from "../api.js";
import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { spaceName } from "../format.js";
import { toast } from "../toasts.js";
import { itemAt, queryFor } from "./items.js";

// A listing doesn't show that something in a folder is locked. These are the server's refusals that
// did, by the folder's id.
const refusals = new Map();
// A refusal's first sentence names the holder. The rest tells the user to do what they are now doing.
const ADVICE = /(?<=\.) [A-Z].*/;

export const lockedBy = ({ holder }) => `Locked by ${holder}`;
export const hasLocks = (item) => Boolean(item.lock) || refusals.has(item.id);

// Asks first. Gives true, or undefined if cancelled.
export async function unlock(space, item) {
  const { lock, name } = item;
  const reach = [
    lock?.is_inherited && "The lock is on a folder above, and ends for all that is in that folder.",
    item.type === "folder" && `Every lock in “${name}” ends, whoever holds it.`,
  ];
  const who = lock ? `${lock.holder} has locked this from a drive, and may still be working on it.` : refusals.get(item.id);
  const done = await ask({
    title: `Unlock “${name}”?`,
    body: [
      element("p", { className: "wrap" }, [who, ...reach].filter(Boolean).join(" ")),
      element("p", { className: "warning" }, "Their unsaved changes may then fail to save, or replace someone else's."),
    ],
    action: "Unlock",
    danger: true,
    submit: () => call("DELETE", apiUrl("locks", item.names, queryFor(space, item))),
  });
  if (!done) return;
  refusals.delete(item.id);
  toast(`Unlocked “${name}”.`);
  announceChange();
  return true;
}

// For the `catch` of a change to `item`: a refusal by a lock gains an "Unlock" action. `target` is the
// {space, names} that the item was to get.
export const offeringUnlock = (space, item, target) => async (error) => {
  const found = error.code === "locked" && (await findLocked(space, item, target, error).catch(() => null));
  if (found) error.action = { label: "Unlock", run: () => unlock(found.space, found) };
  throw error;
};

// The refusal doesn't say where the lock is. A folder's lock also guards the names in that folder,
// without showing on its items.
async function findLocked(space, item, target, error) {
  const places = [{ space, names: item.names }, target].filter(Boolean);
  const parents = places.map((place) => ({ ...place, names: place.names.slice(0, -1) }));
  const look = async ({ space, names }) => ({ ...(await itemAt(space, names)), space, names, name: names.at(-1) ?? spaceName(space) });
  const candidates = await Promise.all([...places, ...parents].map(look));
  if (candidates[0].id !== item.id) return null;
  const locked = candidates.find(({ lock }) => lock);
  if (locked) return locked;
  // If a folder was to replace a folder, the lock may be in either.
  const folders = candidates.slice(0, places.length).filter(({ type }) => type === "folder");
  if (folders.length !== 1) return null;
  refusals.set(folders[0].id, error.message.replace(ADVICE, ""));
  return folders[0];
}
