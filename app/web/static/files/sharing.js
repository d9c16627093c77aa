// The Share dialog, and an item's links: making, listing, changing and revoking them.

import { apiUrl, call, get } from "../api.js";
import { ask, confirm, tell } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { count, formatDate } from "../format.js";
import { icon } from "../icons.js";
import { changeLink } from "../link_terms.js";
import { mayWrite } from "../rights.js";
import { formatShare, parseSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { button, checkbox, copyText, field, iconButton, select, sizeField } from "../widgets.js";
import { colleaguesForm } from "./colleagues.js";

const DROP_LIMIT = 2 ** 30;
const KINDS = [
  ["download", "Download: they can see and fetch what is in it"],
  ["drop", "Drop: they can upload, and see nothing"],
];

export async function linksOf(space, item, reload) {
  const { items } = await get(apiUrl("shares", [], { space: space.id, path: item.names.join("/") }));
  const create = async () => (await share(space, item, "link")) && reload();
  if (!items.length && !mayWrite(space)) return null;
  return [
    element("ul", { className: "entries" }, items.map((link) => line(link, reload))),
    mayWrite(space) && button("Create link", create, { icon: "plus" }),
  ];
}

function line(link, reload) {
  const isDrop = link.kind === "drop";
  const hasEnded = link.expires_at && new Date(link.expires_at) < new Date();
  const terms = [
    isDrop && `${formatShare(link.received_bytes, link.max_bytes)} received`,
    !isDrop && link.max_downloads === null && count(link.downloads, "download"),
    !isDrop && link.max_downloads !== null && `${link.downloads} of ${count(link.max_downloads, "download")}`,
    link.expires_at && `${hasEnded ? "expired" : "until"} ${formatDate(link.expires_at)}`,
    link.has_password && "password",
  ];
  const revoke = async () => (await revokeLink(link)) && reload();
  return element(
    "li",
    {},
    icon(isDrop ? "inbox" : "link"),
    element(
      "div",
      { className: "grow" },
      element("div", {}, isDrop ? "Drop link" : "Download link"),
      element("div", { className: "quiet small" }, terms.filter(Boolean).join(" · ")),
    ),
    link.url && iconButton("copy", "Copy link", () => copyText(link.url, "The link is copied.")),
    link.url && iconButton("edit", "Change link", async () => (await changeLink(link)) && reload()),
    iconButton("trash", "Revoke link", revoke),
  );
}

// Gives true, or undefined if it is cancelled. `subject` names the link in the question.
export async function revokeLink({ id }, subject = "It") {
  const revoked = await confirm({
    title: "Revoke this link?",
    text: `${subject} stops working at once, for everyone who has it.`,
    action: "Revoke",
    danger: true,
    submit: () => call("DELETE", apiUrl("shares", [id])),
  });
  if (revoked) toast("The link is revoked.");
  return revoked;
}

// Gives true, or undefined if it is cancelled. Only the way that is on show can be submitted, so no
// slip makes a public link of what was meant for a colleague.
export async function share(space, item, way = item.shared && !item.public ? "colleague" : "link") {
  const ways = { link: ["By a link", "Create link", linkForm], colleague: ["With a colleague", "Share", colleaguesForm] };
  const part = element("div", { className: "stack" });
  let send;
  const show = (dialog) => {
    const [fields, submit] = ways[way][2](space, item);
    fill(part, fields);
    send = submit;
    dialog.querySelector(".buttons .primary").textContent = ways[way][1];
    dialog.querySelector("form > .error").textContent = "";
  };
  const choice = ([value, [label]]) => {
    const onchange = ({ target }) => ((way = value), show(target.closest("dialog")));
    return checkbox(label, { type: "radio", name: "way", checked: value === way, onchange });
  };
  const switcher = element("div", { className: "ways", role: "radiogroup", "aria-label": "How to share" }, Object.entries(ways).map(choice));
  const outcome = await ask({
    title: `Share “${item.name}”`,
    body: [item.type === "folder" && switcher, part],
    submit: (values) => send(values),
    onOpen(dialog) {
      show(dialog);
      dialog.querySelector(":is(input, select):not([type=radio]:not(:checked))").focus();
    },
  });
  if (!outcome) return undefined;
  await (outcome.url ? showLink(outcome) : toast(outcome));
  return true;
}

function linkForm(space, item) {
  // A field of type "number" would read "1,5" as 15.
  const number = { inputMode: "numeric", pattern: " *[1-9][0-9]{0,8} *", title: "A whole number, 1 or more", autocomplete: "off" };
  const downloads = field("Download limit", { ...number, name: "downloads", placeholder: "None" });
  const room = sizeField("Upload limit", DROP_LIMIT, { name: "room", required: true });
  const showLimit = (kind) => {
    for (const [part, shown] of [[downloads, kind !== "drop"], [room, kind === "drop"]]) {
      part.hidden = part.querySelector("input").disabled = !shown;
    }
  };
  showLimit("download");
  const fields = [
    item.type === "folder" && field("Kind of link", select({ name: "kind", onchange: (event) => showLimit(event.target.value) }, KINDS)),
    field("Last day", { name: "day", type: "date", min: today(), max: "9998-12-31" }, "With none, it works until revoked."),
    field("Password", { name: "password", type: "password", autocomplete: "new-password", placeholder: "None" }),
    downloads,
    room,
  ];
  const submit = (values) =>
    call("POST", apiUrl("shares", [], { space: space.id }), {
      path: item.names.join("/"),
      item_id: item.id,
      kind: values.kind,
      expires_at: values.day ? new Date(`${values.day}T23:59:59`).toISOString() : undefined,
      password: values.password || undefined,
      max_downloads: Number(values.downloads) || undefined,
      max_bytes: values.room && parseSize(values.room),
    });
  return [fields, submit];
}

function showLink({ url, kind, has_password }) {
  const address = element("input", { className: "grow", value: url, readOnly: true, "aria-label": "Link" });
  address.onfocus = () => address.select();
  const copy = button("Copy", () => copyText(url, "The link is copied."), { icon: "copy", autofocus: true });
  const who = has_password ? "Anyone with the link and its password" : "Anyone with the link";
  return tell("The link is ready", [
    element("p", { className: "quiet" }, `${who} can ${kind === "drop" ? "upload to this folder" : "download this"}.`),
    element("div", { className: "row" }, address, copy),
  ]);
}

function today() {
  const now = new Date();
  return new Date(now - 60_000 * now.getTimezoneOffset()).toISOString().slice(0, 10);
}
