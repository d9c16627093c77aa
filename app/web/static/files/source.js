// The items of a folder or of a search, fetched a page at a time as they are needed.

import { apiUrl, get } from "../api.js";

const FIRST_PAGE = 200;
const LATER_PAGES = 1000;
// How far a reload looks for an item that new ones have pushed down. It may be gone.
const MOST_PUSHED = 3000;

// Each item is as the API gives it, with `names`, its path as a list.
export class Source {
  items = [];
  complete = false;
  // The id and ETag of the folder that `items` are from. A search has neither.
  folderId;
  folderEtag;
  #cursor = null;
  #turn;
  #nextReload = null;
  #stop = new AbortController();

  // Nothing is fetched before `ready` has resolved.
  constructor({ space, names, query, sort, order }, onChange, ready = Promise.resolve()) {
    this.#turn = ready;
    Object.assign(this, { space, names, query, sort, order, onChange });
  }

  close() {
    this.#stop.abort();
  }

  // Fetches pages until `enough(items)` or the end.
  loadUntil(enough) {
    return this.#inTurn(async () => {
      while (!this.complete && !enough(this.items)) {
        [this.#cursor, this.folderId] = await this.#addPage(this.items, this.#cursor, this.folderId);
        this.complete = !this.#cursor;
        this.onChange();
      }
    });
  }

  loadAll() {
    return this.loadUntil(() => false);
  }

  // Fetches the items again, as far as the one that `reach()` gives as {index, id}. The old ones stay
  // on show until all have come, and one that has not changed stays the same object. They also
  // stay until what `hold()` gives has resolved.
  reload(reach, hold) {
    return (this.#nextReload ??= this.#inTurn(async () => {
      this.#nextReload = null;
      const items = [];
      const isEnough = ({ index, id }) =>
        items.length > index && (!id || items.length > index + MOST_PUSHED || items.some((item) => item.id === id));
      let [cursor, folderId] = [null];
      do [cursor, folderId] = await this.#addPage(items, cursor, folderId);
      while (cursor && !isEnough(reach()));
      await hold();
      this.#stop.signal.throwIfAborted();
      const old = new Map(this.items.map((item) => [item.id, item]));
      this.items = items.map((item) => (JSON.stringify(old.get(item.id)) === JSON.stringify(item) ? old.get(item.id) : item));
      [this.#cursor, this.complete, this.folderId] = [cursor, !cursor, folderId];
      this.onChange();
    }));
  }

  #inTurn(work) {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => {});
    return result;
  }

  async #addPage(items, cursor, folderId) {
    const { space, names, query, sort, order } = this;
    const paging = { space: space.id, cursor, limit: cursor ? LATER_PAGES : FIRST_PAGE };
    const url = query
      ? apiUrl("search", [], { q: query, path: names.join("/"), ...paging })
      : apiUrl("folders", names, { sort, order, folders_first: true, ...paging });
    const page = await get(url, this.#stop.signal);
    this.#stop.signal.throwIfAborted();
    if (cursor && page.id !== folderId) throw new Error("Another folder has taken this one's name.");
    if (!cursor) this.folderEtag = page.etag;
    for (const item of page.items) {
      items.push({ ...item, names: item.path?.split("/") ?? [...names, item.name] });
    }
    return [page.next_cursor, page.id];
  }
}
