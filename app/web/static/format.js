// Speeds, times, counts and places as people read them.

import { formatShare, formatSize } from "./sizes.js";

const TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const SECONDS = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium" });

export const formatSpeed = (bytesPerSecond) => `${formatSize(bytesPerSecond)}/s`;
export const formatTime = (iso) => TIME.format(new Date(iso));
export const formatDate = (iso) => DATE.format(new Date(iso));

// The times to the minute, or as much finer as it takes to tell them apart.
export function formatTimesApart(isos) {
  const toSecond = (iso) => SECONDS.format(new Date(iso));
  const toMillisecond = (iso) => {
    const time = new Date(iso);
    const fraction = `.${String(time.getMilliseconds()).padStart(3, "0")}`;
    return SECONDS.formatToParts(time).map(({ type, value }) => (type === "second" ? value + fraction : value)).join("");
  };
  const choices = [formatTime, toSecond, toMillisecond].map((format) => {
    const texts = isos.map(format);
    return { texts, alike: Map.groupBy(texts, (text) => text) };
  });
  return isos.map((_, i) => (choices.find(({ texts, alike }) => alike.get(texts[i]).length === 1) ?? choices.at(-1)).texts[i]);
}

export function formatDuration(seconds) {
  if (seconds < 59) return `${Math.max(Math.ceil(seconds), 1)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString()} ${number === 1 ? one : many}`;

export const describe = (items) => (items.length === 1 ? `“${items[0].name}”` : count(items.length, "item"));

export const usedOf = ({ used, quota }) =>
  quota === null ? `${formatSize(used)} used` : `${formatShare(used, quota)} used`;

export const spaceName = (space) => space.name ?? "My files";

// For a choice among spaces, since two colleagues may share folders of the same name.
export const spaceLabel = (space) => (space.kind === "shared" ? `${space.name} (from ${space.owner})` : spaceName(space));

export const formatPlace = (space, names) => [spaceName(space), ...names].join(" / ");

// Such as "3 files" for a folder, counting those in its subfolders. False for a file.
export const fileCount = (item) => item.type === "folder" && count(item.files, "file");

// For a session, a token or an S3 key.
export const lastUse = ({ last_used_at }) => (last_used_at ? `last used ${formatTime(last_used_at)}` : "never used");
