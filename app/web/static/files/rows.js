// What the list shows of an item: a line of cells, or in the grid a tile.

import { element } from "../dom.js";
import { fileCount, formatTime, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { hasThumbnail, iconOf } from "../kinds.js";
import { folderHref, itemHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { thumbnail } from "../thumbnails.js";
import { badge, iconButton } from "../widgets.js";
import { lockedBy } from "./locks.js";
import { thumbnailUrl } from "./preview.js";

const TILE_SIZE = 256;
const LINK = { tabIndex: -1, draggable: false, className: "clip" };

const cell = (className, ...content) => element("div", { role: "gridcell", className }, content);
const tick = (item) => cell("tick", element("input", { type: "checkbox", tabIndex: -1, "aria-label": `Select ${item.name}` }));
const more = (onMenu) =>
  cell("more", iconButton("more", "Actions", (event) => onMenu(event.currentTarget), { tabIndex: -1, "aria-haspopup": "menu" }));
const mark = (name, label) => element("span", { className: "mark", role: "img", title: label, "aria-label": label }, icon(name));
const sharingMarks = (item) => [item.shared && mark("team", "Shared with colleagues"), item.public && mark("link", "Has a link")];
const lockMark = (lock) =>
  element("span", { className: "badge lock", title: lockedBy(lock) }, icon("lock"), element("span", { className: "clip" }, lockedBy(lock)));
const folderOf = (space, item) => item.names.slice(0, -1).join(" / ") || spaceName(space);

// A drive or a script can make a name of spaces alone, which would leave nothing to see or click.
function nameLink(space, item, title = item.name) {
  const href = item.type === "file" ? itemHref(space, item.names.join("/")) : folderHref(space, item.names);
  return element("a", { ...LINK, href, title }, item.name.trim() ? item.name : "␣".repeat(item.name.length));
}

// `onMenu(at)` opens the item's menu.
export function lineCells({ space, query }, item, onMenu) {
  const [size, time, folder] = [formatSize(item.size), formatTime(item.modified_at), folderOf(space, item)];
  const brief = [item.lock && lockedBy(item.lock), size, fileCount(item), query ? folder : time];
  return [
    tick(item),
    cell(
      "name",
      iconOf(item),
      element("div", {}, nameLink(space, item), element("span", { className: "brief clip" }, brief.filter(Boolean).join(" · "))),
      sharingMarks(item),
      item.type === "folder" && element("span", { className: "file-count small" }, fileCount(item)),
      item.lock && lockMark(item.lock),
      item.legacy && badge("legacy", "caution"),
    ),
    cell("extra", query ? element("a", { ...LINK, href: itemHref(space, item.path) }, folder) : item.cipher),
    cell("size", size),
    cell("modified", time),
    more(onMenu),
  ];
}

export function tileCells({ space, query }, item, onMenu) {
  const title = [item.name, query && `In ${folderOf(space, item)}`, `${formatSize(item.size)} · ${formatTime(item.modified_at)}`];
  return [
    tick(item),
    cell("picture", thumbnail(item, hasThumbnail(item) && thumbnailUrl(space, item, TILE_SIZE)), item.legacy && badge("legacy", "caution")),
    cell("name", nameLink(space, item, title.filter(Boolean).join("\n")), sharingMarks(item), item.lock && mark("lock", lockedBy(item.lock))),
    more(onMenu),
  ];
}
