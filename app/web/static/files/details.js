// The panel beside the list: what an item is, its lock, its checksums, its encryption, its links and its versions.

import { announceChange, apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { count, formatPlace, formatTime, formatTimesApart } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { managersOf, mayManage, mayWrite } from "../rights.js";
import { formatSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { badge, button, emptyState, facts, iconButton, loadInto } from "../widgets.js";
import { fileUrl, outermost, save } from "./actions.js";
import { grantsOf } from "./colleagues.js";
import { checkInPlace, queryFor } from "./items.js";
import { offeringUnlock, unlock } from "./locks.js";
import { preview } from "./preview.js";
import { DEVICES } from "./sealing.js";
import { linksOf } from "./sharing.js";
import { forgetUndo } from "./undo.js";

// Requests wait this long, so that holding an arrow key doesn't send some for every row it passes.
const SETTLE_MS = 120;

export class Details {
  #body = element("div", { className: "stack" });
  #title = element("div", { className: "about grow" });
  #shown = null;
  #timer = null;
  #load = null;

  // `onChange` is called when the panel has changed something that the list shows.
  constructor(space, { onClose, onChange }, signal) {
    Object.assign(this, { space, onChange, signal });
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
    const key = JSON.stringify([this.space.rights, items.length, items.at(-1)?.id, item.id, item.names, item.etag, item.lock?.holder, item.lock?.is_inherited]);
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
    const summary = element("div", {}, this.#facts(item));
    fill(this.#body, summary, rest);
    const afterChange = () => {
      this.element.focus();
      this.reload();
      this.onChange();
    };
    this.#timer = setTimeout(() => (this.#load = loadInto(rest, () => this.#sections(item, summary, afterChange))), SETTLE_MS);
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
        ["Total size", formatSize(outermost(items).reduce((total, { size }) => total + size, 0))],
      ]),
    );
  }

  #facts(item) {
    return facts([
      "size" in item && ["Size", element("span", { title: count(item.size, "byte") }, formatSize(item.size))],
      item.type === "folder" && "files" in item && ["Holds", count(item.files, "file")],
      item.modified_at && ["Modified", formatTime(item.modified_at)],
      ["Folder", formatPlace(this.space, item.names.slice(0, -1))],
    ]);
  }

  async #sections(item, summary, reload) {
    const [grants, links, versions, folder] = await Promise.all([
      grantsOf(this.space, item, reload),
      this.space.kind !== "shared" && linksOf(this.space, item, reload),
      item.type === "file" && get(apiUrl("versions", item.names, queryFor(this.space, item))),
      item.type === "folder" && checkInPlace(this.space, item),
    ]);
    // The open folder has no row in the list, so its size is known only now.
    if (folder) fill(summary, this.#facts({ ...item, ...folder }));
    const isPurgeWithheld = versions && versions.items.length > 1 && mayWrite(this.space) && !mayManage(this.space);
    const purgeNote = isPurgeWithheld && element("p", { className: "quiet small" }, `Only ${managersOf(this.space)} can delete old versions.`);
    const times = versions && formatTimesApart(versions.items.map(({ created_at }) => created_at));
    const lines = versions && versions.items.map((version, age) => this.#version(item, version, age, times[age], reload));
    const { lock } = folder || item;
    return [
      lock && section("Lock", this.#lock({ ...item, lock }, reload)),
      versions && section("Encryption", encryption(versions.items[0])),
      item.crc32 && section("Checksums", checksums(item)),
      grants && section("Shared with", grants),
      links && section("Links", links),
      versions && section("Versions", [element("ul", { className: "entries" }, lines), purgeNote]),
    ];
  }

  #lock(item, reload) {
    const { holder, expires_at, is_inherited } = item.lock;
    return [
      facts([
        ["Locked by", holder],
        is_inherited && ["Lock is on", "A folder above"],
        ["Until", `${formatTime(expires_at)}, unless their drive renews it`],
      ]),
      mayWrite(this.space) && button("Unlock", async () => (await unlock(this.space, item)) && reload(), { icon: "unlock" }),
    ];
  }

  #version(item, { version, size, etag, created_at, author }, age, when, reload) {
    const { space, signal } = this;
    const restore = async () => {
      await call("POST", apiUrl("versions", item.names, queryFor(space, item)), { version }).catch(offeringUnlock(space, item));
      forgetUndo();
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
    const download = () => save(fileUrl(space, item, { version, name_tag: age ? nameTag(created_at, version) : null }));
    const show = () => preview(space, { ...item, size, etag }, { download, signal, note: `Version of ${when}` });
    return element(
      "li",
      {},
      element(
        "div",
        { className: "grow" },
        element("div", {}, button(when, show, { className: "when", title: "Preview this version" }), " ", !age && badge("Current", "accent")),
        element("div", { className: "quiet small clip" }, [formatSize(size), author].filter(Boolean).join(" · ")),
      ),
      age > 0 && [
        mayWrite(space) && iconButton("restore", "Restore this version", restore),
        mayManage(space) && iconButton("trash", "Delete this version", erase),
      ],
      iconButton("download", "Download this version", download),
    );
  }
}

// Such as "2027-01-31 14.05.09 3fa2", in local time. The id's start tells apart those of one second.
function nameTag(iso, version) {
  const time = new Date(iso);
  const local = new Date(time - 60_000 * time.getTimezoneOffset()).toISOString();
  return `${local.slice(0, 10)} ${local.slice(11, 19).replaceAll(":", ".")} ${version.slice(0, 8)}`;
}

const section = (title, content) =>
  element("section", { "aria-label": title }, element("h3", {}, title), content);

function encryption({ cipher, legacy, devices, size }) {
  const used = Object.entries(DEVICES).filter(([kind]) => devices[kind]);
  const share = ([kind, name]) =>
    element("div", { title: count(devices[kind], "byte") }, `${name} `, element("span", { className: "quiet" }, percent(devices[kind] / size)));
  return facts([["Cipher", [cipher, " ", legacy && badge("legacy", "caution")]], used.length && ["Sealed by", used.map(share)]]);
}

// The API gives digests in base64. They are shown in hex, as sha256sum and md5sum print them.
function checksums({ crc32, digests }) {
  const hex = (base64) => [...atob(base64)].map((byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join("");
  const verified = Object.entries(digests ?? {}).map(([name, base64]) => [name === "sha" ? "SHA-1" : name.toUpperCase(), hex(base64)]);
  return facts([["CRC-32", crc32], ...verified].map(([name, value]) => [name, element("code", { className: "checksum" }, value)]));
}

const percent = (share) => (share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
