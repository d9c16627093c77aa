// What can be done to several items at once: download, move, copy and delete.

import { announceChange, apiUrl, call, checkAvailable } from "../api.js";
import { describeDone, forEach } from "../batch.js";
import { element } from "../dom.js";
import { spaceName } from "../format.js";
import { mayManage } from "../rights.js";
import { toast } from "../toasts.js";
import { Clashes, numbered } from "./clashes.js";
import { checkInPlace, queryFor } from "./items.js";
import { offeringUnlock } from "./locks.js";
import { forgetUndo, offerUndo } from "./undo.js";

// nginx takes a request line of 8 KiB.
const LONGEST_URL = 8000;

export const fileUrl = (space, item, query) => apiUrl("files", item.names, { space: space.id, ...query });

const pathOf = (item) => item.names.join("/");
const folderOf = (item) => item.names.slice(0, -1).join("/");
const changeEach = (...given) => forEach(...given).finally(announceChange);

export async function download(space, chosen) {
  const items = outermost(chosen);
  const href = downloadUrl(space, items);
  await Promise.all(items.map((item) => checkInPlace(space, item)));
  await save(href);
}

export async function save(href) {
  await checkAvailable(href);
  element("a", { href, download: "" }).click();
}

function downloadUrl(space, items) {
  const [first] = items;
  if (items.length === 1) return apiUrl(first.type === "file" ? "files" : "archives", first.names, { space: space.id });
  // A search's results may be in several folders.
  const depth = first.names.findIndex((name, i) => items.some(({ names }) => names.length === i + 1 || names[i] !== name));
  const paths = items.map(({ names }) => names.slice(depth).join("/"));
  const key = paths.some((path) => path.includes("/")) ? "item" : "name";
  const url = apiUrl("archives", first.names.slice(0, depth), { space: space.id, [key]: paths });
  if (url.href.length > LONGEST_URL) {
    throw new Error("That is too many names for one zip. Select fewer, or download the whole folder.");
  }
  return url;
}

export async function remove(space, chosen) {
  const items = outermost(chosen);
  const done = await changeEach(items, "Deleting", async (item) => {
    await call("DELETE", apiUrl(`${item.type}s`, item.names, queryFor(space, item))).catch(offeringUnlock(space, item));
    return item;
  });
  if (!done.length) return;
  offerUndo(`Moved ${describeDone(done, items)} to the trash.`, done, async (item) => {
    await call("POST", apiUrl("trash", [item.id, "restore"], { space: space.id }), {});
  });
}

// `target` is {space, names, id}.
export async function move(space, chosen, target) {
  const send = (from, to, body) => call("POST", apiUrl("move", [], { space: to.id }), { ...body, from_space: from.id });
  const items = outermost(chosen).filter((item) => !isDirectlyIn(target, space, item));
  const sendOne = (body, item) =>
    send(space, target.space, body).catch(offeringUnlock(space, item, { space: target.space, names: body.to.split("/") }));
  const done = await place(items, target, "move", sendOne);
  if (!done.length) return;
  const message = `Moved ${describeDone(done, items)} to ${describeTarget(space, target)}.`;
  const hasReplaced = done.some(({ replaced }) => replaced);
  const mayMoveBack = target.space.id === space.id || mayManage(target.space);
  if (mayMoveBack && !hasReplaced) {
    return offerUndo(message, done, (item) => send(target.space, space, { from: item.to, to: pathOf(item), item_id: item.id }));
  }
  forgetUndo();
  toast(hasReplaced ? `${message} What was replaced is in the trash.` : message);
}

// `target` is {space, names, id}.
export async function copy(space, chosen, target) {
  const url = apiUrl("copy", [], { space: target.space.id });
  const send = (body) => call("POST", url, { ...body, from_space: space.id });
  const items = outermost(chosen);
  const done = await place(items, target, "copy", send, (item) => isDirectlyIn(target, space, item));
  if (!done.length) return;
  forgetUndo();
  toast(`Copied ${describeDone(done, items)} to ${describeTarget(space, target)}.`);
}

const isDirectlyIn = (target, space, item) => space.id === target.space.id && folderOf(item) === target.names.join("/");

function describeTarget(from, { space, names }) {
  if (!names.length) return spaceName(space);
  return space.id === from.id ? names.at(-1) : `${names.at(-1)} in ${spaceName(space)}`;
}

function place(items, target, verb, send, keepsBoth = () => false) {
  const clashes = new Clashes(target.space, items.length, verb);
  return changeEach(items, verb === "move" ? "Moving" : "Copying", async (item) => {
    let { choice, replacedId } = keepsBoth(item) ? { choice: "both" } : {};
    for (let number = choice ? 2 : 1; ; number += choice === "both") {
      const names = [...target.names, numbered(item.name, number, item.type)];
      const [to, overwrite] = [names.join("/"), choice === "replace"];
      try {
        await send({ from: pathOf(item), to, overwrite, item_id: item.id, to_id: replacedId, parent_id: target.id }, item);
        return { ...item, to, replaced: overwrite };
      } catch (error) {
        if (error.code !== "already_exists" || overwrite) throw error;
      }
      if (!choice) ({ choice, replacedId } = await clashes.decide(names, item.type));
      if (choice === "skip") return null;
    }
  });
}

// A search can select both a folder and something in it, which goes wherever the folder does.
export function outermost(items) {
  const folders = new Set(items.filter(({ type }) => type === "folder").map(pathOf));
  return items.filter(({ names }) => !names.some((_, depth) => folders.has(names.slice(0, depth).join("/"))));
}
