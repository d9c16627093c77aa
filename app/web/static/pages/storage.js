// Where a space's room has gone, with a way to free each part.

import { apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { remove } from "../files/actions.js";
import { count, fileCount, formatPlace, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { managersOf, mayManage, mayWrite } from "../rights.js";
import { itemHref, pageHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { button, heading, iconButton, select } from "../widgets.js";
import { card, note, record, records, reloadable } from "./parts.js";
import { breakdown } from "./usage.js";

export function render(container, context) {
  const { params, signal } = context;
  const spaces = context.spaces.filter(({ kind }) => kind !== "shared");
  const space = spaces.find(({ id }) => id === (params.get("space") || spaces[0].id));
  if (!space) throw new Error("That folder is gone, or you no longer have access to it.");
  const path = params.get("path") ?? "";

  // `change` gives what to tell the user, if anything.
  const changing = (change) => async () => {
    try {
      const message = await change();
      if (message) toast(message);
    } finally {
      await Promise.all([reload(), context.refresh()]);
    }
  };
  const [cards, reload] = reloadable(async () => {
    const ask = (route, query) => get(apiUrl(route, [], { space: space.id, ...query }), signal);
    const largest = await ask("largest", { path });
    const view = { space, path, usage: !path && (await ask("usage")), largest, changing };
    return [path ? trail(view) : overview(view), folders(view), files(view), versions(view)];
  });
  addEventListener("strongroom:stored", reload, { signal });
  const onchange = ({ target }) => location.assign(pageHref("storage", { space: target.value }));
  const chooser = spaces.length > 1 && select({ value: space.id, onchange, "aria-label": "Storage of" }, spaces.map((one) => [one.id, spaceName(one)]));
  fill(container, heading("Storage", chooser), cards);
}

function overview(view) {
  const { space, usage, changing } = view;
  const line = (key, name, title, about, label, clear) =>
    usage[key] > 0 &&
    record({
      lead: icon(name),
      title,
      details: [formatSize(usage[key]), about],
      actions: mayManage(space) && button(label, changing(() => clear(view)), { className: "danger" }),
    });
  const trash = element("a", { href: pageHref("trash", { space: space.id }) }, "Trash");
  const lines = [
    line("versions", "clock", "Old versions", "what files held before they were replaced", "Delete", clearVersions),
    line("trash", "trash", trash, "what was deleted, and can still be restored", "Empty", emptyTrash),
    line("uploads", "upload", "Unfinished uploads", "room set aside for uploads that have not ended", "Cancel", cancelUploads),
  ].filter(Boolean);
  const withheld = !mayManage(space) && note(`Only ${managersOf(space)} can delete these for good.`);
  return [card({ title: spaceName(space) }, breakdown(usage)), lines.length > 0 && card({ title: "Free up space" }, records(lines), withheld)];
}

function trail({ space, path }) {
  const names = path.split("/");
  const step = (name, depth) => [element("a", { href: pageHref("storage", { space: space.id, path: names.slice(0, depth).join("/") }) }, name), " / "];
  return element("p", { className: "wrap" }, [spaceName(space), ...names.slice(0, -1)].map(step), element("strong", {}, names.at(-1)));
}

const folderOf = (space, item) => formatPlace(space, item.path.split("/").slice(0, -1));

const toTrash = ({ space, changing }, item) =>
  mayWrite(space) && iconButton("trash", `Move ${item.name} to the trash`, changing(() => remove(space, [{ ...item, names: item.path.split("/") }])));

const listCard = (title, about, items, line, actions) => items.length > 0 && card({ title, about, actions }, records(items.map(line)));

const folders = (view) =>
  listCard("Largest folders", "Open one to see what fills it.", view.largest.folders, (item) =>
    record({
      lead: iconOf(item),
      title: element("a", { href: pageHref("storage", { space: view.space.id, path: item.path }) }, item.name),
      details: [formatSize(item.size), fileCount(item)],
      actions: toTrash(view, item),
    }),
  );

const files = (view) =>
  listCard("Largest files", "What goes to the trash takes room until the trash is emptied.", view.largest.files, (item) =>
    record({
      lead: iconOf(item),
      title: element("a", { href: itemHref(view.space, item.path) }, item.name),
      details: [formatSize(item.size), folderOf(view.space, item)],
      actions: toTrash(view, item),
    }),
  );

function versions(view) {
  const { space, path, largest, changing } = view;
  const line = (item) =>
    record({
      lead: iconOf(item),
      title: element("a", { href: itemHref(space, item.path) }, item.name),
      details: [`${formatSize(item.old_size)} in ${count(item.old_versions, "old version")}`, folderOf(space, item)],
      actions: mayManage(space) && iconButton("trash", `Delete the old versions of ${item.name}`, changing(() => clearVersions(view, item))),
    });
  const all = path && mayManage(space) && button("Delete all", changing(() => clearVersions(view)), { className: "danger" });
  return listCard("Files with the most in old versions", null, largest.versions, line, all);
}

async function forGood(space, { route, query, done, ...words }) {
  const submit = () => call("DELETE", apiUrl(route, [], { space: space.id, ...query }));
  return (await confirm({ danger: true, submit, ...words })) && done;
}

// Only what the page has shown goes: a version that is replaced meanwhile stays.
function clearVersions({ space, path, largest }, file) {
  const where = file ? `of “${file.name}”` : `in “${path.split("/").at(-1) || spaceName(space)}”`;
  return forGood(space, {
    title: `Delete the old versions ${where}?`,
    text: `This frees ${formatSize(file?.old_size ?? largest.versions_size)}. The current files stay. It can't be undone, and no rewind brings these versions back.`,
    action: "Delete for good",
    route: "old-versions",
    query: { path: file?.path ?? (path || "/"), item_id: file?.id, until: largest.as_of },
    done: "The old versions are deleted.",
  });
}

const emptyTrash = ({ space, usage, largest }) =>
  forGood(space, {
    title: `Empty the trash of ${spaceName(space)}?`,
    text: `This frees ${formatSize(usage.trash)}. It can't be undone, and no rewind brings these items back.`,
    action: "Empty trash",
    route: "trash",
    query: { until: largest.as_of },
    done: "The trash is emptied.",
  });

const cancelUploads = ({ space, usage }) =>
  forGood(space, {
    title: "Cancel all unfinished uploads?",
    text: `This frees ${formatSize(usage.uploads)}. It includes those of colleagues, devices and drop links. Any that is still being sent starts again or fails.`,
    action: "Cancel the uploads",
    cancel: "Keep them",
    route: "unfinished-uploads",
    done: "The uploads are cancelled.",
  });
