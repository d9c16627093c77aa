// What a link to a folder shows: a list or a grid, from which items are picked, viewed and fetched.

import { element, fill } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { kindOf } from "../kinds.js";
import { currentRoute, folderHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { reporting } from "../toasts.js";
import { button, checkbox, emptyState, iconButton } from "../widgets.js";
import { Fetching, downloadUrl } from "./fetching.js";
import { row, tile } from "./items.js";
import { Listing } from "./listing.js";
import { termsOf } from "./terms.js";

// nginx takes a request line of 8 KiB.
const LONGEST_URL = 8000;
const MOST_NAMES = 1000;
const COLUMNS = [["Selected", "unseen"], ["Name"], ["Size", null, "number wide"], ["Modified", null, "number wide"], ["Actions", "unseen"]];

let open = null;
history.scrollRestoration = "manual";
addEventListener("pagehide", () => open?.rememberPlace());

// Gives the page's content, and what to call once that is on show.
export async function showFolder(link, describe) {
  open?.rememberPlace();
  const { names } = currentRoute();
  const listing = new Listing(names);
  const missing = await listing.loadMore().catch((error) => {
    if (error.status !== 404) throw error;
    return emptyState("search", "There is no such folder", "It may have been moved or deleted.");
  });
  const place = recallPlace(listing.id);
  await listing.loadUntil(() => missing || listing.items.length >= (place.loaded ?? 0));
  const fetching = new Fetching(link, describe);
  const page = listing.items.length > 0 && new FolderPage(listing, fetching, place);
  const content = [
    names.length > 0 && trail(link, names),
    element(
      "div",
      { className: "heading" },
      element("h1", { className: "wrap" }, names.at(-1) ?? link.name),
      page && fetching.downloadLink(names, { className: "button primary" }, icon("download"), "Download as zip"),
    ),
    element("p", { className: "quiet terms" }, termsOf(link)),
    page ? page.part : element("div", { className: "card" }, missing ?? emptyState("folder", "This folder is empty")),
  ];
  const settle = () => {
    open = page || null;
    if (page) page.focusOn(place.focused, { preventScroll: true });
    scrollTo(0, place.top ?? 0);
  };
  return [content, settle];
}

function trail(link, names) {
  const step = (name, depth) => [element("a", { href: folderHref({}, names.slice(0, depth)) }, name), icon("right")];
  return element("nav", { className: "trail", "aria-label": "Folders above" }, [link.name, ...names.slice(0, -1)].map(step));
}

// A folder's place lasts as long as the tab, and holds ids but no names.
function recallPlace(folderId) {
  try {
    return JSON.parse(sessionStorage.getItem(`strongroom.place.${folderId}`)) ?? {};
  } catch {
    return {};
  }
}

const isMostlyPictures = (items) => 2 * items.filter((item) => ["image", "video"].includes(kindOf(item))).length > items.length;

class FolderPage {
  #chosen;
  #anchor = null;
  #isGrid;
  #parts = new Map();
  #holder;
  #body = element("div");
  #all = checkbox("Select all", { onclick: reporting(({ target }) => this.#chooseAll(target.checked)) });
  #tally = element("span", { className: "grow quiet", role: "status" });
  #save = button("Download", () => this.#saveChosen(), { className: "primary", icon: "download" });
  #switch = iconButton("grid", "", () => this.#draw(!this.#isGrid));
  #more = button("Show more", () => this.listing.loadMore(), { className: "more" });
  #nearEnd = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.#more.click(), { rootMargin: "800px" });

  constructor(listing, fetching, { isGrid = isMostlyPictures(listing.items), chosen = [] }) {
    Object.assign(this, { listing, fetching });
    this.#chosen = new Set(chosen);
    const bar = element("div", { className: "bar" }, this.#all, this.#tally, this.#save, this.#switch);
    this.part = element("div", { className: "card listing" }, bar, this.#body, this.#more);
    listing.onPage = (items) => this.#add(items);
    this.#draw(isGrid);
  }

  rememberPlace() {
    if (!this.part.isConnected) return;
    const [focused] = [...this.#parts].find(([, part]) => part.contains(document.activeElement)) ?? [];
    const place = { top: scrollY, loaded: this.listing.items.length, isGrid: this.#isGrid, chosen: [...this.#chosen], focused };
    try {
      sessionStorage.setItem(`strongroom.place.${this.listing.id}`, JSON.stringify(place));
    } catch {
      // Storage may be blocked, and the folder then opens at its top.
    }
  }

  focusOn(id, options) {
    this.#parts.get(id)?.querySelector(".name").focus(options);
  }

  async preview(item) {
    const last = await this.fetching.preview(item, this.listing);
    if (last && last !== item) this.focusOn(last.id);
  }

  choose(item, isChosen, isRange) {
    const { items } = this.listing;
    const ends = [items.indexOf(item), items.indexOf(isRange && this.#anchor ? this.#anchor : item)];
    for (const { id } of items.slice(Math.min(...ends), Math.max(...ends) + 1)) this.#chosen[isChosen ? "add" : "delete"](id);
    this.#anchor = item;
    this.#showChosen();
  }

  async #chooseAll(isChosen) {
    try {
      await this.listing.loadUntil(() => !isChosen);
      this.#chosen = new Set(isChosen ? this.listing.items.map(({ id }) => id) : []);
    } finally {
      this.#showChosen();
    }
  }

  get #chosenItems() {
    return this.listing.items.filter(({ id }) => this.#chosen.has(id));
  }

  get #hasChosenAll() {
    return this.listing.complete && this.#chosenItems.length === this.listing.items.length;
  }

  #showChosen() {
    const chosen = this.#chosenItems;
    for (const [id, part] of this.#parts) part.querySelector("input").checked = this.#chosen.has(id);
    Object.assign(this.#all.firstChild, { checked: this.#hasChosenAll, indeterminate: chosen.length > 0 && !this.#hasChosenAll });
    const size = formatSize(chosen.reduce((sum, item) => sum + item.size, 0));
    this.#tally.textContent = chosen.length ? `${count(chosen.length, "item")} · ${size}` : "";
    this.#save.hidden = !chosen.length;
  }

  #saveChosen() {
    const chosen = this.#chosenItems;
    if (chosen.length === 1) return this.fetching.save(downloadUrl(chosen[0].names));
    const name = this.#hasChosenAll ? [] : chosen.map((item) => item.name);
    const url = downloadUrl(this.listing.names, { name });
    if (url.href.length > LONGEST_URL || name.length > MOST_NAMES) {
      throw new Error("That is too many names for one zip. Select fewer, or download the whole folder.");
    }
    return this.fetching.save(url);
  }

  #draw(isGrid) {
    const [symbol, label] = isGrid ? ["list", "Show as a list"] : ["grid", "Show as a grid"];
    fill(Object.assign(this.#switch, { title: label }), icon(symbol));
    this.#switch.setAttribute("aria-label", label);
    this.#isGrid = isGrid;
    this.#holder = isGrid ? element("ul", { className: "tiles" }) : element("tbody");
    const title = ([text, inner, className]) => element("th", { className }, element("span", { className: inner }, text));
    fill(this.#body, isGrid ? this.#holder : element("table", {}, element("thead", {}, element("tr", {}, COLUMNS.map(title))), this.#holder));
    this.#add(this.listing.items);
  }

  #add(items) {
    for (const item of items) {
      this.#parts.set(item.id, (this.#isGrid ? tile : row)(this, item));
      this.#holder.append(this.#parts.get(item.id));
    }
    this.#showChosen();
    this.#more.hidden = this.listing.complete;
    // Observing anew reports the button again if a short page has left it in sight.
    this.#nearEnd.disconnect();
    this.#nearEnd.observe(this.#more);
  }
}
