// A small tus 1.0 client.
//
//   const upload = new TusUpload(file, apiUrl("uploads"), { path: "films/film.mkv" });
//   await upload.send({ signal, onProgress: (bytes) => ... });
//
// Aborting the signal pauses. After that, or after an error, send() goes on from what the server
// has. terminate() gives the upload up.

import { ApiError, request, sendBlob } from "./api.js";
import { Pieces, checkReadable } from "./chosen-files.js";

const TUS = { "Tus-Resumable": "1.0.0" };
const MIB = 1024 * 1024;
// Well under the 100 MB that proxies commonly allow a body.
const LARGEST_PIECE = 64 * MIB;
const SMALLEST_PIECE = MIB / 2;
const SECONDS_BETWEEN_TRIES = [0.5, 1, 2, 3, 5, 5, 5, 10, 10, 20, 30];

export class TusUpload {
  url = null;
  #piece = LARGEST_PIECE;
  #pieces;

  constructor(file, endpoint, metadata) {
    Object.assign(this, { file, endpoint, metadata });
    this.#pieces = new Pieces(file);
  }

  // onRetry is told of each transient failure. findEarlier(signal) may give {url, fits(offset)} for an
  // upload that an earlier page began: it goes on if it fits, and is given up if not.
  async send({ signal, onProgress, onRetry, findEarlier } = {}) {
    let failures = 0;
    let furthest = 0;
    for (;;) {
      try {
        let offset = this.url ? await offsetOf(this.url, signal) : await this.#adopt(await findEarlier?.(signal), signal);
        if (offset === null) {
          await this.#create();
          offset = 0;
        }
        for (;;) {
          if (offset > furthest) [furthest, failures] = [offset, 0];
          onProgress?.(offset);
          if (offset >= this.file.size) return;
          offset = await this.#sendPiece(offset, signal, onProgress);
        }
      } catch (error) {
        signal?.throwIfAborted();
        if (this.#shrinks(error)) continue;
        await waitToRetry(error, failures++, this.file, { signal, onRetry });
      }
    }
  }

  async terminate() {
    const url = this.url;
    this.url = null;
    // If the request fails, the upload stays among the unfinished ones until it expires.
    if (url) await terminate(url).catch(() => {});
  }

  // Gives the offset to go on from, or null.
  async #adopt(earlier, signal) {
    const offset = earlier ? await offsetOf(earlier.url, signal) : null;
    if (offset === null) return null;
    await this.#pieces.skipTo(offset, signal); // First, so that a change after the comparison shows.
    if (await earlier.fits(offset)) {
      this.url = earlier.url;
      return offset;
    }
    await terminate(earlier.url);
    return null;
  }

  // Takes no signal: an upload that was made but whose URL was lost would hold quota.
  async #create() {
    const pairs = Object.entries(this.metadata).filter(([, value]) => value);
    const headers = {
      ...TUS,
      "Upload-Length": this.file.size,
      "Upload-Metadata": pairs.map(([key, value]) => `${key} ${base64(value)}`).join(","),
    };
    const reply = await request("POST", this.endpoint, { headers });
    this.url = new URL(reply.headers.get("Location"), this.endpoint).href;
  }

  async #sendPiece(offset, signal, onProgress) {
    const reply = await sendBlob("PATCH", this.url, await this.#pieces.at(offset, this.#piece, signal), {
      headers: { ...TUS, "Upload-Offset": offset, "Content-Type": "application/offset+octet-stream" },
      signal,
      onProgress: (bytes) => onProgress?.(offset + bytes),
    });
    return offsetIn(reply.getResponseHeader("Upload-Offset"));
  }

  // A 413 that is no problem document comes from a proxy with a lower limit.
  #shrinks(error) {
    if (error.status !== 413 || error.code || this.#piece <= SMALLEST_PIECE) return false;
    this.#piece = Math.max(Math.ceil(Math.min(this.#piece, this.file.size) / 4), SMALLEST_PIECE);
    return true;
  }
}

export const terminate = (url) => request("DELETE", url, { headers: TUS });

// Gives null if the server has no such upload.
async function offsetOf(url, signal) {
  try {
    const reply = await request("HEAD", url, { headers: TUS, signal });
    return offsetIn(reply.headers.get("Upload-Offset"));
  } catch (error) {
    if (error.status !== 404 && error.status !== 410) throw error;
    return null;
  }
}

// Throws the error unless it may pass. `failures` counts those before it, and `file` may be absent.
export async function waitToRetry(error, failures, file, { signal, onRetry }) {
  if (!isTransient(error) || failures === SECONDS_BETWEEN_TRIES.length) throw error;
  if (file) await checkReadable(file);
  onRetry?.(error);
  await sleep(SECONDS_BETWEEN_TRIES[failures], signal);
}

const isTransient = (error) =>
  error instanceof ApiError &&
  ([0, 408, 429, 502, 503, 504].includes(error.status) || error.code === "offset_mismatch");

function offsetIn(header) {
  if (!/^\d+$/.test(header)) throw new Error("The server's reply has no Upload-Offset.");
  return Number(header);
}

const base64 = (text) => btoa(String.fromCharCode(...new TextEncoder().encode(text)));

function sleep(seconds, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    setTimeout(resolve, 1000 * seconds);
    signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
  });
}
