// The parts that pages are made of. What a button's action throws is shown as a toast.

import { element, fill, newId } from "./dom.js";
import { icon } from "./icons.js";
import { formatLimit, parseSize } from "./sizes.js";
import { reporting, toast } from "./toasts.js";

// The first half of a double click may put another button under the second: the next row's, or the
// next dialog's.
let lastClicked = null;
addEventListener(
  "click",
  (event) => {
    const pressed = event.target.closest?.("button");
    if (event.detail < 2) lastClicked = pressed;
    else if (pressed && pressed !== lastClicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);

// Wraps a handler, so that it is not begun again while it is at work.
export function oneAtATime(action) {
  let isWorking = false;
  return async (...given) => {
    if (isWorking) return;
    isWorking = true;
    try {
      await action(...given);
    } finally {
      isWorking = false;
    }
  };
}

// Classes: primary, danger, plain.
export function button(label, action, { icon: name, ...properties } = {}) {
  const onclick = reporting(oneAtATime(action));
  return element("button", { type: "button", onclick, ...properties }, name && icon(name), label);
}

export const iconButton = (name, label, action, properties) =>
  button(null, action, { icon: name, className: "icon-only", title: label, "aria-label": label, ...properties });

// Tones: accent, good, caution, bad.
export const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);

// `control` is an element, or the properties of an input.
export function field(label, control, hint) {
  const input = control instanceof Element ? control : element("input", control);
  const note = hint && element("span", { className: "quiet small", id: newId() }, hint);
  if (note) input.setAttribute("aria-describedby", note.id);
  input.id ||= newId();
  return element("div", { className: "field" }, element("label", { htmlFor: input.id }, label), input, note);
}

// A field for a size, which says as it is typed how it will be read. `bytes` may be null.
export function sizeField(label, bytes, properties) {
  const value = bytes === null ? "" : formatLimit(bytes);
  const input = element("input", { value, autocomplete: "off", spellcheck: false, ...properties });
  const made = field(label, input, " ");
  input.oninput = () => (made.lastChild.textContent = readBack(input.value));
  input.oninput();
  return made;
}

function readBack(text) {
  if (!text.trim()) return "Such as 500 MB or 1.5 GiB.";
  try {
    const bytes = parseSize(text);
    return `${formatLimit(bytes)} is ${bytes.toLocaleString()} bytes.`;
  } catch (error) {
    return error.message;
  }
}

export const checkbox = (label, properties) =>
  element("label", { className: "check" }, element("input", { type: "checkbox", ...properties }), label);

// `options` is a list of [value, label].
export const select = (properties, options) =>
  element("select", properties, options.map(([value, label]) => element("option", { value }, label)));

// `pairs` is a list of [term, description].
export const facts = (pairs) =>
  element(
    "dl",
    { className: "facts" },
    pairs.filter(Boolean).map(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]),
  );

export const heading = (title, ...actions) =>
  element("div", { className: "heading" }, element("h1", {}, title), actions);

export const spinner = () => element("div", { className: "spinner", role: "img", "aria-label": "Loading" });

export const emptyState = (name, title, text, ...actions) =>
  element(
    "div",
    { className: "state" },
    icon(name),
    element("h2", {}, title),
    text && element("p", { className: "quiet" }, text),
    actions.some(Boolean) && element("div", { className: "row" }, actions),
  );

export function errorState(error, retry) {
  const action =
    error.code === "unauthenticated"
      ? button("Sign in", () => location.reload(), { className: "primary" })
      : retry && button("Try again", retry, { icon: "retry" });
  const state = emptyState("alert", "This could not be loaded", error.message, action);
  state.classList.add("bad");
  state.setAttribute("role", "alert");
  return state;
}

// Fills a container with what `build` gives, or with its error. Gives a function that does it again.
export function loadInto(container, build) {
  let latest = 0;
  const load = async () => {
    const turn = ++latest;
    const content = await build().catch((error) => error.name !== "AbortError" && errorState(error, load));
    if (turn === latest) fill(container, content);
  };
  fill(container, spinner());
  load();
  return load;
}

export async function copyText(text, message = "Copied.") {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // Over plain HTTP there is no navigator.clipboard.
    const focused = document.activeElement;
    const holder = element("textarea", { value: text, className: "unseen" });
    (focused.closest("dialog") ?? document.body).append(holder);
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    focused.focus();
    if (!copied) throw new Error("The browser refused to copy. Select the text and copy it.");
  }
  toast(message);
}
