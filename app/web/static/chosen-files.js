// Reads the files that the user has chosen. They may change on the disk at any time.

// Other browsers refuse to read a file that has changed since it was chosen. Firefox gives the new
// bytes, under the old length and time.
const READS_CHANGED_FILES = navigator.userAgent.includes("Firefox/");

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});
const NOTHING = { length: 0, crc: 0 };

export async function contentOf(file) {
  const content = await file.arrayBuffer().catch(refuseChanged);
  return content.byteLength === file.size ? content : refuseChanged();
}

// To a request, a file that changed since it was chosen looks just like a lost connection.
export async function checkReadable(file) {
  await file.slice(0, 1).arrayBuffer().catch(refuseChanged);
}

export const crc32 = async (blob, signal) => (await summed(NOTHING, blob, signal)).crc;

// The pieces of one upload. The last is refused unless they all add up to the file as it then is.
export class Pieces {
  #file;
  // The sum of the bytes that the server has, and a copy of those after them that were given out.
  // These are never read twice, since a request that seemed lost may still deliver them.
  #stored = NOTHING;
  #given = new Blob();

  constructor(file) {
    this.#file = file;
  }

  // `offset` is what the server has.
  async at(offset, size, signal) {
    if (!READS_CHANGED_FILES) return this.#file.slice(offset, offset + size);
    await this.skipTo(offset, signal);
    if (this.#given.size < size) {
      this.#given = new Blob([this.#given, await contentOf(this.#file.slice(offset + this.#given.size, offset + size))]);
    }
    if (offset + size >= this.#file.size) {
      const sent = await summed(this.#stored, this.#given, signal);
      const present = await summed(NOTHING, this.#file, signal);
      if (sent.length !== present.length || sent.crc !== present.crc) refuseChanged();
    }
    return this.#given.slice(0, size);
  }

  // Bytes that were in no piece, such as those that an earlier page sent, are taken from the file.
  async skipTo(offset, signal) {
    if (!READS_CHANGED_FILES) return;
    if (offset < this.#stored.length) [this.#stored, this.#given] = [NOTHING, new Blob()];
    const gained = offset - this.#stored.length;
    let sum = await summed(this.#stored, this.#given.slice(0, gained), signal);
    if (sum.length < offset) sum = await summed(sum, this.#file.slice(sum.length, offset), signal);
    [this.#stored, this.#given] = [sum, gained < this.#given.size ? this.#given.slice(gained) : new Blob()];
  }
}

// The length and the CRC-32 of some bytes, with the blob's after them. It reads the blob to its end.
async function summed({ length, crc }, blob, signal) {
  const reader = blob.stream().getReader();
  for (let bytes; (bytes = (await reader.read().catch(refuseChanged)).value); length += bytes.length) {
    signal?.throwIfAborted();
    crc = extended(crc, bytes);
  }
  return { length, crc };
}

function extended(crc, bytes) {
  let state = ~crc;
  for (let i = 0; i < bytes.length; i++) state = CRC_TABLE[(state ^ bytes[i]) & 255] ^ (state >>> 8);
  return ~state >>> 0;
}

function refuseChanged() {
  throw new Error("The file can't be read. It may have been changed or moved: choose it again.");
}
