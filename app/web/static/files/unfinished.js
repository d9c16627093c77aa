// The uploads that a closed page left. Only the server knows them, so the browser keeps no trace.

import { apiUrl, get } from "../api.js";
import { crc32 } from "../chosen-files.js";

// The tus uploads that this page's queue is at work on.
export const inQueue = new Set();

export const uploadUrl = ({ id }) => apiUrl("uploads", [id]).href;

export async function unfinishedUploads(signal) {
  const { items } = await get(apiUrl("uploads"), signal);
  const busy = new Set([...inQueue].map(({ url }) => url));
  return items.filter((upload) => !busy.has(uploadUrl(upload)));
}

// Whether what the server has of the upload, `offset` bytes or more, is the start of this file.
// Its size and time can't tell: an encrypted container keeps both when its content changes.
export async function isStartOf(file, url, offset, signal) {
  const { items } = await get(apiUrl("uploads", [], { checksums: true }), signal);
  const upload = items.find((each) => uploadUrl(each) === url);
  return upload?.offset >= offset && upload.crc32 === (await crc32(file.slice(0, upload.offset), signal));
}
