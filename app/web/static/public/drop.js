// What a drop link shows: a place to drop files, and each upload's progress.

import { element, fill } from "../dom.js";
import { dropped, pick } from "../files/dropping.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { reporting } from "../toasts.js";
import { TusUpload } from "../tus.js";
import { button, iconButton } from "../widgets.js";
import { linkUrl, refreshTerms, termsOf } from "./terms.js";

const AT_ONCE = 2;

export function showDrop(link) {
  const entries = [];
  const terms = element("p", { className: "quiet small terms" }, termsOf(link));
  const tally = element("p", { role: "status" });
  const list = element("ul");
  const sent = element("div", { className: "card stack sent", hidden: true }, tally, list);
  const inState = (...states) => entries.filter(({ state }) => states.includes(state));

  const advance = () => {
    for (const entry of inState("waiting").slice(0, AT_ONCE - inState("sending").length)) entry.send();
    const [done, failed] = [inState("sent").length, inState("failed").length];
    const all = entries.length - inState("cancelled").length;
    tally.textContent = `${done.toLocaleString()} of ${count(all, "file")} sent${failed ? `, ${failed} failed` : ""}`;
    if (!inState("sending").length) refreshTerms();
  };
  const add = (picked) => {
    for (const { names, file, unreadable } of picked.filter((one) => one.file || one.unreadable)) {
      entries.push(new Entry(names.at(-1), file, unreadable, advance));
      list.append(entries.at(-1).part);
    }
    sent.hidden = !entries.length;
    advance();
  };

  const zone = element(
    "div",
    { className: "zone" },
    icon("upload"),
    element("p", {}, "Drag files here, or"),
    button("Choose files", async () => add(await pick()), { className: "primary" }),
    element("p", { className: "quiet small" }, "The files of a folder arrive without the folder."),
  );
  acceptDrops(zone, add);
  addEventListener("beforeunload", (event) => inState("waiting", "sending").length && event.preventDefault());
  addEventListener("pagehide", () => inState("sending", "failed").forEach((entry) => entry.abandon()));

  const about = "They go to whoever gave you this link. Its other visitors can't see them.";
  const intro = [element("h1", {}, "Send files"), element("p", { className: "quiet" }, about)];
  return element("div", { className: "stack drop" }, element("div", { className: "card stack" }, intro, zone, terms), sent);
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

// One file's upload. Its state is waiting, sending, sent, failed or cancelled.
class Entry {
  #status = element("div");
  #bar = element("progress", { value: 0 });
  #controls = element("div", { className: "controls" });
  #stopping = null;
  #upload;

  constructor(name, file, unreadable, onChange) {
    Object.assign(this, { name, file, onChange });
    this.#upload = file && new TusUpload(file, linkUrl(["uploads"]), { path: name });
    this.#bar.setAttribute("aria-label", name);
    const text = element("div", { className: "grow" }, element("div", { className: "clip" }, name), this.#bar, this.#status);
    this.part = element("li", { tabIndex: -1 }, iconOf({ name }), text, this.#controls);
    if (file) this.#set("waiting", "Waiting");
    else this.#set("failed", unreadable.message);
  }

  async send() {
    const { size } = this.file;
    const { signal } = (this.#stopping = new AbortController());
    const onProgress = (bytes) => {
      this.#bar.value = bytes / size || 0;
      this.#status.textContent = `${formatSize(bytes)} of ${formatSize(size)}`;
    };
    const onRetry = (error) => (this.#status.textContent = `${error.message} Trying again…`);
    this.#set("sending", "Starting");
    try {
      await this.#upload.send({ signal, onProgress, onRetry });
      this.#set("sent", `Sent · ${formatSize(size)}`);
    } catch (error) {
      if (signal.aborted) await this.#giveUp();
      else this.#set("failed", explain(error));
    }
    this.onChange();
  }

  // An unfinished upload counts in full against the link's limit until it expires.
  abandon() {
    const headers = { "Tus-Resumable": "1.0.0" };
    if (this.#upload?.url) fetch(this.#upload.url, { method: "DELETE", headers, keepalive: true }).catch(() => {});
  }

  async #cancel() {
    if (this.state === "sending") return this.#stopping.abort();
    await this.#giveUp();
    this.onChange();
  }

  async #giveUp() {
    this.#set("cancelled", "Cancelled");
    await this.#upload?.terminate();
  }

  #retry() {
    this.#set("waiting", "Waiting");
    this.onChange();
  }

  #set(state, text) {
    this.state = state;
    this.#bar.hidden = state !== "sending";
    this.#status.textContent = text;
    this.#status.className = state === "failed" ? "small error" : "small quiet";
    if (this.#controls.contains(document.activeElement)) this.part.focus();
    fill(
      this.#controls,
      state === "sent" && icon("check"),
      state === "failed" && this.file && iconButton("retry", `Try ${this.name} again`, () => this.#retry()),
      state !== "sent" && state !== "cancelled" && iconButton("close", `Cancel ${this.name}`, () => this.#cancel()),
    );
  }
}

const explain = (error) =>
  error.code === "link_password_required" ? "The link needs its password again. Reload the page." : error.message;
