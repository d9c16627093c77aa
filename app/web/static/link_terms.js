// Changing a link's last day and password. Its address stays the same.

import { apiUrl, call } from "./api.js";
import { ask } from "./dialogs.js";
import { toast } from "./toasts.js";
import { checkbox, field } from "./widgets.js";

// Gives the changed link, or undefined.
export async function changeLink(link) {
  const day = link.expires_at ? dayOf(new Date(link.expires_at)) : "";
  const today = dayOf(new Date());
  const password = field(
    link.has_password ? "New password" : "Password",
    { name: "password", type: "password", autocomplete: "new-password", maxLength: 512, placeholder: link.has_password ? "Unchanged" : "None" },
    "Everyone will have to give it, even those who have opened the link before.",
  );
  const onchange = ({ target }) => (password.querySelector("input").disabled = target.checked);
  const submit = (values) => {
    const change = {};
    // A link that ends at noon keeps its hour unless its day is changed.
    if (values.day !== day) {
      if (values.day && values.day < today) throw new Error("That day has passed.");
      change.expires_at = values.day ? new Date(`${values.day}T23:59:59`).toISOString() : null;
    }
    if (values.password || values.open) change.password = values.password ?? null;
    return Object.keys(change).length ? call("PATCH", apiUrl("shares", [link.id]), change) : link;
  };
  const changed = await ask({
    title: "Change this link",
    action: "Save",
    body: [
      field("Last day", { name: "day", type: "date", value: day, min: day && day < today ? day : today, max: "9998-12-31" }, "With none, it works until revoked."),
      password,
      link.has_password && checkbox("Remove the password", { name: "open", onchange }),
    ],
    submit,
  });
  if (changed && changed !== link) toast("The link is changed. Its address is the same.");
  return changed;
}

const dayOf = (time) => new Date(time - 60_000 * time.getTimezoneOffset()).toISOString().slice(0, 10);
