// Shows a file over the page. Media go to the browser's own players, and anything else that is
// text, HTML and SVG included, is shown as plain text.

import { element, fill, newId } from "../dom.js";
import { formatSize } from "../format.js";
import { iconOf, kindOf } from "../kinds.js";
import { stopPlayers, textOf } from "../viewing.js";
import { button, emptyState, iconButton, loadInto } from "../widgets.js";
import { download, fileUrl } from "./actions.js";

const MOST_TEXT = 256 * 1024;

// Steps through the files among `items`. Gives the one that was on show at the end.
export function preview(space, items, first, signal) {
  const files = items.filter(({ type }) => type === "file");
  let index = files.indexOf(first);
  const title = element("h2", { className: "clip", id: newId() });
  const about = element("div", { className: "about grow" });
  const stage = element("div", { className: "stage" });
  const place = element("span", { className: "quiet small wide" });
  const step = (by) => files.length > 1 && show((index + by + files.length) % files.length);
  const close = () => dialog.close();
  const dialog = element(
    "dialog",
    { className: "preview", "aria-labelledby": title.id },
    element(
      "header",
      {},
      about,
      files.length > 1 && [iconButton("left", "Previous", () => step(-1)), place, iconButton("right", "Next", () => step(1))],
      iconButton("download", "Download", () => download(space, [files[index]])),
      iconButton("close", "Close", close, { autofocus: true }),
    ),
    stage,
  );

  function show(next) {
    const item = files[(index = next)];
    const holder = element("div");
    title.textContent = item.name;
    place.textContent = `${(index + 1).toLocaleString()} of ${files.length.toLocaleString()}`;
    fill(about, iconOf(item), title, element("span", { className: "quiet small wide" }, formatSize(item.size)));
    if (stage.contains(document.activeElement)) dialog.querySelector("[autofocus]").focus();
    stopPlayers(stage);
    fill(stage, holder);
    loadInto(holder, () => content(space, item));
  }

  dialog.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && !event.altKey && !event.target.matches("video, audio")) step(by);
  };
  signal.addEventListener("abort", close);
  show(index);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      signal.removeEventListener("abort", close);
      stopPlayers(stage);
      dialog.remove();
      resolve(files[index]);
    };
  });
}

async function content(space, item) {
  const kind = kindOf(item);
  // Naming the version keeps a player's ranges from straddling an overwrite.
  const src = fileUrl(space, item, { inline: true, version: item.etag.replaceAll('"', "") });
  const none = (why) =>
    emptyState(kind, "No preview", why, button("Download", () => download(space, [item]), { className: "primary" }));
  const onerror = (event) => event.target.replaceWith(none("The browser could not show this file."));

  if (!item.size) return emptyState(kind, "This file is empty");
  if (kind === "image") return element("img", { src, alt: item.name, onerror });
  if (kind === "video" || kind === "audio") {
    return element(kind, { src, controls: true, preload: "metadata", "aria-label": item.name, onerror });
  }
  if (kind === "pdf") {
    if (navigator.pdfViewerEnabled === false) return none("This browser has no PDF viewer.");
    return element("iframe", { src, title: item.name });
  }
  const text = kind === "archive" ? null : await textOf(src, MOST_TEXT);
  if (text === null) return none("This kind of file can't be shown here.");
  return element(
    "div",
    { className: "paper", tabIndex: 0, role: "document", "aria-label": item.name },
    item.size > MOST_TEXT && element("p", { className: "warning" }, `Only the first ${formatSize(MOST_TEXT)} are shown.`),
    element("pre", {}, text),
  );
}
