// The open folder. Its path is in the URL's fragment, which is never sent to a server or its log.

import { apiUrl, call } from "./api.js";
import { byId, element, formatSize, formatTime, reporting } from "./dom.js";

let latest = 0;

export const openFolder = () =>
  location.hash.slice(1).split("/").filter(Boolean).map(decodeURIComponent);

const folderLink = (names, text) =>
  element("a", { href: `#/${names.map(encodeURIComponent).join("/")}` }, text);

export async function showFolder(cursor) {
  const request = ++latest;
  const names = openFolder();
  const trail = names.flatMap((name, i) => [" / ", folderLink(names.slice(0, i + 1), name)]);
  byId("breadcrumbs").replaceChildren(folderLink([], "Home"), ...trail);
  byId("more").hidden = true;

  const page = await call("GET", apiUrl("folders", names, cursor ? { cursor } : {})).catch((error) => {
    if (request === latest && !cursor) byId("items").replaceChildren();
    throw error;
  });
  if (request !== latest) return;
  if (!cursor) byId("items").replaceChildren();
  byId("items").append(...page.items.map((item) => row([...names, item.name], item)));
  byId("empty").hidden = byId("items").children.length > 0;
  byId("more").hidden = !page.next_cursor;
  byId("more").onclick = reporting(() => showFolder(page.next_cursor));
}

function row(path, item) {
  const isFile = item.type === "file";
  const link = isFile
    ? element("a", { href: apiUrl("files", path), download: "" }, item.name)
    : folderLink(path, `${item.name}/`);
  return element(
    "tr",
    {},
    element("td", {}, link),
    element("td", { className: "number" }, isFile ? formatSize(item.size) : ""),
    element("td", {}, item.cipher ?? "", item.legacy ? " (legacy)" : ""),
    element("td", { className: "wide" }, formatTime(item.modified_at)),
  );
}
