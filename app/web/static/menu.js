// A menu that opens at a button or at the pointer.

import { element } from "./dom.js";
import { byTouch, swallowTap } from "./touch.js";
import { button } from "./widgets.js";

const MARGIN = 8;

let closeOpenMenu = null;

// `at` is an element or {x, y}. An entry is {label, icon, run, danger}, "-" for a rule, or falsy.
// `onDismiss` is called if the menu closes with nothing chosen.
//
// The menu closes itself. Left to the browser, it would close in Firefox and WebKit as the button of
// the right-click that opened it comes up.
export function openMenu(at, entries, onDismiss) {
  closeOpenMenu?.();
  const opener = document.activeElement;
  const open = new AbortController();
  const close = () => {
    closeOpenMenu = null;
    open.abort();
    menu.remove();
    opener.focus({ preventScroll: true });
  };
  const dismiss = () => (close(), onDismiss?.());
  closeOpenMenu = close;
  const line = (entry) =>
    entry === "-"
      ? element("hr")
      : button(entry.label, () => (close(), entry.run()), {
          icon: entry.icon,
          role: "menuitem",
          className: entry.danger ? "danger" : "",
        });
  const shown = entries.filter(Boolean).filter((entry, i, all) => entry !== "-" || (all[i + 1] ?? "-") !== "-");
  const menu = element("div", { className: "menu", role: "menu", popover: "manual" }, shown.map(line));
  const items = [...menu.querySelectorAll("button")];

  const onPress = ({ target }) => {
    if (menu.contains(target)) return;
    // The tap that closes the menu must not also open the row under it.
    if (byTouch()) swallowTap();
    dismiss();
  };
  addEventListener("pointerdown", onPress, { capture: true, signal: open.signal });
  // In WebKit, the press that opened the menu may end in a click on the row, as Ctrl+click does.
  const onClick = (event) => {
    if (menu.contains(event.target)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", onClick, { capture: true, signal: open.signal });
  addEventListener("hashchange", close, { signal: open.signal });
  menu.oncontextmenu = (event) => event.preventDefault();
  menu.onkeydown = (event) => {
    const now = items.indexOf(document.activeElement);
    const next = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: -1 }[event.key];
    event.stopPropagation();
    if (next !== undefined) items.at(next % items.length).focus();
    else if (event.key === "Escape" || event.key === "Tab") dismiss();
    else return;
    event.preventDefault();
  };
  (opener.closest("dialog, main, nav") ?? document.body).append(menu);
  menu.showPopover();
  place(menu, at);
  items[0].focus();
}

function place(menu, at) {
  const { width, height } = menu.getBoundingClientRect();
  const box = at instanceof Element ? at.getBoundingClientRect() : new DOMRect(at.x, at.y);
  const left = box.left + width + MARGIN > innerWidth ? box.right - width : box.left;
  const top = box.bottom + height + MARGIN > innerHeight ? box.top - height - 4 : box.bottom + 4;
  menu.style.left = `${Math.max(left, MARGIN)}px`;
  menu.style.top = `${Math.max(top, MARGIN)}px`;
}
