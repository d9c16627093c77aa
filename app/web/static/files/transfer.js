// Sends one file: a small one by PUT, and a large one by tus, so that it can resume.

import { apiUrl, call, sendBlob } from "../api.js";
import { contentOf, crc32 } from "../chosen-files.js";
import { TusUpload, waitToRetry } from "../tus.js";
import { itemAt } from "./items.js";
import { inQueue, isStartOf, unfinishedUploads, uploadUrl } from "./unfinished.js";

const LARGEST_PUT = 4 * 1024 * 1024;

// A "conflict" is a folder where a file is to go, or the reverse.
export const isClash = (error) => ["already_exists", "precondition_failed", "conflict"].includes(error.code);

export async function makeFolder(space, names, options) {
  for (let failures = 0; ; failures++) {
    try {
      return await call("PUT", apiUrl("folders", names, { space: space.id }), undefined, options);
    } catch (error) {
      await waitToRetry(error, failures, null, options);
    }
  }
}

export class Transfer {
  // The unfinished upload that this transfer resumes, as the API lists it.
  #earlier = null;
  #tus;
  #isSameUpload;
  #chosenCipher;
  // Whether a PUT has gone out whose reply never came.
  #mayHaveArrived;

  // Without `replacedId`, the id of the file that gets a new version, the name must be free.
  // A PUT may be sent twice, so it replaces only the version with `replacedEtag`.
  constructor(file, space, names, { cipher, device, isChosen, replacedId, replacedEtag, mayHaveArrived = false }) {
    this.#mayHaveArrived = mayHaveArrived;
    const options = { cipher, device, modified_at: new Date(file.lastModified).toISOString(), item_id: replacedId };
    const path = names.join("/").normalize();
    Object.assign(this, { file, space, names });
    this.url = apiUrl("files", names, { space: space.id, ...options });
    this.headers = replacedId ? { "If-Match": replacedEtag } : { "If-None-Match": "*" };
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
  async #put({ signal, onProgress, onRetry }) {
    for (let failures = 0; ; failures++) {
      const isRepeat = this.#mayHaveArrived;
      try {
        if (isRepeat && (await this.#hasArrived(signal))) return true;
        onProgress(0);
        const body = new Blob([await contentOf(this.file)]);
        this.#mayHaveArrived = true;
        return await sendBlob("PUT", this.url, body, { headers: this.headers, signal, onProgress }).catch(async (error) => {
          // The server may have finished the earlier PUT only just now.
          if (isRepeat && isClash(error) && (await this.#hasArrived(signal))) return true;
          throw error;
        });
      } catch (error) {
        if (error.status === 413 && !error.code) return false;
        await waitToRetry(error, failures, this.file, { signal, onRetry });
      }
    }
  }

  // Else the user would be asked about a clash with the very file that they sent.
  async #hasArrived(signal) {
    const { file } = this;
    const found = await itemAt(this.space, this.names);
    const isAlike = found?.size === file.size && Date.parse(found.modified_at) === file.lastModified;
    return isAlike && parseInt(found.crc32, 16) === (await crc32(file, signal));
  }
}
