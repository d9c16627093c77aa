// The file manager: one open folder, or a search below it.

import { element, fill } from "../dom.js";
import { count, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { closeOnBack, replaceAddress } from "../layers.js";
import { recall, remember } from "../preferences.js";
import { mayWrite } from "../rights.js";
import { folderHref } from "../router.js";
import { report, reporting, toast } from "../toasts.js";
import { byTouch } from "../touch.js";
import { button, emptyState, errorState, iconButton, spinner } from "../widgets.js";
import { move } from "./actions.js";
import { folderCommands, selectionCommands } from "./commands.js";
import { Details } from "./details.js";
import { EMPTY_FOLDERS, ROWS, acceptDrops, dropped } from "./dropping.js";
import { Feed, trace } from "./feed.js";
import { checkInPlace } from "./items.js";
import { listenForKeys, showKeys } from "./keys.js";
import { FileList } from "./list.js";
import { preview } from "./preview.js";
import { enqueue, followFolders } from "./queue.js";
import "./queue_panel.js";
import { sealing } from "./sealing.js";
import { Source } from "./source.js";
import { breadcrumbs, drawToolbar, openSelectionMenu } from "./toolbar.js";
import { forgetUndo, undoLast } from "./undo.js";

const TYPING_MS = 250;
// Finding an item by name means fetching all before it, which is not worth it past this many.
const MOST_ITEMS_TO_SCAN = 5000;
// How often the spaces are fetched, since the feed doesn't tell of a change of rights.
const RIGHTS_SECONDS = { home: 25, team: 4, shared: 4 };
const wideScreen = matchMedia("(min-width: 64.01rem)");

let hasShown = false;

export const render = (container, context) => new FilesPage(context).start(container);

class FilesPage {
  #toolbar = element("div", { className: "tools" });
  #notice = element("div", { className: "notice" });
  #status = element("p", { className: "status quiet small", role: "status" });
  #toggle = iconButton("info", "Details", () => this.showDetails(this.details.element.hidden));
  #viewSwitch = element("span", { className: "row view-switch" });
  #search = element("input", { type: "search", "aria-label": "Search", autocomplete: "off", spellcheck: false });
  #sorting = recall("sorting", { sort: "name", order: "asc" });
  #toolbarFor = null;
  #dragged = [];
  #dragEnd = null;
  #feed = null;
  #hasFailed = false;
  #leaveDetails = null;

  constructor(context) {
    const { names, signal } = context;
    // The page's parts share this copy, which is kept up to date.
    const space = { ...context.space };
    Object.assign(this, { context, space, names, signal });
    this.folder = { type: "folder", name: names.at(-1) ?? spaceName(space), names };
    this.details = new Details(space, { onClose: () => this.showDetails(false), onChange: () => this.reload() }, signal);
    this.list = new FileList(
      {
        open: reporting((item) => this.open(item)),
        menu: (at, onDismiss) => openSelectionMenu(this, at, onDismiss),
        select: () => this.#drawSelection(),
        sort: (column) => this.#sortBy(column),
        failed: (error) => this.#fail(error),
        mayDrag: () => this.writable,
        drag: (event) => this.#drag(event),
      },
      signal,
    );
  }

  get writable() {
    return mayWrite(this.space);
  }

  async start(container) {
    const { space, names, signal, context } = this;
    const pane = element("div", { className: "pane" }, this.list.element, this.#notice, this.#status);
    container.className = "files";
    fill(
      container,
      element("header", {}, breadcrumbs(space, names), element("div", { className: "search" }, icon("search"), this.#search)),
      element("div", { className: "toolbar" }, this.#toolbar, this.#viewSwitch, this.#toggle),
      element("div", { className: "panes" }, pane, this.details.element),
    );
    this.#search.placeholder = `Search ${this.folder.name}`;
    this.#search.value = context.params.get("q") ?? "";
    this.#setDetails(wideScreen.matches && recall("details", false));
    this.#setGrid(recall("grid", false));
    this.#listenToChanges();
    this.#load();
    this.#listenToSearch();
    this.#listenToKeys();
    this.#listenToDrops(container, pane);
    signal.addEventListener("abort", () => this.source.close());
    // Navigating removed the element that had the focus. On the first load, the focus stays at the top.
    if (hasShown && document.activeElement === document.body) this.list.focus();
    hasShown = true;
    await this.#find(context.params.get("select")).catch(() => {});
  }

  async open(item) {
    if (item.type === "folder") return location.assign(folderHref(this.space, item.names));
    const last = await preview(this.space, item, { source: this.source, signal: this.signal });
    const index = this.source.items.findIndex(({ id }) => id === last.id);
    if (index < 0 || last.id === item.id) return;
    this.list.selection[this.list.selection.ids.size ? "only" : "moveTo"](index);
    this.list.reveal(index);
  }

  async upload(entries, folder, { lacksEmptyFolders = false } = {}) {
    if (!entries.length) return lacksEmptyFolders && toast(`No file was chosen. ${EMPTY_FOLDERS}`, { seconds: 12 });
    await checkInPlace(this.space, folder);
    forgetUndo();
    enqueue(entries, this.space, folder.names, { ...sealing }, lacksEmptyFolders ? EMPTY_FOLDERS : "");
  }

  reload() {
    return this.#fetchAgain().catch((error) => this.#fail(error));
  }

  // During a drag the rows stay as they are. Else another folder could slide under the pointer.
  #fetchAgain() {
    return this.source.reload(() => this.list.reach, this.#dragEnd);
  }

  // `name` is of an item that was just made or renamed, or undefined if that was cancelled.
  async showChanged(name) {
    if (!name) return;
    await this.reload();
    if (!this.source.query) await this.#find(name);
    if (!document.querySelector("dialog[open]")) this.list.focus();
  }

  showDetails(open) {
    if (wideScreen.matches) remember("details", open);
    const hadFocus = this.details.element.contains(document.activeElement);
    this.#setDetails(open);
    if (!open && byTouch()) this.list.selection.clear();
    this.#drawSelection();
    if (open && !wideScreen.matches) {
      this.details.element.focus();
      this.#leaveDetails ??= closeOnBack(() => this.showDetails(false));
    } else if (!open) {
      this.#leaveDetails?.();
      this.#leaveDetails = null;
    }
    if (!open && hadFocus) this.list.focus();
  }

  #setDetails(open) {
    this.details.element.hidden = !open;
    this.#toggle.setAttribute("aria-pressed", open);
  }

  #setGrid(isGrid) {
    const hadFocus = this.#viewSwitch.contains(document.activeElement);
    const [symbol, label] = isGrid ? ["list", "Show as a list"] : ["grid", "Show as a grid"];
    this.list.isGrid = isGrid;
    fill(this.#viewSwitch, iconButton(symbol, label, () => this.#switchView()));
    if (hadFocus) this.#viewSwitch.firstChild.focus();
  }

  #switchView() {
    this.#setGrid(!this.list.isGrid);
    remember("grid", this.list.isGrid || null);
  }

  #listenToChanges() {
    const { context, signal } = this;
    const on = {
      changed: (changes) => this.#follow(changes),
      idle: async () => {
        await context.refreshSpaces();
        if (this.#hasFailed) await this.#follow(null);
      },
      refused: (error) => (error.status === 401 ? this.#fail(error) : context.refreshSpaces().catch(() => {})),
    };
    this.#feed = new Feed(this.space, RIGHTS_SECONDS[this.space.kind], on, signal);
    addEventListener("strongroom:stored", () => this.reload(), { signal });
    addEventListener("strongroom:spaces", () => this.#followSpace(), { signal });
  }

  // `changes` is null if some may have been missed. What this throws, the feed tries again.
  async #follow(changes) {
    const { names, isTouched } = changes ? trace(this.names, changes) : { names: this.names, isTouched: true };
    if (changes) followFolders(this.space, changes);
    if (names !== this.names) this.#rename(names);
    if (!isTouched) return;
    await this.#fetchAgain().catch((error) => {
      if (error.status !== 404) throw error;
      this.#fail(error);
    });
  }

  #followSpace() {
    const { rights, name } = this.space;
    Object.assign(this.space, this.context.spaces.find(({ id }) => id === this.space.id));
    if (this.space.name !== name) this.#rename(this.names);
    if (this.space.rights !== rights) this.#draw();
  }

  // The open folder, or one above it, has got another name or place.
  #rename(names) {
    this.names = this.source.names = names;
    this.folder = { ...this.folder, name: names.at(-1) ?? spaceName(this.space), names };
    this.#search.placeholder = `Search ${this.folder.name}`;
    this.#search.closest("header").firstChild.replaceWith(breadcrumbs(this.space, names));
    replaceAddress(folderHref(this.space, names, { q: this.source.query }));
  }

  #load() {
    const { space, names } = this;
    this.source?.close();
    this.source = new Source({ space, names, query: this.#search.value.trim(), ...this.#sorting }, () => this.#draw(), this.#feed.started);
    this.#draw();
  }

  #draw() {
    const { items, complete, query, folderId, folderEtag } = this.source;
    this.#hasFailed = false;
    if (folderId) this.folder = { ...this.folder, id: folderId, etag: folderEtag };
    this.list.element.classList.toggle("empty", !items.length);
    if (this.#notice.contains(document.activeElement)) this.list.focus();
    fill(this.#notice, !items.length && (complete ? this.#emptyState() : spinner()));
    const tally = count(items.length, query ? "result" : "item");
    this.#status.textContent = items.length ? (complete ? tally : `${tally} so far`) : "";
    this.list.show(this.source);
    this.#drawSelection();
  }

  #emptyState() {
    const { query } = this.source;
    if (query) return emptyState("search", "Nothing found", `No name in ${this.folder.name} has “${query}” in it.`);
    const { uploadFiles } = folderCommands(this);
    return emptyState(
      "folder",
      "This folder is empty",
      uploadFiles && "Drop files or folders here. They are encrypted as they arrive.",
      uploadFiles && button("Choose files", uploadFiles.run, { icon: "upload" }),
    );
  }

  #fail(error) {
    if (error.name === "AbortError") return;
    this.#hasFailed = error.status !== 404;
    const retry = () => this.#load();
    if (this.source.items.length && error.status !== 404) {
      report(error);
      return fill(this.#status, "The list may be out of date or incomplete. ", button("Try again", retry));
    }
    const top = element("a", { className: "button", href: this.names.length ? folderHref(this.space) : "#/" }, "Go to the top");
    this.list.selection.follow([]);
    this.list.element.classList.add("empty");
    fill(this.#status);
    fill(
      this.#notice,
      error.status === 404
        ? emptyState("search", "There is no such folder", "It may have been moved, renamed or deleted.", top)
        : errorState(error, retry),
    );
  }

  #drawSelection() {
    const { chosen } = this.list.selection;
    // Drawing the same buttons again would take the focus from one of them.
    const shape = `${this.space.rights} ${chosen.length} ${chosen[0]?.id}`;
    if (shape !== this.#toolbarFor) {
      if (this.#toolbar.contains(document.activeElement)) this.list.focus();
      drawToolbar(this, this.#toolbar);
    }
    this.#toolbarFor = shape;
    if (!this.details.element.hidden) this.details.show(chosen, this.folder);
  }

  async #find(name) {
    if (!name) return;
    const { source } = this;
    const position = () => source.items.findIndex((item) => item.name === name);
    await source.loadUntil((items) => items.length >= MOST_ITEMS_TO_SCAN || position() >= 0);
    if (source !== this.source || position() < 0) return;
    this.list.pointAt(position());
  }

  #sortBy(sort) {
    const { sort: before, order } = this.#sorting;
    const ascending = sort === before ? order === "desc" : sort === "name";
    remember("sorting", (this.#sorting = { sort, order: ascending ? "asc" : "desc" }));
    this.#load();
  }

  #listenToSearch() {
    let timer;
    const search = () => {
      const q = this.#search.value.trim();
      if (this.signal.aborted || q === this.source.query) return;
      replaceAddress(folderHref(this.space, this.names, { q }));
      this.#load();
    };
    this.#search.oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_MS);
    };
    this.#search.onkeydown = (event) => {
      if (event.isComposing || !["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
      if (event.key === "Escape") this.#search.value = "";
      event.preventDefault();
      search();
      this.list.focus();
    };
  }

  #listenToKeys() {
    const ofFolder = (name) => () => folderCommands(this)[name]?.run?.();
    const ofSelection = (name) => () => selectionCommands(this)[name]?.run?.();
    const detailsCoverList = () => !wideScreen.matches && !this.details.element.hidden;
    const commands = {
      "/": () => this.#search.focus(),
      "?": showKeys,
      u: ofFolder("uploadFiles"),
      n: ofFolder("newFolder"),
      i: () => this.showDetails(this.details.element.hidden),
      g: () => this.#switchView(),
      F2: ofSelection("rename"),
      Delete: ofSelection("remove"),
      Backspace: ofFolder("up"),
      Escape: () => (detailsCoverList() ? this.showDetails(false) : this.list.selection.clear()),
      "Ctrl+Backspace": ofSelection("remove"),
      "Ctrl+a": () => this.list.selectAll(),
      "Ctrl+z": undoLast,
    };
    listenForKeys(commands, this.signal);
  }

  #drag(event) {
    this.#dragged = this.list.selection.chosen;
    event.dataTransfer.setData(ROWS, "rows");
    event.dataTransfer.effectAllowed = "move";
    event.target.ondragend = () => (this.#dragged = []);
  }

  #listenToDrops(container, pane) {
    this.#dragEnd = acceptDrops(container, {
      isOpen: () => this.writable,
      here: () => [this.folder, pane],
      folderAt: (target, isRows) => {
        const [item, crumb] = [this.list.itemAt(target), target.closest(".crumbs a")];
        if (crumb) return [{ names: crumb.folder }, crumb];
        if (item?.type !== "folder" || (isRows && this.list.selection.ids.has(item.id))) return null;
        return [item, target.closest(".line")];
      },
      onDrop: reporting(async (transfer, folder, isRows) => {
        if (isRows) await move(this.space, this.#dragged.splice(0), { ...folder, space: this.space });
        else await this.upload(await dropped(transfer), folder);
      }),
    });
  }
}
