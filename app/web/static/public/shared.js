// What a download link shows: one file, or a folder to browse.

import { get } from "../api.js";
import { tell } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { fileCount, formatDate } from "../format.js";
import { icon } from "../icons.js";
import { iconOf, kindOf } from "../kinds.js";
import { currentRoute, folderHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { reporting } from "../toasts.js";
import { stopPlayers, textOf } from "../viewing.js";
import { button, emptyState, iconButton, loadInto } from "../widgets.js";
import { linkUrl, refreshTerms, termsOf } from "./terms.js";

const PAGE = 200;
const MOST_TEXT = 128 * 1024;
const TEXT = /\.(txt|md|rst|log|csv|tsv|srt|vtt|tex)$/i;

export function showFile(link, describe) {
  return element(
    "div",
    { className: "card narrow offer" },
    iconOf(link),
    element("h1", { className: "wrap" }, link.name),
    element("p", { className: "quiet" }, formatSize(link.size)),
    downloadLink([], describe, { className: "button primary" }, icon("download"), "Download"),
    mayPreview(link, link) && button("Preview", () => preview(link, [], describe), { icon: "eye" }),
    element("p", { className: "quiet small terms" }, termsOf(link)),
  );
}

export async function showFolder(link, describe) {
  const { names } = currentRoute();
  const rows = element("tbody");
  const more = button("Show more", () => addPage(), { className: "more" });
  let cursor = null;
  const addPage = async () => {
    const from = cursor;
    const page = await get(linkUrl(["folders", ...names], { limit: PAGE, folders_first: true, cursor }));
    if (from !== cursor || more.hidden) return;
    rows.append(...page.items.map((item) => row(link, item, [...names, item.name], describe)));
    cursor = page.next_cursor;
    more.hidden = !cursor;
  };
  const missing = await addPage().catch((error) => {
    if (error.status !== 404) throw error;
    return emptyState("search", "There is no such folder", "It may have been moved or deleted.");
  });
  const columns = [["Name"], ["Size", "number"], ["Modified", "number wide"], [element("span", { className: "unseen" }, "Actions")]];
  const head = element("thead", {}, element("tr", {}, columns.map(([text, className]) => element("th", { className }, text))));
  const filled = rows.children.length > 0;
  return [
    names.length > 0 && trail(link, names),
    element(
      "div",
      { className: "heading" },
      element("h1", { className: "wrap" }, names.at(-1) ?? link.name),
      filled && downloadLink(names, describe, { className: "button primary" }, icon("download"), "Download as zip"),
    ),
    element("p", { className: "quiet terms" }, termsOf(link)),
    element(
      "div",
      { className: "card listing" },
      filled ? [element("table", {}, head, rows), more] : (missing ?? emptyState("folder", "This folder is empty")),
    ),
  ];
}

function trail(link, names) {
  const step = (name, depth) => [element("a", { href: folderHref({}, names.slice(0, depth)) }, name), icon("right")];
  return element("nav", { className: "trail", "aria-label": "Folders above" }, [link.name, ...names.slice(0, -1)].map(step));
}

function row(link, item, names, describe) {
  const isFolder = item.type === "folder";
  const label = [iconOf(item), element("span", { className: "wrap" }, item.name)];
  const save = `Download ${item.name}${isFolder ? " as zip" : ""}`;
  return element(
    "tr",
    {},
    element(
      "td",
      {},
      isFolder
        ? element("a", { className: "name", href: folderHref({}, names) }, label)
        : downloadLink(names, describe, { className: "name" }, label),
    ),
    element("td", { className: "number quiet" }, formatSize(item.size), isFolder && element("div", { className: "small" }, fileCount(item))),
    element("td", { className: "number quiet wide" }, formatDate(item.modified_at)),
    element(
      "td",
      { className: "actions" },
      mayPreview(link, item) && iconButton("eye", `Preview ${item.name}`, () => preview(item, names, describe)),
      downloadLink(names, describe, { className: "button icon-only", title: save, "aria-label": save }, icon("download")),
    ),
  );
}

// A click first checks that the link still works, since a browser says little of a refused download.
function downloadLink(names, describe, properties, ...label) {
  const href = linkUrl(["download", ...names]);
  const onclick = reporting(async (event) => {
    event.preventDefault();
    if (!(await describe())) return;
    element("a", { href, download: "" }).click();
    // A page is not told when its download begins.
    setTimeout(refreshTerms, 2000);
  });
  return element("a", { href, onclick, rel: "nofollow", ...properties }, label);
}

// A preview counts as a download, so a link with a limit has none.
function mayPreview(link, item) {
  if (link.downloads_left !== null || !item.size) return false;
  if (kindOf(item) === "pdf") return navigator.pdfViewerEnabled !== false;
  return ["image", "audio", "video", "code"].includes(kindOf(item)) || TEXT.test(item.name);
}

async function preview(item, names, describe) {
  if (!(await describe())) return;
  const stage = element("div", { className: "stage" });
  loadInto(stage, () => content(item, linkUrl(["download", ...names], { inline: true }), stage));
  await tell(item.name, stage);
  stopPlayers(stage);
}

async function content(item, src, stage) {
  const kind = kindOf(item);
  const onerror = () => fill(stage, emptyState(kind, "No preview", "The browser could not show this file."));
  if (kind === "image") return element("img", { src, alt: item.name, onerror });
  if (kind === "pdf") return element("iframe", { src, title: item.name });
  if (kind === "video" || kind === "audio") return element(kind, { src, controls: true, "aria-label": item.name, onerror });
  const text = await textOf(src, MOST_TEXT);
  if (text === null) return emptyState(kind, "No preview", "This kind of file can't be shown here.");
  return [
    item.size > MOST_TEXT && element("p", { className: "warning" }, `Only the first ${formatSize(MOST_TEXT)} are shown.`),
    element("pre", { tabIndex: 0 }, text),
  ];
}
