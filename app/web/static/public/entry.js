// One file's upload through a drop link. Its state is waiting, sending, sent, failed or cancelled.

import { element, fill } from "../dom.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { TusUpload } from "../tus.js";
import { iconButton } from "../widgets.js";
import { forget, keep } from "./earlier.js";
import { linkUrl } from "./terms.js";

export class Entry {
  #status = element("div");
  #bar = element("progress", { value: 0 });
  #controls = element("div", { className: "controls" });
  #stopping = null;
  #earlier = null;
  #upload;

  // `findEarlier(file, metadata)` gives an earlier page's upload of the file, or null.
  constructor({ names, file, unreadable }, sender, findEarlier, onChange) {
    const name = names.join("/");
    Object.assign(this, { name, file, findEarlier, onChange });
    this.#upload = file && new TusUpload(file, linkUrl(["uploads"]), { path: name, sender });
    this.#bar.setAttribute("aria-label", name);
    const text = element("div", { className: "grow" }, element("div", { className: "clip" }, name), this.#bar, this.#status);
    this.part = element("li", { tabIndex: -1 }, iconOf({ name }), text, this.#controls);
    if (file) this.#set("waiting", "Waiting");
    else this.#set("failed", unreadable.message);
  }

  async send() {
    const { size } = this.file;
    const { signal } = (this.#stopping = new AbortController());
    let keptUrl = this.#upload.url;
    const findEarlier = async () => {
      this.#earlier ??= await this.findEarlier(this.file, this.#upload.metadata);
      return this.#earlier && { url: this.#earlier.url, fits: () => true };
    };
    const onProgress = (bytes) => {
      if (keptUrl !== this.#upload.url) {
        forget(keptUrl);
        keep((keptUrl = this.#upload.url), this.file, false);
      }
      this.#bar.value = bytes / size || 0;
      this.#status.textContent = `${formatSize(bytes)} of ${formatSize(size)}`;
    };
    const onRetry = (error) => (this.#status.textContent = `${error.message} Trying again…`);
    this.#set("sending", "Starting");
    try {
      await this.#upload.send({ signal, onProgress, onRetry, findEarlier });
      keep(this.#upload.url, this.file, true);
      this.#set("sent", `${this.#earlier?.isSent && this.#earlier.url === keptUrl ? "Sent earlier" : "Sent"} · ${formatSize(size)}`);
    } catch (error) {
      if (signal.aborted) await this.#giveUp();
      else this.#set("failed", explain(error));
    }
    this.onChange();
  }

  async #cancel() {
    if (this.state === "sending") return this.#stopping.abort();
    await this.#giveUp();
    this.onChange();
  }

  async #giveUp() {
    this.#set("cancelled", "Cancelled");
    forget(this.#upload?.url);
    await this.#upload?.terminate();
  }

  retry() {
    if (!this.file) return;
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
      state === "failed" && this.file && iconButton("retry", `Try ${this.name} again`, () => this.retry()),
      state !== "sent" && state !== "cancelled" && iconButton("close", `Cancel ${this.name}`, () => this.#cancel()),
    );
  }
}

const explain = (error) =>
  error.code === "link_password_required" ? "The link needs its password again. Reload the page." : error.message;
