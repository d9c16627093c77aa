// Shows a file over the page. Media go to the browser's own players, and anything else that is
// text, HTML and SVG included, is shown as plain text.

import { element, fill, newId } from "../dom.js";
import { iconOf, kindOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { report } from "../toasts.js";
import { stopPlayers, textOf } from "../viewing.js";
import { button, emptyState, iconButton, loadInto } from "../widgets.js";
import { download, fileUrl } from "./actions.js";

const MOST_TEXT = 256 * 1024;

// Steps through the files of `source`, which fetches them as they are needed. Gives the one that was
// on show at the end.
export function preview(space, source, first, signal) {
  const files = () => source.items.filter(({ type }) => type === "file");
  let [shown, index] = [first, files().indexOf(first)];
  let stepping = Promise.resolve();
  const title = element("h2", { className: "clip", id: newId() });
  const about = element("div", { className: "about grow" });
  const stage = element("div", { className: "stage" });
  const place = element("span", { className: "quiet small wide" });
  const step = (by) => void (stepping = stepping.then(() => move(by)).catch(report));
  const close = () => dialog.close();
  const dialog = element(
    "dialog",
    { className: "preview", "aria-labelledby": title.id },
    element(
      "header",
      {},
      about,
      (files().length > 1 || !source.complete) && [iconButton("left", "Previous", () => step(-1)), place, iconButton("right", "Next", () => step(1))],
      iconButton("download", "Download", () => download(space, [shown])),
      iconButton("close", "Close", close, { autofocus: true }),
    ),
    stage,
  );

  // The list may have been loaded again since the last step, and only in part.
  async function move(by) {
    const position = () => files().findIndex(({ id }) => id === shown.id);
    await source.loadUntil(() => position() >= 0);
    const next = position() >= 0 ? position() + by : index + Math.min(by, 0);
    await source.loadUntil(() => next >= 0 && next < files().length);
    const all = files();
    if (dialog.open && all.length) show((next + all.length) % all.length);
  }

  function show(next) {
    const item = (shown = files()[(index = next)]);
    const holder = element("div");
    title.textContent = item.name;
    place.textContent = `${(index + 1).toLocaleString()} of ${files().length.toLocaleString()}${source.complete ? "" : "+"}`;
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
      resolve(shown);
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
