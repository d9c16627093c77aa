// Follows a space's change feed while the tab is in sight.
//
// A browser opens only six connections to a host, for all its tabs. So only the window that has the
// focus keeps a request waiting at the server. Any other that is in sight asks once a second.

import { apiUrl, get } from "../api.js";

const QUICK_POLL_MS = 1000;
// The least time between two rounds. It gathers a burst of changes into one reload.
const REST_MS = 700;
const RETRY_MS = [500, 1000, 1500];
// A reply that is this much overdue was lost, as when a laptop wakes on another network.
const OVERDUE_MS = 10_000;

export class Feed {
  #cursor = null;
  // Whether the last changes could not be shown.
  #isBehind = false;
  #interruption = new AbortController();

  // `on` has:
  //   changed(changes)   awaited. It gets null if changes may have been missed
  //   idle()             awaited every `seconds` and after a failure, for what the feed doesn't tell
  //   refused(error)     the feed then rests until the user comes back to the window
  constructor(space, seconds, on, signal) {
    Object.assign(this, { space, seconds, on, signal });
    const interrupt = () => this.#interruption.abort();
    for (const type of ["visibilitychange", "focus", "blur", "online"]) addEventListener(type, interrupt, { signal });
    signal.addEventListener("abort", interrupt);
    // A listing must wait for this, or a change between the two would be missed.
    this.started = this.#ask(0).then(({ cursor }) => (this.#cursor = cursor), () => {});
    this.started.then(() => this.#run());
  }

  async #run() {
    let [failures, idleAt] = [0, 0];
    while (!this.signal.aborted) {
      const { signal } = (this.#interruption = new AbortController());
      if (document.hidden) {
        await rest(Infinity, signal);
        continue;
      }
      try {
        if (performance.now() >= idleAt) {
          await this.on.idle();
          idleAt = performance.now() + 1000 * this.seconds;
        }
        const pause = await this.#round(Math.max(Math.ceil((idleAt - performance.now()) / 1000), 1), signal);
        failures = 0;
        await rest(pause, signal);
      } catch (error) {
        if (signal.aborted) continue;
        idleAt = 0;
        // Asking again would only fill the audit log with refusals.
        const isRefusal = [401, 403, 404].includes(error.status);
        if (isRefusal) this.on.refused(error);
        await rest(isRefusal ? Infinity : (RETRY_MS[failures++] ?? RETRY_MS.at(-1)), signal);
      }
    }
  }

  // Gives the milliseconds to rest. No change is given twice, since a move must be followed once.
  async #round(seconds, signal) {
    const holds = document.hasFocus();
    const page = await this.#ask(holds && !this.#isBehind ? seconds : 0, signal).catch((error) => {
      if (error.code !== "cursor_expired") throw error;
      this.#cursor = null;
      return this.#ask(0, signal);
    });
    const began = performance.now();
    const mayHaveMissed = !this.#cursor || this.#isBehind;
    [this.#cursor, this.#isBehind] = [page.cursor, true];
    if (page.items.length) await this.on.changed(page.items);
    if (mayHaveMissed) await this.on.changed(null);
    this.#isBehind = false;
    if (page.has_more) return 0;
    // A long list takes long to load again, and must not keep the server busy.
    return Math.max(holds ? REST_MS : QUICK_POLL_MS, performance.now() - began);
  }

  #ask(wait, signal = this.signal) {
    const url = apiUrl("changes", [], { space: this.space.id, cursor: this.#cursor, wait: wait || null });
    return get(url, AbortSignal.any([signal, AbortSignal.timeout(1000 * wait + OVERDUE_MS)]));
  }
}

const rest = (milliseconds, signal) =>
  new Promise((resolve) => {
    if (signal.aborted) resolve();
    if (Number.isFinite(milliseconds)) setTimeout(resolve, milliseconds);
    signal.addEventListener("abort", resolve);
  });

export const isWithin = (names, folder) => folder.every((name, depth) => name === names[depth]);

// Where the item at `names` is after these changes, and whether they touch it or what it holds.
export function trace(names, changes) {
  let isTouched = false;
  for (const change of changes) {
    const [path, from] = [change.path.split("/"), change.from?.split("/")];
    const touches = (place) => place && (isWithin(place, names) || isWithin(names, place));
    isTouched ||= Boolean(touches(path) || touches(from));
    if (from && isWithin(names, from)) names = [...path, ...names.slice(from.length)];
  }
  return { names, isTouched };
}
