// What the file manager's previews and a link's have in common.

import { request } from "./api.js";

// The first `most` bytes as text, or null if they are not text. The server names their encoding by
// the file's start, which may be plain ASCII in a file that is not UTF-8.
export async function textOf(url, most) {
  const reply = await request("GET", url, { headers: { Range: `bytes=0-${most - 1}` } });
  const bytes = new Uint8Array(await reply.arrayBuffer());
  const charset = reply.headers.get("X-Text-Charset");
  if (charset && charset !== "utf-8") return new TextDecoder(charset).decode(bytes);
  if (bytes.includes(0)) return null;
  try {
    // As a stream, so that a character cut by the range's end is no error.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: bytes.length === most });
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

// A player that is merely taken off the page goes on downloading.
export function stopPlayers(stage) {
  for (const player of stage.querySelectorAll("video, audio")) {
    player.removeAttribute("src");
    player.load();
  }
}
