// The panel beside the list: what an item is, how it is sealed, its links and its versions.

import { announceChange, apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { count, formatTime, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { badge, emptyState, facts, iconButton, loadInto } from "../widgets.js";
import { fileUrl } from "./actions.js";
import { checkInPlace, queryFor } from "./items.js";
import { DEVICES } from "./sealing.js";
import { linksOf } from "./sharing.js";

// Holding an arrow key passes many items, and none of them is worth a request.
const SETTLE_MS = 120;

export class Details {
  #body = element("div", { className: "stack" });
  #title = element("div", { className: "about grow" });
  #shown = null;
  #timer = null;
  #load = null;

  constructor(space, onClose) {
    this.space = space;
    this.element = element(
      "aside",
      { className: "details", "aria-label": "Details", tabIndex: -1 },
      element("header", {}, this.#title, iconButton("close", "Close the details", onClose)),
      this.#body,
    );
  }

  // `folder` is the open one, which is shown while nothing is selected.
  show(items, folder) {
    const [item = folder] = items;
    const key = JSON.stringify([items.length, items.at(-1)?.id, item.id, item.names, item.etag]);
    if (key === this.#shown) return;
    [this.#shown, this.#load] = [key, null];
    clearTimeout(this.#timer);
    if (this.#body.contains(document.activeElement)) this.element.focus();
    if (items.length > 1) return this.#showMany(items);

    const rest = element("div", { className: "stack" });
    fill(this.#title, iconOf(item), element("h2", { className: "wrap" }, item.name));
    if (!item.names.length) {
      return fill(this.#body, emptyState("info", "Nothing selected", "Select a file or a folder to see more of it."));
    }
    fill(this.#body, this.#facts(item), rest);
    const afterChange = () => {
      this.element.focus();
      this.reload();
    };
    this.#timer = setTimeout(() => (this.#load = loadInto(rest, () => this.#sections(item, afterChange))), SETTLE_MS);
  }

  reload() {
    this.#load?.();
  }

  #showMany(items) {
    const files = items.filter(({ type }) => type === "file");
    fill(this.#title, icon("copy", "kind"), element("h2", {}, count(items.length, "item")));
    fill(
      this.#body,
      facts([
        ["Folders", (items.length - files.length).toLocaleString()],
        ["Files", files.length.toLocaleString()],
        ["Size of the files", formatSize(files.reduce((total, { size }) => total + size, 0))],
      ]),
    );
  }

  #facts(item) {
    return facts([
      item.type === "file" && ["Size", element("span", { title: count(item.size, "byte") }, formatSize(item.size))],
      item.modified_at && ["Modified", formatTime(item.modified_at)],
      ["Folder", [spaceName(this.space), ...item.names.slice(0, -1)].join(" / ")],
    ]);
  }

  async #sections(item, reload) {
    const [links, versions] = await Promise.all([
      linksOf(this.space, item, reload),
      item.type === "file" && get(apiUrl("versions", item.names, queryFor(this.space, item))),
      item.type === "folder" && checkInPlace(this.space, item),
    ]);
    const lines = versions && versions.items.map((version, age) => this.#version(item, version, age, reload));
    return [
      versions && section("Encryption", encryption(versions.items[0])),
      links && section("Links", links),
      versions && section("Versions", element("ul", { className: "entries" }, lines)),
    ];
  }

  #version(item, { version, size, created_at, author }, age, reload) {
    const { space } = this;
    const when = formatTime(created_at);
    const restore = async () => {
      await call("POST", apiUrl("versions", item.names, queryFor(space, item)), { version });
      toast(`Restored the version of ${when}.`);
      announceChange();
    };
    const erase = async () => {
      const erased = await confirm({
        title: "Delete this version?",
        text: `The version of ${when} is deleted for good. It does not go to the trash.`,
        action: "Delete",
        danger: true,
        submit: () => call("DELETE", apiUrl("versions", item.names, { ...queryFor(space, item), version })),
      });
      if (!erased) return;
      reload();
      announceChange();
    };
    const saving = { className: "button icon-only", href: fileUrl(space, item, { version }), download: "" };
    const label = "Download this version";
    return element(
      "li",
      {},
      element(
        "div",
        { className: "grow" },
        element("div", {}, when, " ", !age && badge("Current", "accent")),
        element("div", { className: "quiet small clip" }, [formatSize(size), author].filter(Boolean).join(" · ")),
      ),
      age > 0 &&
        space.role === "write" && [
          iconButton("restore", "Restore this version", restore),
          iconButton("trash", "Delete this version", erase),
        ],
      element("a", { ...saving, title: label, "aria-label": label }, icon("download")),
    );
  }
}

const section = (title, content) =>
  element("section", { "aria-label": title }, element("h3", {}, title), content);

function encryption({ cipher, legacy, devices, size }) {
  const used = Object.entries(DEVICES).filter(([kind]) => devices[kind]);
  const share = ([kind, name]) =>
    element("div", { title: count(devices[kind], "byte") }, `${name} `, element("span", { className: "quiet" }, percent(devices[kind] / size)));
  return facts([["Cipher", [cipher, " ", legacy && badge("legacy", "caution")]], used.length && ["Sealed by", used.map(share)]]);
}

const percent = (share) => (share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
