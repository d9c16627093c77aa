// What a file is, judged by its name alone. The server decides what it will show inline.

import { icon } from "./icons.js";

const FOR_BROWSERS = "png jpg jpeg jpe jfif gif webp avif bmp ico";
const RAW = "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw";
const ENDINGS = {
  image: `${FOR_BROWSERS} tif tiff heic heif hif ${RAW}`,
  video: "mp4 m4v webm mov ogv mkv 3gp avi m2ts mpeg mpg mts wmv",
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

const endingOf = (name) => splitName(name)[1].split(".").pop().toLowerCase();

export function kindOf({ name, type }) {
  if (type === "folder") return "folder";
  return KINDS.get(endingOf(name)) ?? "file";
}

export const iconOf = (item) => icon(kindOf(item), `kind ${kindOf(item)}-kind`);

// Whether a browser can show this image by itself.
export const isForBrowsers = ({ name }) => FOR_BROWSERS.split(" ").includes(endingOf(name));

// Whether a thumbnail is worth asking for. The server may still have none.
export const hasThumbnail = (item) =>
  item.size > 0 && ["image", "video", "pdf"].includes(kindOf(item)) && !["bmp", "ico"].includes(endingOf(item.name));
