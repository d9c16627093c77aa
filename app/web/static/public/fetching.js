// Downloading and viewing what a link leads to. Each item has `names`, its path under the link.

import { checkAvailable } from "../api.js";
import { element } from "../dom.js";
import { hasThumbnail, kindOf } from "../kinds.js";
import { reporting } from "../toasts.js";
import { view } from "../viewer.js";
import { linkUrl, refreshTerms } from "./terms.js";

const TEXT = /\.(txt|md|rst|log|csv|tsv|srt|vtt|tex)$/i;
const GONE = "That is no longer here. It may have been moved, renamed or deleted.";
const CHANGED = "That was added or changed after your download, and the link allows no more downloads.";

export const downloadUrl = (names, query) => linkUrl(["download", ...names], query);
export const thumbnailUrl = (item, size) => linkUrl(["thumbnail", ...item.names], { size });

export class Fetching {
  #viewing = new AbortController();

  // `describe()` gives the link, or shows why it can't be used and gives nothing.
  constructor(link, describe) {
    Object.assign(this, { link, describe });
  }

  // A browser says little of a refused download, so the server is asked first, which costs nothing.
  async save(href) {
    if (!(await this.describe())) return this.#viewing.abort();
    await checkAvailable(href).catch((error) => {
      throw new Error({ not_found: GONE, link_used_up: CHANGED }[error.code] ?? error.message);
    });
    element("a", { href, download: "" }).click();
    // A page is not told when its download begins.
    setTimeout(refreshTerms, 2000);
  }

  downloadLink(names, properties, ...label) {
    const href = downloadUrl(names);
    const onclick = reporting((event) => (event.preventDefault(), this.save(href)));
    return element("a", { href, onclick, rel: "nofollow", ...properties }, label);
  }

  // Showing the file itself would spend one of the downloads that are left. A thumbnail is free.
  get #mayShowFiles() {
    return !this.link.downloads_left;
  }

  mayPreview(item) {
    if (hasThumbnail(item)) return true;
    return this.#mayShowFiles && item.size > 0 && (["image", "audio", "code"].includes(kindOf(item)) || TEXT.test(item.name));
  }

  // Gives the item that was on show at the end.
  async preview(first, source) {
    const link = await this.describe();
    if (!link) return;
    this.link = link;
    return view(first, {
      source,
      signal: (this.#viewing = new AbortController()).signal,
      note: this.#mayShowFiles ? undefined : "Preview only",
      fileUrl: (item) => (this.#mayShowFiles ? downloadUrl(item.names, { inline: true }) : null),
      thumbnailUrl,
      download: (item) => this.save(downloadUrl(item.names)),
    });
  }
}
