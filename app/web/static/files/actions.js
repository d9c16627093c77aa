// What can be done to several items at once: download, move, copy and delete.

import { apiUrl, call } from "../api.js";
import { element } from "../dom.js";
import { describe, spaceName } from "../format.js";
import { report, toast } from "../toasts.js";
import { Clashes, numbered } from "./clashes.js";

// nginx takes a request line of 8 KiB.
const LONGEST_URL = 8000;
const PATIENCE_MS = 600;

let undoable = null;

export const announceChange = () => dispatchEvent(new Event("strongroom:stored"));
export const fileUrl = (space, item, query) => apiUrl("files", item.names, { space: space.id, ...query });
export const undoLast = () => undoable?.();

const pathOf = (item) => item.names.join("/");
const folderOf = (item) => item.names.slice(0, -1).join("/");
const save = (href) => element("a", { href, download: "" }).click();

export function downloadFolder(space, names) {
  save(apiUrl("archives", names, { space: space.id }));
}

export function download(space, items) {
  const [first] = items;
  if (items.length === 1) {
    return first.type === "file" ? save(fileUrl(space, first)) : downloadFolder(space, first.names);
  }
  if (items.some((item) => folderOf(item) !== folderOf(first))) {
    throw new Error("A zip holds items of one folder. Select some that are in the same folder.");
  }
  const url = apiUrl("archives", first.names.slice(0, -1), { space: space.id, name: items.map(({ name }) => name) });
  if (url.href.length > LONGEST_URL) {
    throw new Error("That is too many names for one zip. Select fewer, or download the whole folder.");
  }
  save(url);
}

export async function remove(space, items) {
  const query = { space: space.id };
  const done = await forEach(outermost(items), "Deleting", async (item) => {
    await call("DELETE", apiUrl(`${item.type}s`, item.names, query));
    return item;
  });
  if (!done.length) return;
  offerUndo(`Moved ${describe(done)} to the trash.`, done, async (item) => {
    await call("POST", apiUrl("trash", [item.id, "restore"], query), {});
  });
}

export async function move(space, items, names) {
  const url = apiUrl("move", [], { space: space.id });
  const leaving = outermost(items).filter((item) => folderOf(item) !== names.join("/"));
  const done = await place(leaving, names, "Moving", (body) => call("POST", url, body));
  if (!done.length) return;
  const message = `Moved ${describe(done)} to ${names.at(-1) ?? spaceName(space)}.`;
  if (done.some(({ replaced }) => replaced)) {
    // This move can't be undone, and Ctrl+Z must not undo the deed before it instead.
    undoable = null;
    toast(`${message} What was replaced is in the trash.`);
  } else offerUndo(message, done, (item) => call("POST", url, { from: item.to, to: pathOf(item) }));
}

export async function copy(space, items, target) {
  const url = apiUrl("copy", [], { space: target.space.id });
  const send = (body) => call("POST", url, { ...body, from_space: space.id });
  const isBeside = (item) => space.id === target.space.id && folderOf(item) === target.names.join("/");
  const done = await place(outermost(items), target.names, "Copying", send, isBeside);
  if (done.length) toast(`Copied ${describe(done)} to ${target.names.at(-1) ?? spaceName(target.space)}.`);
}

function place(items, names, doing, send, keepsBoth = () => false) {
  const clashes = new Clashes(items.length, "If you replace it, it goes to the trash.");
  return forEach(items, doing, async (item) => {
    let choice = keepsBoth(item) ? "both" : null;
    for (let number = choice ? 2 : 1; ; number += choice === "both") {
      const to = [...names, numbered(item.name, number, item.type)].join("/");
      const overwrite = choice === "replace";
      try {
        await send({ from: pathOf(item), to, overwrite });
        return { ...item, to, replaced: overwrite };
      } catch (error) {
        if (error.code !== "already_exists" || overwrite) throw error;
      }
      choice ??= await clashes.decide(item.name);
      if (choice === "skip") return null;
    }
  });
}

// A search can select both a folder and something in it, which goes wherever the folder does.
function outermost(items) {
  const folders = new Set(items.filter(({ type }) => type === "folder").map(pathOf));
  return items.filter(({ names }) => !names.some((_, depth) => folders.has(names.slice(0, depth).join("/"))));
}

// Gives the results that are not null. One item's refusal doesn't stop the others.
async function forEach(items, doing, act) {
  const [results, failures] = [[], []];
  const progress = element("span", { "aria-live": "off" });
  let [stopped, hide] = [false, null];
  const action = items.length > 1 && { label: "Stop", run: () => (stopped = true) };
  const timer = setTimeout(() => (hide = toast(progress, { action, seconds: 0 })), PATIENCE_MS);
  for (const [index, item] of items.entries()) {
    if (stopped) break;
    progress.textContent = `${doing} ${items.length > 1 ? `${index + 1} of ` : ""}${describe(items)}…`;
    try {
      results.push(await act(item));
    } catch (error) {
      failures.push({ ...item, error });
      stopped ||= error.status === 0 || error.status === 401;
    }
  }
  clearTimeout(timer);
  hide?.();
  if (failures.length) report(new Error(`${doing} ${describe(failures)} failed. ${failures[0].error.message}`));
  announceChange();
  return results.filter((result) => result !== null);
}

function offerUndo(message, items, reverse) {
  const run = async () => {
    if (undoable === run) undoable = null;
    hide();
    const back = await forEach(items, "Putting back", async (item) => (await reverse(item), item));
    if (back.length) toast(`Put back ${describe(back)}.`);
  };
  const hide = toast(message, { action: { label: "Undo", run } });
  undoable = run;
}
