// The list of files, as lines or as a grid of tiles. Only the rows in sight exist, so a folder's size
// costs the browser nothing. A tile is a row too, so the two differ only in where the rows are put.
//
// The list itself keeps the focus and names its active row, since that row may not exist.

import { element, fill } from "../dom.js";
import { icon } from "../icons.js";
import { reporting } from "../toasts.js";
import { byTouch } from "../touch.js";
import { button } from "../widgets.js";
import { lineCells, tileCells } from "./rows.js";
import { Selection } from "./selection.js";

const SPARE_PIXELS = 350;
const ROWS_AHEAD = 100;
const COLUMNS = { name: "Name", size: "Size", modified: "Modified" };

export class FileList {
  source = null;
  selection = new Selection(() => {
    this.draw();
    this.on.select();
  });
  #rows = new Map();
  #fetching = false;
  #isGrid = false;
  // How many rows stand side by side, and how high each is, as they were last drawn.
  #layout = { across: 1, height: 1 };
  #pointedId = null;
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

  // `on` has open(item), menu(at, onDismiss), select(), sort(column), failed(error), mayDrag() and
  // drag(event).
  constructor(on, signal) {
    this.on = on;
    this.element.onscroll = () => this.draw();
    this.element.onkeydown = reporting((event) => event.target === this.element && this.#onKey(event));
    this.element.oncontextmenu = (event) => this.#onMenuKey(event);
    this.element.addEventListener("click", ({ target }) => [this.element, this.#body].includes(target) && this.selection.clear());
    const sizes = new ResizeObserver(() => this.draw());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  show(source) {
    const isReloaded = source === this.source && source.items !== this.selection.items;
    if (source.items !== this.selection.items) this.#fetching = false;
    if (source !== this.source) {
      this.source = source;
      this.#drawHead();
      this.element.classList.toggle("results", Boolean(source.query));
      this.element.scrollTop = 0;
    }
    if (isReloaded) this.#keepPlaceIn(source.items);
    this.selection.follow(source.items);
    this.draw();
  }

  get isGrid() {
    return this.#isGrid;
  }

  set isGrid(isGrid) {
    const { scrollTop } = this.element;
    for (const row of this.#rows.values()) row.remove();
    this.#rows.clear();
    this.element.classList.toggle("tiles", (this.#isGrid = isGrid));
    this.#layOut(scrollTop);
    this.draw();
  }

  focus() {
    this.element.focus({ preventScroll: true });
  }

  // The last item that a reload must fetch to keep the scroll position and the selection, as
  // {index, id}.
  get reach() {
    const { items, ids, active } = this.selection;
    const last = Math.max(this.#inSight(SPARE_PIXELS)[1], active, items.findLastIndex(({ id }) => ids.has(id)));
    return { index: last, id: items[last]?.id };
  }

  itemAt(target) {
    return this.selection.items[target.closest?.(".lines .line")?.index];
  }

  async selectAll() {
    const source = this.source;
    await source.loadAll();
    if (source === this.source) this.selection.all();
  }

  // Shows where an item is. By touch it is only marked, since the next tap would add to a selection.
  pointAt(index) {
    this.#pointedId = byTouch() ? this.selection.items[index].id : null;
    this.selection[byTouch() ? "moveTo" : "only"](index);
    this.reveal(index);
  }

  reveal(index) {
    const [top, view] = [this.#topOf(index), this.element];
    const lowest = top + this.#layout.height + this.#head.offsetHeight - view.clientHeight;
    view.scrollTop = Math.min(Math.max(view.scrollTop, lowest), top);
    this.draw();
  }

  draw() {
    if (!this.source) return;
    const { items, ids, active } = this.selection;
    this.#layOut();
    const { across } = this.#layout;
    const [first, last] = this.#inSight(SPARE_PIXELS);
    const wanted = items.slice(first, last + 1);
    for (const [item, row] of this.#rows) {
      if (wanted.includes(item)) continue;
      row.remove();
      this.#rows.delete(item);
    }
    let next = this.#body.firstChild;
    wanted.forEach((item, i) => {
      if (!this.#rows.has(item)) this.#rows.set(item, this.#row(item));
      const [row, index] = [this.#rows.get(item), first + i];
      if (row === next) next = row.nextSibling;
      else this.#body.insertBefore(row, next);
      Object.assign(row, { index, draggable: this.on.mayDrag() });
      row.style.setProperty("--down", Math.floor(index / across));
      row.style.setProperty("--along", index % across);
      row.setAttribute("aria-rowindex", index + 2);
      row.setAttribute("aria-selected", ids.has(item.id));
      row.querySelector("input").checked = ids.has(item.id);
      row.classList.toggle("active", index === active);
      row.classList.toggle("pointed", index === active && item.id === this.#pointedId);
    });

    const activeRow = this.#rows.get(items[active]);
    if (activeRow) this.element.setAttribute("aria-activedescendant", activeRow.id);
    else this.element.removeAttribute("aria-activedescendant");
    this.element.setAttribute("aria-rowcount", this.source.complete ? items.length + 1 : -1);
    this.element.classList.toggle("unstarted", !activeRow);
    this.element.classList.toggle("selecting", ids.size > 0);
    this.#everything.checked = this.source.complete && ids.size > 0 && ids.size === items.length;
    this.#everything.indeterminate = ids.size > 0 && !this.#everything.checked;
    this.#fetchAhead(last + ROWS_AHEAD);
  }

  // When the rows change their shape, the active one stays in sight if it was, or else the first.
  #layOut(scrollTop = this.element.scrollTop) {
    const style = getComputedStyle(this.element);
    const pixels = (name) => parseFloat(style.getPropertyValue(name)) || 1;
    const [before, width] = [this.#layout, this.#body.clientWidth];
    const across = this.#isGrid ? Math.max(Math.floor(width / pixels("--narrowest-tile")), 1) : 1;
    const height = this.#isGrid ? Math.floor((0.8 * width) / across) + pixels("--row") : pixels("--row");
    const isSame = across === before.across && height === before.height;
    const [first, last] = this.#inSight(0, scrollTop);
    const { active, items } = this.selection;
    const anchor = active >= first && active <= last ? active : first;
    const offset = this.#topOf(anchor) - scrollTop;
    this.#layout = { across, height };
    this.#setLength(items.length);
    if (isSame) return;
    this.#body.style.setProperty("--across", across);
    this.#body.style.setProperty("--height", `${height}px`);
    if (scrollTop) this.element.scrollTop = this.#topOf(anchor) - Math.max(offset, 0);
  }

  #setLength(count) {
    this.#body.style.height = `${Math.ceil(count / this.#layout.across) * this.#layout.height}px`;
  }

  // What comes or goes above the rows in sight doesn't move them. The middle one of their moves
  // counts, since a row that was renamed has gone its own way. A list at its top stays there.
  #keepPlaceIn(items) {
    const { scrollTop } = this.element;
    if (!scrollTop) return;
    const [first, last] = this.#inSight(0);
    const before = new Map(this.selection.items.slice(first, last + 1).map(({ id }, i) => [id, first + i]));
    const moves = items.flatMap(({ id }, index) => (before.has(id) ? this.#topOf(index) - this.#topOf(before.get(id)) : []));
    this.#setLength(items.length);
    const move = moves.sort((a, b) => a - b)[moves.length >> 1];
    if (move) this.element.scrollTop = scrollTop + move;
  }

  #topOf(index) {
    return Math.floor(index / this.#layout.across) * this.#layout.height;
  }

  #inSight(margin, scrollTop = this.element.scrollTop) {
    const { across, height } = this.#layout;
    const [top, bottom] = [scrollTop - margin, scrollTop + this.element.clientHeight + margin];
    return [Math.max(Math.floor(top / height), 0) * across, Math.ceil(bottom / height) * across - 1];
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

  // A row outlives a reload that leaves its item as it was, so its index is read when it is needed.
  #row(item) {
    const { selection } = this;
    const menuAt = (at) => {
      const wasSelected = selection.ids.has(item.id);
      selection[wasSelected ? "moveTo" : "only"](row.index);
      this.focus();
      this.on.menu(at, () => byTouch() && !wasSelected && selection.clear());
    };
    const cells = (this.#isGrid ? tileCells : lineCells)(this.source, item, menuAt);
    const row = element("div", { role: "row", className: "line", id: `row-${item.id}` }, cells);
    row.onclick = (event) => this.#onClick(event, item, row.index);
    row.addEventListener("dblclick", (event) => !byTouch() && !event.target.closest(".tick, .more, a") && this.on.open(item));
    row.oncontextmenu = (event) => {
      event.preventDefault();
      menuAt({ x: event.clientX, y: event.clientY });
    };
    row.ondragstart = (event) => {
      if (!selection.ids.has(item.id)) selection.only(row.index);
      this.on.drag(event);
    };
    return row;
  }

  #onClick(event, item, index) {
    const { target, shiftKey } = event;
    if (target.closest(".more, .extra a")) return;
    if (target.closest("a")) event.preventDefault();
    const adding = event.ctrlKey || event.metaKey || target.closest(".tick") !== null;
    this.focus();
    if (shiftKey) this.selection.extendTo(index, { keep: adding });
    else if (adding || (byTouch() && this.selection.ids.size)) this.selection.toggle(index);
    else if (byTouch() || target.closest("a")) {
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
    const { across, height } = this.#layout;
    const page = across * Math.max(Math.floor(this.element.clientHeight / height) - (this.#isGrid ? 0 : 2), 1);
    const steps = { ArrowDown: across, ArrowUp: -across, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (this.#isGrid) Object.assign(steps, { ArrowRight: 1, ArrowLeft: -1 });
    if (event.altKey || !selection.items.length) return;
    if (event.key in steps) {
      event.preventDefault();
      if (event.key === "End") await this.source.loadAll();
      const wanted = active < 0 && event.key.startsWith("Arrow") ? 0 : active + steps[event.key];
      const index = Math.max(Math.min(wanted, selection.items.length - 1), 0);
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
