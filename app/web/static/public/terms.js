// The URLs and the limits of the link that this page shows.

import { apiUrl, get } from "../api.js";
import { count, formatTime } from "../format.js";
import { formatSize } from "../sizes.js";

// An older secret may end in a "-" or "_", which its address encodes.
export const SECRET = location.pathname.split("/").pop().replace(/%(2D|5F)$/i, decodeURIComponent);

export const linkUrl = (names = [], query = {}) => apiUrl("links", [SECRET, ...names], query);

// The link's limits, in a sentence or two.
export function termsOf({ type, expires_at, downloads_left: left, bytes_left }) {
  const visit = type === "folder" ? " All that you fetch in one visit counts as one." : "";
  return [
    bytes_left !== null && (bytes_left ? `This link takes ${formatSize(bytes_left)} more.` : "This link is full."),
    // The server shows a used-up link only to the browser that spent a download on it.
    left === 0 && "No downloads are left for others. This browser can go on for about an hour.",
    left > 0 && `${count(left, "download")} left.${visit}`,
    expires_at && `It works until ${formatTime(expires_at)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

// If the request fails, the old text stays: the next download or upload will say what is wrong.
export async function refreshTerms() {
  const link = await get(linkUrl()).catch(() => null);
  const shown = document.querySelector(".terms");
  if (link && shown) shown.textContent = termsOf(link);
}
