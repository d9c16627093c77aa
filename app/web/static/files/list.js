// The list of files. Only the rows in sight exist, so a folder's size costs the browser nothing.
//
// The grid itself keeps the focus and names its active row, since that row may not exist.

import { element, fill } from "../dom.js";
import { fileCount, formatTime, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { folderHref, itemHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { reporting } from "../toasts.js";
import { badge, button, iconButton } from "../widgets.js";
import { lockedBy } from "./locks.js";
import { Selection } from "./selection.js";

const SPARE_ROWS = 8;
const ROWS_AHEAD = 100;
const COLUMNS = { name: "Name", size: "Size", modified: "Modified" };

const lockMark = (lock) =>
  element("span", { className: "badge lock", title: lockedBy(lock) }, icon("lock"), element("span", { className: "clip" }, lockedBy(lock)));

export class FileList {
  source = null;
  selection = new Selection(() => {
    this.draw();
    this.on.select();
  });
  #rows = new Map();
  #fetching = false;
  #head = element("div", { role: "row", className: "line head", "aria-rowindex": 1 });
  #body = element("div", { role: "rowgroup", className: "lines" });
  #everything = element("input", {
    type: "checkbox",
    "aria-label": "Select all",
    onclick: reporting(() => (this.#everything.checked ? this.selectAll() : this.selection.clear())),
  });
  element = element(
    "div",
    { role: "grid", className: "list", tabIndex: 0, "aria-label": "Files", "aria-multiselectable": true },
    this.#head,
    this.#body,
  );

  // `on` has open(item), menu(at), select(), sort(column), failed(error) and, where rows may be
  // dragged, drag(event).
  constructor(on, signal) {
    this.on = on;
    this.element.onscroll = () => this.draw();
    this.element.onkeydown = reporting((event) => event.target === this.element && this.#onKey(event));
    this.element.oncontextmenu = (event) => this.#onMenuKey(event);
    this.element.addEventListener("click", (event) => event.target === this.element && this.selection.clear());
    const sizes = new ResizeObserver(() => this.draw());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  show(source) {
    if (source.items !== this.selection.items) this.#fetching = false;
    if (source !== this.source) {
      this.source = source;
      this.#drawHead();
      this.element.classList.toggle("results", Boolean(source.query));
      this.element.scrollTop = 0;
    }
    this.selection.follow(source.items);
    this.draw();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  // How many items a reload must fetch to keep the scroll position and the selection.
  get reach() {
    const { items, ids, active } = this.selection;
    return 1 + Math.max(this.#inSight()[1], active, items.findLastIndex(({ id }) => ids.has(id)));
  }

  itemAt(target) {
    return this.selection.items[target.closest?.(".lines .line")?.index];
  }

  async selectAll() {
    const source = this.source;
    await source.loadAll();
    if (source === this.source) this.selection.all();
  }

  reveal(index) {
    const [height, view] = [this.#rowHeight, this.element];
    const lowest = (index + 1) * height + this.#head.offsetHeight - view.clientHeight;
    view.scrollTop = Math.min(Math.max(view.scrollTop, lowest), index * height);
    this.draw();
  }

  draw() {
    if (!this.source) return;
    const { items, ids, active } = this.selection;
    this.#body.style.setProperty("--rows", items.length);
    const [first, last] = this.#inSight();
    const wanted = items.slice(first, last + 1);
    for (const [item, row] of this.#rows) {
      if (wanted.includes(item)) continue;
      row.remove();
      this.#rows.delete(item);
    }
    let previous = null;
    wanted.forEach((item, i) => {
      if (!this.#rows.has(item)) {
        this.#rows.set(item, this.#row(item, first + i));
        this.#body.insertBefore(this.#rows.get(item), previous ? previous.nextSibling : this.#body.firstChild);
      }
      const row = (previous = this.#rows.get(item));
      row.setAttribute("aria-selected", ids.has(item.id));
      row.querySelector("input").checked = ids.has(item.id);
      row.classList.toggle("active", first + i === active);
    });

    const activeRow = this.#rows.get(items[active]);
    if (activeRow) this.element.setAttribute("aria-activedescendant", activeRow.id);
    else this.element.removeAttribute("aria-activedescendant");
    this.element.setAttribute("aria-rowcount", this.source.complete ? items.length + 1 : -1);
    this.element.classList.toggle("unstarted", !activeRow);
    this.#everything.checked = this.source.complete && ids.size > 0 && ids.size === items.length;
    this.#everything.indeterminate = ids.size > 0 && !this.#everything.checked;
    this.#fetchAhead(last + ROWS_AHEAD);
  }

  get #rowHeight() {
    return parseFloat(getComputedStyle(this.element).getPropertyValue("--row")) || 1;
  }

  #inSight() {
    const { scrollTop, clientHeight } = this.element;
    const [first, last] = [scrollTop, scrollTop + clientHeight].map((y) => Math.floor(y / this.#rowHeight));
    return [Math.max(first - SPARE_ROWS, 0), last + SPARE_ROWS];
  }

  // After a failure `#fetching` stays set until the list is reloaded, or each redraw would ask again.
  #fetchAhead(index) {
    const source = this.source;
    if (this.#fetching || source.complete || source.items.length > index) return;
    this.#fetching = true;
    const fetched = () => {
      if (source !== this.source) return;
      this.#fetching = false;
      this.draw();
    };
    source.loadUntil((items) => items.length > index).then(fetched, this.on.failed);
  }

  #drawHead() {
    const { query, sort, order } = this.source;
    const header = (className, content, more) =>
      element("div", { role: "columnheader", className, ...more }, content);
    const column = (key) => {
      if (query) return header(key, COLUMNS[key]);
      const arrow = key === sort && icon(order === "asc" ? "up" : "down");
      const sorter = button([COLUMNS[key], arrow], () => this.on.sort(key), { className: "plain" });
      return header(key, sorter, { "aria-sort": arrow ? `${order}ending` : null });
    };
    const focused = this.#head.querySelector("button:focus")?.parentNode.className;
    fill(
      this.#head,
      header("tick", element("label", {}, this.#everything)),
      column("name"),
      header("extra", query ? "Folder" : "Cipher"),
      column("size"),
      column("modified"),
      header("more", element("span", { className: "unseen" }, "Actions")),
    );
    if (focused) this.#head.querySelector(`.${focused} button`)?.focus();
  }

  #row(item, index) {
    const { space, query } = this.source;
    const cell = (className, ...content) => element("div", { role: "gridcell", className }, content);
    const isFile = item.type === "file";
    const [size, time] = [formatSize(item.size), formatTime(item.modified_at)];
    const link = { tabIndex: -1, draggable: false, className: "clip" };
    const href = isFile ? itemHref(space, item.names.join("/")) : folderHref(space, item.names);
    const folder = item.names.slice(0, -1).join(" / ") || spaceName(space);
    const menuAt = (at) => {
      if (this.selection.ids.has(item.id)) this.selection.moveTo(index);
      else this.selection.only(index);
      this.focus();
      this.on.menu(at);
    };
    const row = element(
      "div",
      { role: "row", className: "line", id: `row-${item.id}`, "aria-rowindex": index + 2, index },
      cell("tick", element("input", { type: "checkbox", tabIndex: -1, "aria-label": `Select ${item.name}` })),
      cell(
        "name",
        iconOf(item),
        element(
          "div",
          {},
          element("a", { ...link, href, title: item.name }, item.name),
          element("span", { className: "brief clip" }, [item.lock && lockedBy(item.lock), size, fileCount(item), query ? folder : time].filter(Boolean).join(" · ")),
        ),
        !isFile && element("span", { className: "file-count small" }, fileCount(item)),
        item.lock && lockMark(item.lock),
        item.legacy && badge("legacy", "caution"),
      ),
      cell("extra", query ? element("a", { ...link, href: itemHref(space, item.path) }, folder) : item.cipher),
      cell("size", size),
      cell("modified", time),
      cell(
        "more",
        iconButton("more", "Actions", (event) => menuAt(event.currentTarget), { tabIndex: -1, "aria-haspopup": "menu" }),
      ),
    );
    row.style.setProperty("--index", index);
    row.onclick = (event) => this.#onClick(event, item, index);
    row.addEventListener("dblclick", (event) => !event.target.closest(".tick, .more, a") && this.on.open(item));
    row.oncontextmenu = (event) => {
      event.preventDefault();
      menuAt({ x: event.clientX, y: event.clientY });
    };
    row.draggable = Boolean(this.on.drag);
    row.ondragstart = (event) => {
      if (!this.selection.ids.has(item.id)) this.selection.only(index);
      this.on.drag(event);
    };
    return row;
  }

  #onClick(event, item, index) {
    const { target, shiftKey } = event;
    if (target.closest(".more, .extra a")) return;
    if (target.closest("a")) event.preventDefault();
    const adding = event.ctrlKey || event.metaKey || target.closest(".tick") !== null;
    const tapped = event.pointerType === "touch";
    this.focus();
    if (shiftKey) this.selection.extendTo(index, { keep: adding });
    else if (adding || (tapped && this.selection.ids.size)) this.selection.toggle(index);
    else if (tapped || target.closest("a")) {
      this.selection.moveTo(index);
      this.on.open(item);
    } else this.selection.only(index);
  }

  // The menu key and Shift+F10 arrive as this event.
  #onMenuKey(event) {
    const { ids, active } = this.selection;
    if (event.target !== this.element || event.button === 2 || active < 0) return;
    event.preventDefault();
    if (!ids.size) this.selection.only(active);
    this.reveal(active);
    this.on.menu(this.#rows.get(this.selection.items[active]).querySelector(".name"));
  }

  async #onKey(event) {
    const { selection } = this;
    const { active } = selection;
    const page = Math.max(Math.floor(this.element.clientHeight / this.#rowHeight) - 2, 1);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (event.altKey || !selection.items.length) return;
    if (event.key in steps) {
      event.preventDefault();
      if (event.key === "End") await this.source.loadAll();
      const index = Math.max(Math.min(active + steps[event.key], selection.items.length - 1), 0);
      if (event.shiftKey) selection.extendTo(index);
      else if (event.ctrlKey || event.metaKey) selection.moveTo(index);
      else selection.only(index);
      this.reveal(index);
    } else if (event.key === " ") {
      event.preventDefault();
      selection.toggle(Math.max(active, 0));
    } else if (event.key === "Enter" && active >= 0) {
      event.preventDefault();
      this.on.open(selection.items[active]);
    }
  }
}
