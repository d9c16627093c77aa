// For administrators: whether the backups, the scrubs, the master key and the disks are in order.

import { apiUrl, get } from "../api.js";
import { element } from "../dom.js";
import { icon } from "../icons.js";
import { badge } from "../widgets.js";
import { card, note, record, records } from "./parts.js";

const ICONS = { backup: "restore", scrub: "shield", key: "key", stored: "folder" };
const BADGES = { warning: ["Needs attention", "caution"], bad: ["Act now", "bad"] };

// It is awaited, since a card that grew later would move the buttons below it under the pointer.
export async function statusCard({ signal }) {
  const content = await get(apiUrl("status"), signal).then(
    ({ items }) => records(items.map(line)),
    (error) => note(error.message),
  );
  return card({ title: "Server status" }, content);
}

const line = ({ name, title, level, summary, advice }) =>
  record({
    lead: icon(ICONS[name] ?? "archive"),
    title,
    badges: level in BADGES && badge(...BADGES[level]),
    details: [[summary, " ", withCommands(advice)]],
  });

// The server writes a command between backticks.
const withCommands = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));
