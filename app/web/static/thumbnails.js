// Thumbnails that are fetched only while they are in sight, a few at a time.
//
//   tile.append(thumbnail(item, hasThumbnail(item) && url));

import { element, useStyles } from "./dom.js";
import { icon } from "./icons.js";
import { iconOf, kindOf } from "./kinds.js";

await useStyles(new URL("thumbnails.css", import.meta.url));

// A browser opens six connections to a host. The change feed holds one, and browsing needs one.
const AT_ONCE = 4;
// An image doesn't tell a refusal from a lost connection, so a failure is forgotten after a while.
const RETRY_AFTER_MS = 60_000;

// Each of these is about the holders that thumbnail() gives.
const urls = new WeakMap();
const waiting = new Set();
const loading = new Map();
const failedUrls = new Set();

const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) abandon(target);
    else if (!loading.has(target)) waiting.add(target);
  }
  advance();
});

// Shows the item's icon, and in its place the image at `url` once that has come. `url` may be false.
export function thumbnail(item, url) {
  const holder = element("span", { className: "thumbnail" }, iconOf(item));
  if (kindOf(item) === "video") holder.append(icon("play", "playable"));
  if (url && !failedUrls.has(String(url))) {
    urls.set(holder, String(url));
    sight.observe(holder);
  }
  return holder;
}

function abandon(holder) {
  waiting.delete(holder);
  const image = loading.get(holder);
  if (!image) return;
  loading.delete(holder);
  image.onload = image.onerror = null;
  image.removeAttribute("src");
}

function advance() {
  for (const holder of waiting) {
    if (loading.size >= AT_ONCE) return;
    waiting.delete(holder);
    if (holder.isConnected) load(holder);
  }
}

function load(holder) {
  const src = urls.get(holder);
  const finish = () => {
    sight.unobserve(holder);
    loading.delete(holder);
    advance();
  };
  const onload = () => {
    holder.firstChild.replaceWith(image);
    finish();
  };
  const onerror = () => {
    failedUrls.add(src);
    setTimeout(() => failedUrls.delete(src), RETRY_AFTER_MS);
    finish();
  };
  const image = element("img", { alt: "", draggable: false, onload, onerror, src });
  loading.set(holder, image);
}
