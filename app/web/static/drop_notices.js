// Tells the owner of drop links what has come, in the side bar, until that is opened or dismissed.

import { apiUrl, call, get } from "./api.js";
import { element, fill, useStyles } from "./dom.js";
import { count, formatTime } from "./format.js";
import { folderHref } from "./router.js";
import { formatSize } from "./sizes.js";
import { reporting } from "./toasts.js";
import { iconButton } from "./widgets.js";

const EVERY_MS = 30_000;

export function dropNotices() {
  const list = element("ul", { className: "notices", hidden: true, "aria-label": "Files that were sent to you", "aria-live": "polite" });
  let [shown, latest] = ["[]", 0];
  const refresh = async () => {
    const turn = ++latest;
    const { items } = await get(apiUrl("drop-notices"));
    if (JSON.stringify(items) === shown) return;
    const [spaces] = await Promise.all([get(apiUrl("spaces")), useStyles(new URL("drop_notices.css", import.meta.url))]);
    if (turn !== latest) return;
    const hadFocus = list.contains(document.activeElement);
    fill(list, items.map((notice) => line(notice, spaces.items.find(({ id }) => id === notice.space) ?? {}, refresh)));
    if (hadFocus) (list.querySelector("button") ?? list.nextElementSibling.querySelector("button"))?.focus();
    [shown, list.hidden] = [JSON.stringify(items), !items.length];
  };
  // A failure is not worth a message: the next look is soon.
  const look = () => document.hidden || refresh().catch(() => {});
  setInterval(look, EVERY_MS);
  document.addEventListener("visibilitychange", look);
  addEventListener("focus", look);
  look();
  return list;
}

function line({ link, sender, path, files, size, last_at }, space, refresh) {
  const dismiss = async () => {
    await call("DELETE", apiUrl("shares", [link, "notice"], { sender }));
    await refresh();
  };
  const text = [element("bdi", {}, sender ?? "Someone"), ` sent ${count(files, "file")}`];
  const href = folderHref(space, path ? path.split("/") : []);
  return element(
    "li",
    {},
    element(
      "a",
      { href, className: "grow", onclick: reporting(dismiss) },
      element("strong", { className: "wrap" }, text),
      element("span", { className: "small" }, `${formatSize(size)} · ${formatTime(last_at)}`),
    ),
    iconButton("close", `Dismiss the notice about ${sender ?? "these files"}`, dismiss),
  );
}
