// Sends one file: a small one by PUT, and a large one by tus, so that it can resume.

import { apiUrl, sendBlob } from "../api.js";
import { TusUpload, checkReadable } from "../tus.js";
import { inQueue, isStartOf, unfinishedUploads, uploadUrl } from "./unfinished.js";

const LARGEST_PUT = 4 * 1024 * 1024;

export const isClash = (error) => error.code === "already_exists" || error.code === "precondition_failed";

export class Transfer {
  // The unfinished upload that this transfer resumes, as the API lists it.
  #earlier = null;
  #tus;
  #isSameUpload;
  #chosenCipher;

  // Without `replacedId`, the id of the file that gets a new version, the name must be free.
  constructor(file, space, names, { cipher, device, isChosen, replacedId }) {
    const options = { cipher, device, modified_at: new Date(file.lastModified).toISOString(), item_id: replacedId };
    const path = names.join("/").normalize();
    this.file = file;
    this.url = apiUrl("files", names, { space: space.id, ...options });
    this.headers = replacedId ? {} : { "If-None-Match": "*" };
    this.#tus = new TusUpload(file, apiUrl("uploads", [], { space: space.id }), {
      path,
      overwrite: replacedId ? null : "false",
      ...options,
    });
    this.#chosenCipher = isChosen && cipher;
    this.#isSameUpload = (upload) =>
      upload.is_resumable &&
      upload.space === space.id &&
      upload.path === path &&
      upload.size === file.size &&
      upload.offset < file.size &&
      Date.parse(upload.modified_at) === file.lastModified &&
      upload.overwrite === Boolean(replacedId) &&
      upload.item_id === (replacedId ?? null);
  }

  // The cipher of the earlier upload, if this transfer resumes one.
  get resumedAs() {
    return this.#earlier && this.#tus.url === uploadUrl(this.#earlier) ? this.#earlier.cipher : null;
  }

  async send(options) {
    if (this.file.size <= LARGEST_PUT && (await this.#put(options))) return;
    inQueue.add(this.#tus);
    await this.#tus.send({ ...options, findEarlier: (signal) => this.#findEarlier(signal) });
    inQueue.delete(this.#tus);
  }

  async giveUp() {
    await this.#tus.terminate();
    inQueue.delete(this.#tus);
  }

  // A resumed upload keeps the cipher that it began with, unless the user has chosen another on this page.
  async #findEarlier(signal) {
    const earlier = (this.#earlier = (await unfinishedUploads(signal)).find(this.#isSameUpload));
    if (!earlier) return null;
    const url = uploadUrl(earlier);
    const keepsCipher = !this.#chosenCipher || this.#chosenCipher === earlier.cipher;
    return { url, fits: async (offset) => keepsCipher && (await isStartOf(this.file, url, offset, signal)) };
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
