// A menu that opens at a button or at the pointer.

import { element } from "./dom.js";
import { button } from "./widgets.js";

const MARGIN = 8;

// `at` is an element or {x, y}. An entry is {label, icon, run, danger}, "-" for a rule, or falsy.
export function openMenu(at, entries) {
  const opener = document.activeElement;
  const close = () => {
    menu.hidePopover();
    opener.focus({ preventScroll: true });
  };
  const line = (entry) =>
    entry === "-"
      ? element("hr")
      : button(entry.label, () => (close(), entry.run()), {
          icon: entry.icon,
          role: "menuitem",
          className: entry.danger ? "danger" : "",
        });
  const shown = entries.filter(Boolean).filter((entry, i, all) => entry !== "-" || (all[i + 1] ?? "-") !== "-");
  const menu = element("div", { className: "menu", role: "menu", popover: "auto" }, shown.map(line));
  const items = [...menu.querySelectorAll("button")];

  menu.addEventListener("toggle", (event) => event.newState === "closed" && menu.remove());
  menu.onkeydown = (event) => {
    const now = items.indexOf(document.activeElement);
    const next = { ArrowDown: now + 1, ArrowUp: now - 1, Home: 0, End: -1 }[event.key];
    event.stopPropagation();
    if (next !== undefined) items.at(next % items.length).focus();
    else if (event.key === "Escape" || event.key === "Tab") close();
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
