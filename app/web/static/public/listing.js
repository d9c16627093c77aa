// The items of a folder under a link, fetched a page at a time.

import { get } from "../api.js";
import { linkUrl } from "./terms.js";

const PAGE = 200;

export class Listing {
  items = [];
  complete = false;
  id;
  // Is given each page's items.
  onPage = () => {};
  #cursor = null;
  #turn = Promise.resolve();

  constructor(names) {
    this.names = names;
  }

  loadUntil(enough) {
    const loading = this.#turn.then(async () => {
      while (!this.complete && !enough()) await this.#addPage();
    });
    this.#turn = loading.catch(() => {});
    return loading;
  }

  loadMore() {
    const cursor = this.#cursor;
    return this.loadUntil(() => this.#cursor !== cursor);
  }

  async #addPage() {
    const page = await get(linkUrl(["folders", ...this.names], { limit: PAGE, folders_first: true, cursor: this.#cursor }));
    const added = page.items.map((item) => ({ ...item, names: [...this.names, item.name] }));
    this.items.push(...added);
    [this.id, this.#cursor, this.complete] = [page.id, page.next_cursor, !page.next_cursor];
    this.onPage(added);
  }
}
