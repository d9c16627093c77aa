// Shows a file over the page, and steps through those beside it. Media go to the browser's own
// players, and anything else that is text, HTML and SVG included, is shown as plain text.

import { checkAvailable } from "./api.js";
import { element, fill, newId, useStyles } from "./dom.js";
import { hasThumbnail, iconOf, isForBrowsers, kindOf } from "./kinds.js";
import { closeOnBack } from "./layers.js";
import { formatSize } from "./sizes.js";
import { report } from "./toasts.js";
import { stopPlayers, textOf } from "./viewing.js";
import { button, emptyState, errorState, iconButton, loadInto } from "./widgets.js";

await useStyles(new URL("viewer.css", import.meta.url));

const MOST_TEXT = 256 * 1024;
const PICTURE_SIZE = 2048;
const SHORTEST_SWIPE = 50;

// Gives the item that was on show at the end. Items are as a listing gives them.
//
//   source               {items, complete, loadUntil(enough)}. A complete one needs no loadUntil
//   fileUrl(item)        where the content is served inline, or null if it must not be fetched
//   thumbnailUrl(item, size)   or null
//   download(item)       saves the file
//   note                 shown beside the name, in place of the size
//   signal               closes the viewer
export function view(first, { source = { items: [first], complete: true }, note, signal, ...access }) {
  const files = () => source.items.filter(({ type }) => type === "file");
  const position = () => files().findIndex(({ id }) => id === shown.id);
  // `current` and `ahead` are {item, stop}, with `picture` if that was fetched ahead.
  let [shown, index, current, ahead] = [first, 0, null, null];
  let stepping = Promise.resolve();
  const title = element("h2", { className: "clip", id: newId() });
  const about = element("div", { className: "about grow" });
  const stage = element("div", { className: "stage" });
  const place = element("span", { className: "quiet small wide" });
  const hasOthers = files().length > 1 || !source.complete;
  const step = (by) => void (hasOthers && (stepping = stepping.then(() => move(by)).catch(report)));
  const close = () => dialog.close();
  const dialog = element(
    "dialog",
    { className: "viewer", "aria-labelledby": title.id },
    element(
      "header",
      {},
      about,
      hasOthers && [iconButton("left", "Previous", () => step(-1)), place, iconButton("right", "Next", () => step(1))],
      iconButton("download", "Download", () => access.download(shown)),
      iconButton("close", "Close", close, { autofocus: true }),
    ),
    stage,
  );

  // The list may have been loaded again since the last step, and only in part.
  async function move(by) {
    await source.loadUntil?.(() => position() >= 0);
    const next = position() >= 0 ? position() + by : index + Math.min(by, 0);
    await source.loadUntil?.(() => next >= 0 && next < files().length);
    const all = files();
    if (dialog.open && all.length) show(all.at(next % all.length), by);
  }

  function show(item, direction) {
    shown = item;
    index = position();
    const holder = element("div");
    const next = ahead?.item === item ? ahead : { item, stop: new AbortController() };
    stopFetching(next);
    [current, ahead] = [next, null];
    title.textContent = item.name;
    place.textContent = `${(index + 1).toLocaleString()} of ${files().length.toLocaleString()}${source.complete ? "" : "+"}`;
    fill(about, iconOf(item), title, element("span", { className: `quiet small ${note ? "" : "wide"}` }, note ?? formatSize(item.size)));
    if (stage.contains(document.activeElement)) dialog.querySelector("[autofocus]").focus();
    stopPlayers(stage);
    fill(stage, holder);
    loadInto(holder, async () => {
      const shows = await content(item, access, next.stop.signal, next.picture);
      if (!next.stop.signal.aborted && !ahead) fetchAhead(files()[index + direction]);
      return shows;
    });
  }

  // Never the file itself, which would count as a download of something that nobody saw.
  function fetchAhead(item) {
    const src = item && kindOf(item) === "image" && pictureUrl(item, access);
    const stop = new AbortController();
    if (src) ahead = { item, stop, picture: loadPicture(item, src, stop.signal) };
  }

  // Else a held arrow key would leave the server a picture to make for each step.
  function stopFetching(spared) {
    for (const each of [current, ahead]) if (each !== spared) each?.stop.abort();
  }

  dialog.onkeydown = (event) => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && !event.altKey && !event.target.matches("video, audio")) step(by);
  };
  onSwipe(stage, step);
  signal?.addEventListener("abort", close);
  show(first, 1);
  document.body.append(dialog);
  dialog.showModal();
  const leaveHistory = closeOnBack(close);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      signal?.removeEventListener("abort", close);
      stopFetching();
      stopPlayers(stage);
      dialog.remove();
      resolve(leaveHistory().then(() => shown));
    };
  });
}

// One finger that moves sideways. While the page is zoomed in, that pans instead.
function onSwipe(stage, step) {
  let start = null;
  const begin = ({ touches, target }) => {
    const isFree = touches.length === 1 && visualViewport.scale < 1.05 && !target.closest("video, audio");
    start = isFree ? { x: touches[0].clientX, y: touches[0].clientY } : null;
  };
  stage.addEventListener("touchstart", begin, { passive: true });
  stage.addEventListener("touchend", ({ changedTouches: [end] }) => {
    if (!start) return;
    const [across, down] = [start.x - end.clientX, start.y - end.clientY];
    if (Math.abs(across) > Math.max(SHORTEST_SWIPE, 2 * Math.abs(down))) step(Math.sign(across));
  });
}

// A GIF's thumbnail doesn't move, so the file itself is better.
const pictureUrl = (item, { fileUrl, thumbnailUrl }) =>
  hasThumbnail(item) && !(/\.gif$/i.test(item.name) && fileUrl(item)) && thumbnailUrl?.(item, PICTURE_SIZE);

// Gives the image once it has come, or null.
const loadPicture = (item, src, signal) =>
  new Promise((resolve) => {
    const image = element("img", { alt: item.name, onload: () => resolve(image), onerror: () => resolve(null), src });
    signal.addEventListener("abort", () => {
      image.onerror = null;
      image.removeAttribute("src");
    });
  });

async function content(item, access, signal, fetched) {
  const [kind, src] = [kindOf(item), access.fileUrl(item)];
  const none = (why) => emptyState(kind, "No preview", why, button("Download", () => access.download(item), { className: "primary" }));
  // A player or an image doesn't tell why it failed, so the server is asked. Its refusal is thrown.
  const failure = () => checkAvailable(src).then(() => none("The browser could not show this file."));
  const picture = async () => {
    const url = pictureUrl(item, access);
    return url && (fetched ?? loadPicture(item, url, signal));
  };

  if (!item.size) return emptyState(kind, "This file is empty");
  if (!src) return (await picture()) || none("Download this file to see it.");
  if (kind === "image") return (await picture()) || (isForBrowsers(item) && (await loadPicture(item, src, signal))) || failure();
  if (kind === "video" || kind === "audio") {
    const onerror = async ({ target }) => target.isConnected && target.replaceWith(await failure().catch(errorState));
    return element(kind, { src, controls: true, playsInline: true, preload: "metadata", "aria-label": item.name, onerror });
  }
  if (kind === "pdf") {
    await checkAvailable(src);
    if (navigator.pdfViewerEnabled !== false) return element("iframe", { src, title: item.name });
    const page = await picture();
    if (!page) return none("This browser has no PDF viewer.");
    return [page, element("p", { className: "warning" }, "This is the first page. Download the file to read it all.")];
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
