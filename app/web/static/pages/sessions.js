// The browsers that are signed in to the account.

import { apiUrl, call, get } from "../api.js";
import { formatTime, lastUse } from "../format.js";
import { icon } from "../icons.js";
import { toast } from "../toasts.js";
import { badge, button } from "../widgets.js";
import { card, record, records, reloadable } from "./parts.js";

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
      details: [`Signed in ${formatTime(session.created_at)}`, session.address && `from ${session.address}`, session.last_used_at && lastUse(session)],
      actions: !session.current && button("Sign out", () => end(session)),
    });
  const [list, reload] = reloadable(async () => {
    const { items } = await get(apiUrl("sessions"), signal);
    return records(items.toSorted((a, b) => b.current - a.current).map(line));
  });
  return [card({ title: "Sessions", about: "The browsers that are signed in to this account." }, list), reload];
}
