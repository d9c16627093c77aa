// What a link's folder shows of an item: a row, or a tile. `page` is the FolderPage.

import { element } from "../dom.js";
import { fileCount, formatDate } from "../format.js";
import { icon } from "../icons.js";
import { hasThumbnail, iconOf } from "../kinds.js";
import { folderHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { thumbnail } from "../thumbnails.js";
import { button, iconButton } from "../widgets.js";
import { thumbnailUrl } from "./fetching.js";

const TILE_SIZE = 256;

function tick(page, item) {
  const onclick = ({ target, shiftKey }) => page.choose(item, target.checked, shiftKey);
  const box = element("input", { type: "checkbox", "aria-label": `Select ${item.name}`, onclick });
  return element("label", { className: "tick" }, box);
}

// It leads into a folder, and fetches a file.
const nameLink = (page, item, label) =>
  item.type === "folder"
    ? element("a", { className: "name", href: folderHref({}, item.names) }, label)
    : page.fetching.downloadLink(item.names, { className: "name" }, label);

export function row(page, item) {
  const isFolder = item.type === "folder";
  const save = `Download ${item.name}${isFolder ? " as zip" : ""}`;
  const brief = element("div", { className: "brief small quiet" }, [formatSize(item.size), fileCount(item)].filter(Boolean).join(" · "));
  return element(
    "tr",
    {},
    element("td", {}, tick(page, item)),
    element("td", {}, nameLink(page, item, [iconOf(item), element("span", { className: "wrap" }, item.name)]), brief),
    element("td", { className: "number quiet wide" }, formatSize(item.size), isFolder && element("div", { className: "small" }, fileCount(item))),
    element("td", { className: "number quiet wide" }, formatDate(item.modified_at)),
    element(
      "td",
      { className: "actions" },
      page.fetching.mayPreview(item) && iconButton("eye", `Preview ${item.name}`, () => page.preview(item)),
      page.fetching.downloadLink(item.names, { className: "button icon-only", title: save, "aria-label": save }, icon("download")),
    ),
  );
}

export function tile(page, item) {
  const label = [
    element("span", { className: "picture" }, thumbnail(item, hasThumbnail(item) && thumbnailUrl(item, TILE_SIZE))),
    element("span", { className: "clip" }, item.name),
  ];
  const opener = item.type === "folder" ? nameLink(page, item, label) : button(label, () => page.preview(item), { className: "name" });
  opener.title = `${item.name}\n${formatSize(item.size)}`;
  return element("li", {}, tick(page, item), opener);
}
