// The account's sessions and API tokens.

import { HOME, apiUrl, call, get } from "../api.js";
import { ask, confirm, tellOnce } from "../dialogs.js";
import { element } from "../dom.js";
import { formatDate, formatTime } from "../format.js";
import { icon } from "../icons.js";
import { toast } from "../toasts.js";
import { badge, button, checkbox, field, select } from "../widgets.js";
import { card, copyable, live, note, record, records } from "./parts.js";

const DAY_MS = 24 * 3600 * 1000;
const LIVES = [
  ["7", "In 7 days"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];

const lastUse = ({ last_used_at }) => (last_used_at ? `last used ${formatTime(last_used_at)}` : "never used");

// Gives the card, and a function that loads it again.
export function sessionsCard({ signal }) {
  const end = async ({ id }) => {
    await call("DELETE", apiUrl("sessions", [id]));
    toast("That browser is signed out.");
    await reload();
  };
  const line = (session) =>
    record({
      lead: icon("monitor"),
      title: session.label || "An unknown browser",
      badges: session.current && badge("This browser", "accent"),
      details: [`Signed in ${formatTime(session.created_at)}`, session.last_used_at && lastUse(session)],
      actions: !session.current && button("Sign out", () => end(session)),
    });
  const [list, reload] = live(async () => {
    const { items } = await get(apiUrl("sessions"), signal);
    return records(items.toSorted((a, b) => b.current - a.current).map(line));
  });
  return [card({ title: "Sessions", about: "The browsers that are signed in to this account." }, list), reload];
}

const nameOf = (token) => token.label || "Unnamed token";

// Gives the card, and a function that loads it again.
export function tokensCard({ signal }) {
  const line = (token, _, all) => {
    const [name, parent] = [nameOf(token), all.find(({ id }) => id === token.parent_id)];
    return record({
      lead: icon("key"),
      title: name,
      badges: token.read_only && badge("Read-only"),
      details: [
        `Made ${formatDate(token.created_at)}${parent ? ` by “${nameOf(parent)}”` : ""}`,
        lastUse(token),
        token.expires_at ? `expires ${formatDate(token.expires_at)}` : "never expires",
      ],
      actions: button("Revoke", async () => (await revoke(token.id, name)) && reload(), {
        className: "danger",
        "aria-label": `Revoke ${name}`,
      }),
    });
  };
  const [list, reload] = live(async () => {
    const { items } = await get(apiUrl("tokens"), signal);
    return items.length ? records(items.map(line)) : note("There are no tokens.");
  });
  const actions = button("Create token", () => create(reload), { icon: "plus" });
  return [card({ title: "API tokens", about: "For scripts and the command line.", actions }, list), reload];
}

const revoke = (id, name) =>
  confirm({
    title: `Revoke “${name}”?`,
    text: "Whatever uses this token stops working at once. So do all the tokens that were made with it.",
    action: "Revoke",
    danger: true,
    submit: () => call("DELETE", apiUrl("tokens", [id])),
  });

async function create(reload) {
  const made = await ask({
    title: "Create a token",
    action: "Create token",
    body: [
      field("Label", { name: "label", maxLength: 100, required: true, autocomplete: "off" }, "What will use it."),
      field("Expires", select({ name: "days", value: "90" }, LIVES)),
      checkbox("Read-only: it can list and download, and change nothing", { name: "readOnly" }),
    ],
    submit: ({ label, days, readOnly }) =>
      call("POST", apiUrl("tokens"), {
        label,
        expires_at: days ? new Date(Date.now() + days * DAY_MS).toISOString() : null,
        read_only: Boolean(readOnly),
      }),
  });
  if (!made) return;
  reload();
  await tellOnce("Your new token", [
    note("Copy it now: it is not shown again."),
    copyable("Token", made.token),
    element("pre", {}, `curl -H "Authorization: Bearer $TOKEN" \\\n  ${new URL("api/v1/folders/", HOME)}`),
  ], { large: true, action: "I have saved it", loss: "The token is not shown again. You would have to make another." });
}
