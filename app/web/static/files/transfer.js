// Sends one file: a small one by PUT, and a large one by tus, so that it can resume.

import { apiUrl, sendBlob } from "../api.js";
import { recall, remember } from "../preferences.js";
import { TusUpload, checkReadable } from "../tus.js";

const LARGEST_PUT = 4 * 1024 * 1024;
const KEPT_MS = 7 * 24 * 3600 * 1000;

export const isClash = (error) => error.code === "already_exists" || error.code === "precondition_failed";

export class Transfer {
  #tus;
  #key;

  constructor(file, space, names, { cipher, device, overwrite }) {
    const options = { cipher, device, modified_at: new Date(file.lastModified).toISOString() };
    const metadata = { path: names.join("/"), overwrite: overwrite ? null : "false", ...options };
    this.file = file;
    this.url = apiUrl("files", names, { space: space.id, ...options });
    this.headers = overwrite ? {} : { "If-None-Match": "*" };
    this.#tus = new TusUpload(file, apiUrl("uploads", [], { space: space.id }), metadata);
    this.#key = fingerprint(JSON.stringify([space.id, file.size, metadata]));
  }

  async send(options) {
    if (this.file.size <= LARGEST_PUT && (await this.#put(options))) return;
    const [earlier] = unfinished()[this.#key] ?? [];
    if (earlier && !this.#tus.url) this.#tus.adopt(earlier);
    await this.#tus.send({ ...options, onCreated: (url) => note(this.#key, [url, Date.now()]) });
    note(this.#key, undefined);
  }

  async giveUp() {
    if (this.#tus.url) note(this.#key, undefined);
    await this.#tus.terminate();
  }

  // Gives false if a proxy found the body too large, which tus can get round.
  async #put({ signal, onProgress }) {
    try {
      onProgress(0);
      return await sendBlob("PUT", this.url, this.file, { headers: this.headers, signal, onProgress });
    } catch (error) {
      if (error.status === 413 && !error.code) return false;
      if (error.status === 0) await checkReadable(this.file);
      throw error;
    }
  }
}

// The uploads that a closed page left, so that choosing the same file again goes on with it.
const unfinished = () => recall("uploads", {});

function note(key, entry) {
  const recent = Object.entries(unfinished()).filter(([, [, time]]) => time > Date.now() - KEPT_MS);
  remember("uploads", { ...Object.fromEntries(recent), [key]: entry });
}

// 64-bit FNV-1a, to keep names off the browser's disk. Plain HTTP has no crypto.subtle.
function fingerprint(text) {
  const step = (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return new TextEncoder().encode(text).reduce(step, 0xcbf29ce484222325n).toString(16);
}
