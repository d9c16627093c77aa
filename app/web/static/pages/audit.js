// The audit log. The filter is in the URL's fragment, so a search can be kept or passed on.

import { apiUrl, get } from "../api.js";
import { tell } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { icon } from "../icons.js";
import { pageHref } from "../router.js";
import { badge, button, emptyState, facts, field, heading, iconButton, select } from "../widgets.js";
import { record, records, reloadable } from "./parts.js";

const TERMS = ["since", "until", "account", "action", "outcome", "path", "item_id"];
const TIME = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });
const OUTCOMES = { ok: ["Done", "good"], denied: ["Denied", "bad"], failed: ["Failed", "caution"], broken: ["Broken off", "caution"] };
const MOVES_LEFT_OUT = "The log is too long to follow every move, so events under other names may be missing. Search by item id too.";
const ACTIONS = [
  ["", "Any"],
  ["session.begin", "Sign-ins"],
  ["file", "Files: all"],
  ["file.read", "Files: downloads, also by zip or link"],
  ["file.check", "Files: checks without a download"],
  ["file.write", "Files: uploads"],
  ["file.delete", "Files: deletions"],
  ["folder", "Folders: all"],
  ["folder.read", "Folders: zips"],
  ["folder.change", "Folders: changed times and properties"],
  ["folder.rewind", "Folders: rewinds"],
  ["item", "Moves, copies and locks"],
  ["item.lock", "Locks: taken"],
  ["item.unlock", "Locks: released or broken"],
  ["version", "Versions"],
  ["trash", "Trash"],
  ["upload", "Resumable uploads"],
  ["share", "Links: making and revoking"],
  ["link", "Links: use"],
  ["grant", "Sharing with colleagues"],
  ["account", "Accounts"],
  ["password", "Invitation and reset links"],
  ["totp", "Two-step sign-in"],
  ["passkey", "Passkeys"],
  ["sso", "Single sign-on"],
  ["token", "Tokens and S3 keys: all"],
  ["token.create", "Tokens and S3 keys: made"],
  ["token.revoke", "Tokens and S3 keys: revoked"],
  ["token.approve", "Tokens: devices approved"],
  ["team", "Teams"],
  ["member", "Team members"],
  ["space", "Retention"],
  ["access", "Other refusals"],
  ["audit", "This log"],
];

export function render(container, { account, params, signal }) {
  if (!account.is_admin) {
    return fill(container, heading("Audit log"), emptyState("shield", "Only for administrators"));
  }
  const terms = Object.fromEntries(TERMS.map((name) => [name, params.get(name) ?? ""]));
  const query = { ...terms, since: asInstant(terms.since), until: asInstant(terms.until) };
  const exporter = (format, label) =>
    element("a", { className: "button", href: apiUrl("audit/export", [], { ...query, format }), download: "" }, icon("download"), label);
  const [list, reload] = reloadable(() => results(query, signal), "card audit");
  fill(
    container,
    heading("Audit log", element("div", { className: "row" }, exporter("csv", "Export CSV"), exporter("jsonl", "Export JSON lines"))),
    filterForm(terms, reload),
    list,
  );
}

const asInstant = (local) => (local ? new Date(local).toISOString() : "");

function filterForm(terms, reload) {
  const input = (name, more) => ({ name, value: terms[name], autocomplete: "off", autocapitalize: "none", ...more });
  const choice = (name, options) => {
    const listed = options.some(([value]) => value === terms[name]);
    return select({ name, value: terms[name] }, listed ? options : [...options, [terms[name], terms[name]]]);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const href = pageHref("audit", Object.fromEntries(new FormData(event.target)));
    if (href === location.hash) reload();
    else location.assign(href);
  };
  return element(
    "form",
    { className: "card audit-filter", role: "search", "aria-label": "Filter", onsubmit },
    field("Account", input("account")),
    field("Action", choice("action", ACTIONS)),
    field("Outcome", choice("outcome", [["", "Any"], ...Object.entries(OUTCOMES).map(([value, [label]]) => [value, label])])),
    field("Path", input("path", { placeholder: "A name or path, present or past" })),
    field("Item id", input("item_id", { pattern: "[0-9a-fA-F]{32}", title: "32 hexadecimal digits", spellcheck: false })),
    field("From", input("since", { type: "datetime-local" })),
    field("Before", input("until", { type: "datetime-local" })),
    element(
      "div",
      { className: "row" },
      element("button", { className: "primary" }, icon("search"), "Search"),
      Object.values(terms).some(Boolean) && element("a", { className: "button", href: pageHref("audit") }, "Clear"),
    ),
  );
}

async function results(query, signal) {
  const first = await page(query, null, signal);
  const caveat = first.moves_left_out && element("p", { role: "note" }, MOVES_LEFT_OUT);
  if (!first.items.length) return [caveat, emptyState("search", "No events match", "The last second's may not be here yet.")];
  const lines = ({ items }) => items.map(line);
  const list = records(lines(first));
  let cursor = first.next_cursor;
  const showMore = async () => {
    more.disabled = true;
    const next = await page(query, cursor, signal).finally(() => (more.disabled = false));
    list.append(...lines(next));
    cursor = next.next_cursor;
    if (cursor) more.focus({ preventScroll: true });
    else more.remove();
  };
  const more = button("Show more", showMore, { className: "more" });
  return [caveat, list, cursor && more];
}

// A search of a long log can give empty pages before its first match.
async function page(query, cursor, signal) {
  const found = await get(apiUrl("audit", [], { ...query, cursor, limit: 100 }), signal);
  return found.items.length || !found.next_cursor ? found : page(query, found.next_cursor, signal);
}

function line(event) {
  const { action, outcome, path, to } = event;
  const time = TIME.format(new Date(event.time));
  const where = [path, to].filter((each) => each !== null).map((each) => each || "/").join(" → ");
  const who = event.account ?? (event.method === "COMMAND" ? "The command line" : event.method && "No account");
  // An event doesn't say whether this is a token or an S3 key.
  const credential = event.credential_name && `with “${event.credential_name}”`;
  return record({
    title: [action, where && element("span", {}, `  ${where}`)],
    badges: outcome !== "ok" && badge(...OUTCOMES[outcome]),
    details: [who, credential, event.address, event.space_name, event.detail],
    aside: element("time", { dateTime: event.time }, time),
    actions: iconButton("info", `Details of ${action} at ${time}`, () => tell(action, eventDetails(event))),
  });
}

const closeDialog = ({ target }) => target.closest("dialog").close();

const eventDetails = (event) =>
  facts(
    [
      ["Time", event.time],
      ["Outcome", OUTCOMES[event.outcome][0]],
      ["Account", event.account],
      ["Address", event.address],
      ["Space", event.space_name ?? event.space],
      ["From space", event.from_space && (event.from_space_name ?? event.from_space)],
      ["Path", event.path],
      ["To", event.to],
      ["Item id", event.item_id && element("a", { href: pageHref("audit", { item_id: event.item_id }), onclick: closeDialog }, event.item_id)],
      ["Detail", event.detail],
      ["Link", event.link_id],
      ["Link's owner", event.link_owner],
      ["Token or S3 key", event.credential_name],
      ["Credential id", event.credential_id],
      ["Request", event.request_id],
      ["Reply", event.status && `${event.status} to ${event.method}`],
      ["Bytes", event.status && `${event.received.toLocaleString()} in, ${event.sent.toLocaleString()} out`],
    ]
      .filter(([, text]) => text)
      .map(([term, text]) => [term, element("span", { className: "wrap" }, text)]),
  );
