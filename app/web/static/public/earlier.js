// The uploads that this browser began through the link, so that a later page can go on with them.
// The browser keeps each one's id, size and time. Its name is asked of the server.

import { request } from "../api.js";
import { recall, remember } from "../preferences.js";
import { terminate } from "../tus.js";
import { SECRET, linkUrl } from "./terms.js";

const PREFIX = `drop.${SECRET.slice(0, 8)}.`;
const idOf = (url) => String(url).split("/").pop();

export function keep(url, { size, lastModified }, isSent) {
  remember(PREFIX + idOf(url), { size, lastModified, isSent });
}

export const forget = (url) => url && remember(PREFIX + idOf(url), null);

function kept() {
  try {
    const ids = Object.keys(localStorage).filter((key) => key.includes(PREFIX)).map((key) => key.split(".").pop());
    return ids.map((id) => ({ url: linkUrl(["uploads", id]).href, ...recall(PREFIX + id) }));
  } catch {
    return [];
  }
}

// Once a delivery is whole, the same file may be sent again on purpose.
export function forgetSent() {
  const all = kept();
  if (all.every(({ isSent }) => isSent)) for (const { url } of all) forget(url);
}

// Adds `path`, `sender` and `offset`, unless the server no longer has the upload.
async function ask(upload) {
  try {
    const { headers } = await request("HEAD", upload.url, { headers: { "Tus-Resumable": "1.0.0" } });
    const text = (encoded) => new TextDecoder().decode(Uint8Array.from(atob(encoded), (each) => each.charCodeAt()));
    const pairs = headers.get("Upload-Metadata").split(",").map((pair) => pair.split(" "));
    const { path, sender } = Object.fromEntries(pairs.map(([key, value]) => [key, text(value)]));
    Object.assign(upload, { path, sender, offset: Number(headers.get("Upload-Offset")) });
  } catch (error) {
    if (error.status !== 404) throw error;
    forget(upload.url);
    upload.path = null;
  }
}

export class EarlierUploads {
  #uploads = kept();

  // Gives those that were cut off.
  async interrupted() {
    const begun = this.#uploads.filter(({ isSent }) => !isSent);
    await Promise.allSettled(begun.map(ask));
    for (const each of begun.filter(({ offset, size }) => offset === size)) keep(each.url, each, (each.isSent = true));
    return begun.filter(({ path, isSent }) => path && !isSent);
  }

  // Gives the upload of this very file, finished or not, and gives it only once.
  async take(file, { path, sender }) {
    for (const each of this.#uploads.filter(({ size, lastModified }) => size === file.size && lastModified === file.lastModified)) {
      if (each.path === undefined) await ask(each);
      if (each.path === path && (each.sender ?? "") === sender && this.#remove(each)) return each;
    }
    return null;
  }

  async discard(upload) {
    await terminate(upload.url).catch((error) => {
      if (error.status !== 404) throw error;
    });
    this.#remove(upload);
    forget(upload.url);
  }

  #remove(upload) {
    return this.#uploads.includes(upload) && this.#uploads.splice(this.#uploads.indexOf(upload), 1);
  }
}
