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
  // The sum of the bytes before the latest piece, and a copy of that piece.
  #before = NOTHING;
  #latest = new Blob();

  constructor(file) {
    this.#file = file;
  }

  // `offset` is what the server has, which may end within the latest piece.
  async at(offset, size, signal) {
    const slice = this.#file.slice(offset, offset + size);
    if (!READS_CHANGED_FILES) return slice;
    await this.skipTo(offset, signal);
    this.#latest = new Blob([await contentOf(slice)]);
    if (offset + size >= this.#file.size) {
      const sent = await summed(this.#before, this.#latest, signal);
      const present = await summed(NOTHING, this.#file, signal);
      if (sent.length !== present.length || sent.crc !== present.crc) refuseChanged();
    }
    return this.#latest;
  }

  // Bytes that were in no piece, such as those that an earlier page sent, are taken from the file.
  async skipTo(offset, signal) {
    if (!READS_CHANGED_FILES) return;
    let sum = offset < this.#before.length ? NOTHING : await summed(this.#before, this.#latest.slice(0, offset - this.#before.length), signal);
    if (sum.length < offset) sum = await summed(sum, this.#file.slice(sum.length, offset), signal);
    [this.#before, this.#latest] = [sum, new Blob()];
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
