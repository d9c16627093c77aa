// All of the caller's links, in every space.

import { apiUrl, call, get } from "../api.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { revokeLink } from "../files/sharing.js";
import { count, formatDate, formatPlace, formatTime, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { changeLink } from "../link_terms.js";
import { mayWrite } from "../rights.js";
import { folderHref, itemHref } from "../router.js";
import { formatShare, formatSize } from "../sizes.js";
import { badge, button, copyText, emptyState, heading, iconButton } from "../widgets.js";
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
  const names = (path ?? link.trashed_path ?? "").split("/").filter(Boolean);
  const name = names.at(-1) ?? (path === null ? `A deleted ${type}` : spaceName(space));
  const href = type === "folder" ? folderHref(space, names) : path && itemHref(space, path);
  const revoke = async () => (await revokeLink(link, `The link to “${name}”`)) && reload();
  const change = async () => (await changeLink(link)) && reload();
  const cancel = async () => (await cancelUploads(link)) && reload();
  const unfinished = count(link.unfinished_uploads, "unfinished upload");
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
      link.unfinished_uploads > 0 && [
        `${unfinished} of ${formatSize(link.unfinished_bytes)} `,
        button("Cancel", cancel, { className: "plain danger", "aria-label": `Cancel the unfinished uploads to ${name}` }),
      ],
    ],
    actions: [
      link.url && iconButton("copy", `Copy the link to ${name}`, () => copyText(link.url, "The link is copied.")),
      mayWrite(space) && iconButton("edit", `Change the link to ${name}`, change),
      iconButton("trash", `Revoke the link to ${name}`, revoke),
    ],
  });
}

const cancelUploads = ({ id, unfinished_uploads, unfinished_bytes }) =>
  confirm({
    title: `Cancel ${count(unfinished_uploads, "unfinished upload")}?`,
    text: `The link gets ${formatSize(unfinished_bytes)} of its room back. A sender who is still at it has to begin that file again. Files that have arrived stay.`,
    action: "Cancel uploads",
    cancel: "Keep them",
    danger: true,
    submit: () => call("DELETE", apiUrl("shares", [id, "uploads"])),
  });
