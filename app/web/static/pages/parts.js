// What the pages beside the file manager share: cards, lists of records and a few fields.

import { element, newId, useStyles } from "../dom.js";
import { openMenu } from "../menu.js";
import { copyText, button, field, iconButton, loadInto } from "../widgets.js";

await useStyles(new URL("pages.css", import.meta.url));

const SHORTEST_PASSWORD = 8;

export const note = (...text) => element("p", { className: "quiet" }, text);

export function card({ title, about, actions }, ...content) {
  const label = element("h2", { id: newId() }, title);
  const head = element("div", { className: "heading" }, element("div", {}, label, about && note(about)), actions);
  return element("section", { className: "card stack", "aria-labelledby": label.id }, head, content);
}

// Gives a part that holds what `build` gives, and a function that builds it again. The focus
// stays on its button or, if that is gone or has a twin in another row, in the part.
export function reloadable(build, className = "stack") {
  const part = element("div", { className, tabIndex: -1 });
  const load = loadInto(part, build);
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const named = (name) => [...part.querySelectorAll("button, select")].filter((one) => nameOf(one) === name);
  const reload = async () => {
    const focused = part.contains(document.activeElement) && nameOf(document.activeElement);
    const isUnique = named(focused).length === 1;
    await load();
    if (focused === false || document.activeElement !== document.body) return;
    ((isUnique && named(focused)[0]) || part).focus({ preventScroll: true });
  };
  return [part, reload];
}

export const records = (lines) => element("ul", { className: "records" }, lines);

const phrase = (text, i, all) => [element("span", {}, text, i < all.length - 1 && "\u00a0·"), " "];

// One line of a list. `details` are short phrases, of which the falsy are left out.
export const record = ({ lead, title, badges, details = [], aside, actions }) =>
  element(
    "li",
    {},
    lead,
    element(
      "div",
      { className: "grow" },
      element("div", { className: "title" }, element("span", { className: "wrap" }, title), badges),
      element("div", { className: "quiet small phrases" }, details.filter(Boolean).map(phrase)),
    ),
    aside,
    element("div", { className: "controls" }, actions),
  );

export const moreButton = (name, entries) =>
  iconButton("more", `Actions for ${name}`, (event) => openMenu(event.currentTarget, entries), {
    "aria-haspopup": "menu",
  });

export const passwordField = (label = "Your password", name = "password") =>
  field(label, { name, type: "password", autocomplete: "current-password", required: true });

export const newPasswordField = (label, name = "password") =>
  field(
    label,
    { name, type: "password", autocomplete: "new-password", minLength: SHORTEST_PASSWORD, required: true },
    `At least ${SHORTEST_PASSWORD} characters.`,
  );

export const emailField = (value, hint) =>
  field("Mail address (optional)", { name: "email", value, inputMode: "email", autocomplete: "off", autocapitalize: "none", spellcheck: false }, hint);

export function copyable(label, value, copying = { autofocus: true }) {
  const text = element("input", { className: "grow secret", value, readOnly: true, "aria-label": label });
  text.onfocus = () => text.select();
  // Enter would submit the dialog, and so take away what may be shown only once.
  text.onkeydown = (event) => void (event.key === "Enter" && event.preventDefault());
  const copy = button("Copy", () => copyText(value), { icon: "copy", ...copying });
  return element("div", { className: "row" }, text, copy);
}

// One of several values to copy, with its label on show.
export function copyField(label, value, { autofocus, hint } = {}) {
  const row = copyable(label, value, { autofocus, "aria-label": `Copy the ${label.toLowerCase()}` });
  const title = element("label", { htmlFor: (row.firstChild.id = newId()) }, label);
  return element("div", { className: "field" }, title, row, hint && element("span", { className: "quiet small" }, hint));
}
