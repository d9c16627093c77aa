// What a file is, judged by its name alone. The server decides what it will show inline.

import { icon } from "./icons.js";

const ENDINGS = {
  image: "png jpg jpeg gif webp avif bmp ico",
  video: "mp4 m4v webm mov ogv mkv",
  audio: "mp3 m4a aac wav ogg oga opus flac",
  pdf: "pdf",
  archive: "zip tar gz tgz bz2 xz zst 7z rar iso",
  table: "csv tsv xls xlsx ods",
  text: "txt md rst log doc docx odt rtf tex srt vtt",
  code: "json xml yaml yml toml ini cfg conf html htm svg css js ts py rs go c h cpp cu v java rb php sh sql diff patch",
};
const KINDS = new Map(
  Object.entries(ENDINGS).flatMap(([kind, endings]) => endings.split(" ").map((one) => [one, kind])),
);

// Gives the stem and the ending, with its dot. A leading dot starts no ending.
export function splitName(name) {
  const [ending] = name.slice(1).match(/(\.tar)?\.[^.\s]{1,8}$/) ?? [""];
  return [name.slice(0, name.length - ending.length), ending];
}

export function kindOf({ name, type }) {
  if (type === "folder") return "folder";
  return KINDS.get(splitName(name)[1].split(".").pop().toLowerCase()) ?? "file";
}

export const iconOf = (item) => icon(kindOf(item), `kind ${kindOf(item)}-kind`);
