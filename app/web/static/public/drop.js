// What a drop link shows: the sender's name, a place to drop files, and each upload's progress.

import { element } from "../dom.js";
import { dropped, pick } from "../files/dropping.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { reporting } from "../toasts.js";
import { button, field, iconButton } from "../widgets.js";
import { EarlierUploads, forgetSent } from "./earlier.js";
import { Entry } from "./entry.js";
import { refreshTerms, termsOf } from "./terms.js";

const AT_ONCE = 2;
const LONGEST_NAME = 60;

export async function showDrop(link) {
  const entries = [];
  const earlier = new EarlierUploads();
  const interrupted = await earlier.interrupted();
  const unfinished = unfinishedCard(interrupted, earlier);
  const name = element("input", { autocomplete: "name", maxLength: LONGEST_NAME, value: interrupted[0]?.sender ?? "" });
  const terms = element("p", { className: "quiet small terms" }, termsOf(link));
  const tally = element("p", { role: "status" });
  const list = element("ul");
  const inState = (...states) => entries.filter(({ state }) => states.includes(state));
  const retryAll = button("Try all again", () => inState("failed").forEach((entry) => entry.retry()), { icon: "retry" });
  const sent = element("div", { className: "card stack sent", hidden: true }, element("div", { className: "heading" }, tally, retryAll), list);

  const advance = () => {
    for (const entry of inState("waiting").slice(0, AT_ONCE - inState("sending").length)) entry.send();
    const [done, failed] = [inState("sent").length, inState("failed").length];
    const all = entries.length - inState("cancelled").length;
    tally.textContent = `${done.toLocaleString()} of ${count(all, "file")} sent${failed ? `, ${failed} failed` : ""}`;
    retryAll.hidden = failed < 2;
    if (!inState("sending").length) refreshTerms();
    if (done === all) forgetSent();
  };
  const findEarlier = async (file, metadata) => {
    const found = await earlier.take(file, metadata);
    unfinished.remove(found);
    return found;
  };
  const add = (picked) => {
    for (const one of picked.filter(({ file, unreadable }) => file || unreadable)) {
      entries.push(new Entry(one, name.value.trim(), findEarlier, advance));
      list.append(entries.at(-1).part);
    }
    if (!entries.length) return;
    sent.hidden = false;
    advance();
  };

  const zone = element(
    "div",
    { className: "zone" },
    icon("upload"),
    element("p", {}, "Drag files or folders here, or"),
    element(
      "div",
      { className: "row" },
      button("Choose files", async () => add(await pick()), { className: "primary" }),
      button("Choose a folder", async () => add(await pick({ folder: true }))),
    ),
  );
  acceptDrops(zone, add);
  addEventListener("beforeunload", (event) => inState("waiting", "sending").length && event.preventDefault());

  const about = "They go to whoever gave you this link. Its other visitors can't see them.";
  const intro = [element("h1", {}, "Send files"), element("p", { className: "quiet" }, about)];
  const form = [intro, field("Your name", name, "So that they know who sent the files."), zone, terms];
  return [element("div", { className: "stack drop" }, element("div", { className: "card stack" }, form), unfinished.part, sent)];
}

// Lists what an earlier page left unfinished. A page can't open a file again by itself.
function unfinishedCard(uploads, earlier) {
  const lines = new Map(uploads.map((upload) => [upload, line(upload)]));
  const part = element(
    "section",
    { className: "card stack sent", hidden: !uploads.length },
    element("h2", {}, "Not finished last time"),
    element("p", { className: "quiet" }, "Choose the same files or folder again. They go on from where they stopped, and nothing is sent twice."),
    element("ul", {}, [...lines.values()]),
  );
  const remove = (upload) => {
    lines.get(upload)?.remove();
    lines.delete(upload);
    part.hidden = !lines.size;
  };
  function line(upload) {
    const { path, offset, size } = upload;
    const discard = async () => {
      await earlier.discard(upload);
      remove(upload);
      await refreshTerms();
    };
    const progress = element("div", { className: "small quiet" }, `${formatSize(offset)} of ${formatSize(size)}`);
    const text = element("div", { className: "grow" }, element("div", { className: "clip" }, path), progress);
    return element("li", {}, iconOf({ name: path }), text, iconButton("close", `Give up ${path}`, discard));
  }
  return { part, remove };
}

// Drops count anywhere in the window: the browser would leave the page to open a file that missed.
function acceptDrops(zone, add) {
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.add("target");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || zone.classList.remove("target"));
  const ondrop = async (event) => {
    event.preventDefault();
    zone.classList.remove("target");
    add(await dropped(event.dataTransfer));
  };
  addEventListener("drop", reporting(ondrop));
}
