// Which items are selected, and which has the keyboard's focus. Items are known by id, so all of this
// outlives a reload of the list.

export class Selection {
  items = [];
  ids = new Set();
  active = -1;
  #anchor = 0;

  constructor(onChange) {
    this.onChange = onChange;
  }

  get chosen() {
    return this.ids.size ? this.items.filter(({ id }) => this.ids.has(id)) : [];
  }

  follow(items) {
    if (items === this.items) return;
    const moved = (index) => {
      const id = this.items[index]?.id;
      const found = items.findIndex((item) => item.id === id);
      return found >= 0 ? found : Math.min(index, items.length - 1);
    };
    [this.active, this.#anchor] = [moved(this.active), Math.max(moved(this.#anchor), 0)];
    this.items = items;
    this.#set(this.chosen);
  }

  only(index) {
    this.active = this.#anchor = index;
    this.#set([this.items[index]]);
  }

  toggle(index) {
    const { id } = this.items[index];
    if (!this.ids.delete(id)) this.ids.add(id);
    this.moveTo(index);
  }

  moveTo(index) {
    this.active = this.#anchor = index;
    this.onChange();
  }

  extendTo(index, { keep = false } = {}) {
    const range = this.items.slice(Math.min(this.#anchor, index), Math.max(this.#anchor, index) + 1);
    this.active = index;
    this.#set(keep ? this.chosen.concat(range) : range);
  }

  all() {
    this.#set(this.items);
  }

  clear() {
    this.#set([]);
  }

  #set(items) {
    this.ids = new Set(items.map(({ id }) => id));
    this.onChange();
  }
}
