// What a link to one file shows.

import { element } from "../dom.js";
import { icon } from "../icons.js";
import { hasThumbnail, iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { thumbnail } from "../thumbnails.js";
import { button } from "../widgets.js";
import { Fetching, thumbnailUrl } from "./fetching.js";
import { termsOf } from "./terms.js";

export function showFile(link, describe) {
  const fetching = new Fetching(link, describe);
  const item = { ...link, id: "the file", names: [] };
  const card = element(
    "div",
    { className: "card narrow offer" },
    hasThumbnail(item) ? element("div", { className: "picture" }, thumbnail(item, thumbnailUrl(item, 512))) : iconOf(item),
    element("h1", { className: "wrap" }, link.name),
    element("p", { className: "quiet" }, formatSize(link.size)),
    fetching.downloadLink([], { className: "button primary" }, icon("download"), "Download"),
    fetching.mayPreview(item) && button("Preview", () => fetching.preview(item), { icon: "eye" }),
    element("p", { className: "quiet small terms" }, termsOf(link)),
  );
  return [card];
}
