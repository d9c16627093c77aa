// Short messages at the foot of the window.

import { element } from "./dom.js";
import { icon } from "./icons.js";

const MOST = 3;
const area = element("div", { className: "toasts", "aria-live": "polite" });
document.body.append(area);

// `action` is {label, run}. Gives a function that takes the message away.
export function toast(message, { action, bad = false, seconds = action || bad ? 12 : 4 } = {}) {
  let timer;
  const close = () => note.remove();
  const wait = () => (timer = seconds && setTimeout(close, 1000 * seconds));
  const hold = () => clearTimeout(timer);
  const act = reporting(() => (close(), action.run()));
  const note = element(
    "div",
    { className: bad ? "toast bad" : "toast", role: bad ? "alert" : "status" },
    element("span", { className: "grow" }, message),
    action && element("button", { className: "plain", onclick: act }, action.label),
    element("button", { className: "icon-only", "aria-label": "Dismiss", onclick: close }, icon("close")),
  );
  for (const type of ["pointerenter", "focusin"]) note.addEventListener(type, hold);
  for (const type of ["pointerleave", "focusout"]) note.addEventListener(type, wait);
  // Everything outside a modal dialog is inert, and behind it.
  const modal = [...document.querySelectorAll("dialog[open]")].pop();
  (modal ?? document.body).append(area);
  modal?.addEventListener("close", () => document.body.append(area), { once: true });
  area.append(note);
  if (area.children.length > MOST) area.firstChild.remove();
  wait();
  return close;
}

// An error may have an `action` that puts it right.
export function report(error) {
  if (error.name !== "AbortError") toast(error.message, { bad: true, action: error.action });
}

// Wraps an event handler, so that what goes wrong in it is shown.
export function reporting(action) {
  return async (...given) => {
    try {
      await action(...given);
    } catch (error) {
      report(error);
    }
  };
}
