// All of the caller's links, in every space.

import { apiUrl, get } from "../api.js";
import { element, fill } from "../dom.js";
import { revokeLink } from "../files/sharing.js";
import { count, formatDate, formatPlace, formatTime, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { mayWrite } from "../rights.js";
import { folderHref, itemHref } from "../router.js";
import { formatShare } from "../sizes.js";
import { badge, copyText, emptyState, heading, iconButton } from "../widgets.js";
import { record, records, reloadable } from "./parts.js";

export function render(container, context) {
  const [list, reload] = reloadable(async () => {
    const [{ items }] = await Promise.all([get(apiUrl("shares"), context.signal), context.refresh()]);
    if (!items.length) {
      return emptyState("link", "No links yet", "Share a file or a folder, and its link will be listed here.");
    }
    const spaceOf = (link) => context.spaces.find(({ id }) => id === link.space);
    return records(items.filter(spaceOf).map((link) => line(link, spaceOf(link), reload)));
  }, "card");
  fill(container, heading("Links"), list);
}

const hasExpired = (link) => link.expires_at !== null && new Date(link.expires_at) <= new Date();

// Gives the state's name and tone. Permanent states are tested before those that can be undone.
function stateOf(link, space) {
  if (hasExpired(link)) return ["Expired", "bad"];
  if (link.max_downloads !== null && link.downloads >= link.max_downloads) return ["Used up", "bad"];
  if (link.max_bytes !== null && link.received_bytes >= link.max_bytes) return ["Full", "bad"];
  if (link.path === null) return ["Stopped: in the trash", "caution"];
  if (!mayWrite(space)) return ["Stopped: you can only read here", "caution"];
  return ["Active", "good"];
}

function tally({ kind, downloads, max_downloads, received_files, received_bytes, max_bytes }) {
  if (kind === "drop") {
    return `${count(received_files, "file")} received, ${formatShare(received_bytes, max_bytes)}`;
  }
  return max_downloads === null ? count(downloads, "download") : `${downloads} of ${count(max_downloads, "download")}`;
}

function line(link, space, reload) {
  const { path, type } = link;
  const names = path ? path.split("/") : [];
  const name = path === null ? `A deleted ${type}` : (names.at(-1) ?? spaceName(space));
  const href = type === "folder" ? folderHref(space, names) : path && itemHref(space, path);
  const revoke = async () => (await revokeLink(link, `The link to “${name}”`)) && reload();
  return record({
    lead: link.kind === "drop" ? icon("inbox", "kind") : iconOf({ name, type }),
    title: path === null ? name : element("a", { href }, name),
    badges: [
      badge(...stateOf(link, space)),
      link.kind === "drop" && badge("Drop link", "accent"),
      link.has_password && badge("Password"),
    ],
    details: [
      formatPlace(space, names.slice(0, -1)),
      tally(link),
      `made ${formatDate(link.created_at)}`,
      link.expires_at && `${hasExpired(link) ? "expired" : "until"} ${formatTime(link.expires_at)}`,
    ],
    actions: [
      link.url && iconButton("copy", `Copy the link to ${name}`, () => copyText(link.url, "The link is copied.")),
      iconButton("trash", `Revoke the link to ${name}`, revoke),
    ],
  });
}
