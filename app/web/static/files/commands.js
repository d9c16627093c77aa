// Everything that the user can do in a folder, for the toolbar, the menus and the keys alike.
// A command is {label, icon, run}, and is absent where it can't be done.

import { describe } from "../format.js";
import { managersOf, mayManage, mayShare, mayWrite } from "../rights.js";
import { folderHref, itemHref } from "../router.js";
import { copy, download, move, remove } from "./actions.js";
import { pick } from "./dropping.js";
import { showKeys } from "./keys.js";
import { hasLocks, unlock } from "./locks.js";
import { newFolder, rename } from "./naming.js";
import { pickFolder } from "./picker.js";
import { share as shareItem } from "./sharing.js";

export function folderCommands(page) {
  const { space, names, writable } = page;
  const upload = (folder) => async () => page.upload(await pick({ folder }), page.folder, { lacksEmptyFolders: folder });
  return {
    uploadFiles: writable && { label: "Upload files", icon: "upload", run: upload(false) },
    uploadFolder: writable && { label: "Upload a folder", icon: "folder", run: upload(true) },
    newFolder: writable && {
      label: "New folder",
      icon: "folderPlus",
      run: async () => page.showChanged(await newFolder(space, page.folder)),
    },
    share: mayShare(space) && names.length > 0 && share(page, () => page.folder),
    download: { label: "Download as a zip", icon: "download", run: () => download(space, [page.folder]) },
    rewind: writable && rewind(page, () => page.folder),
    refresh: { label: "Refresh", icon: "retry", run: () => page.reload() },
    keys: { label: "Keyboard shortcuts", icon: "keyboard", run: showKeys },
    up: names.length > 0 && {
      run: () => location.assign(folderHref(space, names.slice(0, -1), { select: names.at(-1) })),
    },
  };
}

export function selectionCommands(page) {
  const { space, names, writable, source, context } = page;
  const items = page.list.selection.chosen;
  if (!items.length) return {};
  const one = items.length === 1 && items[0];
  const isWholeFolder = !one && !source.query && source.complete && items.length === source.items.length;
  const pickTarget = (verb, spaces, noteFor) =>
    pickFolder({
      title: `${verb} ${describe(items)}`,
      action: `${verb} here`,
      barred: new Set(items.map(({ id }) => id)),
      ...{ spaces, space, names, noteFor },
    });
  return {
    open: one && { label: one.type === "file" ? "Preview" : "Open", icon: "eye", run: () => page.open(one) },
    locate: one.path && { label: "Show in its folder", icon: "folder", run: () => location.assign(itemHref(space, one.path)) },
    download: {
      label: "Download",
      icon: "download",
      run: () => download(space, isWholeFolder ? [page.folder] : items),
    },
    share: mayShare(space) && one && share(page, () => one),
    rename: writable && one && {
      label: "Rename",
      icon: "edit",
      run: async () => page.showChanged(await rename(space, one)),
    },
    move: writable && {
      label: "Move",
      icon: "move",
      async run() {
        const target = await pickTarget("Move", mayManage(space) ? context.spaces.filter(mayWrite) : [space], (to) => moveNote(space, to));
        if (target) await move(space, items, target);
      },
    },
    copy: {
      label: "Copy",
      icon: "copy",
      async run() {
        const target = await pickTarget("Copy", context.spaces.filter(mayWrite));
        if (target) await copy(space, items, target);
      },
    },
    unlock: writable && one && hasLocks(one) && { label: "Unlock", icon: "unlock", run: () => unlock(space, one) },
    rewind: writable && one.type === "folder" && rewind(page, () => one),
    details: { label: "Details", icon: "info", run: () => page.showDetails(true) },
    remove: writable && {
      label: "Delete",
      icon: "trash",
      danger: true,
      run() {
        page.list.selection.clear();
        return remove(space, items);
      },
    },
  };
}

function moveNote(from, to) {
  if (!mayManage(from)) return `Only ${managersOf(from)} can move items out of ${from.name}. You can copy them instead.`;
  if (to.id === from.id) return "";
  const access = [
    from.kind === "team" && `Members of ${from.name} lose access.`,
    to.kind === "team" && `Members of ${to.name} get access.`,
    to.kind === "shared" && `The items become part of what ${to.owner} has shared.`,
    !mayManage(to) && `You can't undo this move: only ${managersOf(to)} can move items out of ${to.name}.`,
  ];
  return ["Old versions and links move too.", ...access].filter(Boolean).join(" ");
}

// The open folder's id is known only once its listing has come, so `item` is a function.
const rewind = (page, item) => ({
  label: "Rewind",
  icon: "restore",
  run: async () => (await import("./rewind.js")).rewind(page.space, item()),
});

const share = (page, item) => ({
  label: "Share",
  icon: "link",
  async run() {
    await shareItem(page.space, item());
    page.details.reload();
    await page.reload();
  },
});
