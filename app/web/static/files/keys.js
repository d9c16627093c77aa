// The file manager's shortcuts. Those that move about the list are in list.js.

import { tell } from "../dialogs.js";
import { element } from "../dom.js";
import { reporting } from "../toasts.js";
import { facts } from "../widgets.js";

const HELP = [
  [["↑", "↓", "Home", "End"], "Move; with Shift, select on the way"],
  [["Space"], "Select or unselect"],
  [["Ctrl+A", "Esc"], "Select all, or nothing"],
  [["Enter"], "Open"],
  [["Backspace"], "Go up a folder"],
  [["Shift+F10"], "Open the menu"],
  [["F2"], "Rename"],
  [["Delete"], "Move to the trash"],
  [["Ctrl+Z"], "Undo a delete, a move or a rename"],
  [["/"], "Search"],
  [["U", "N", "I"], "Upload, new folder, details"],
  [["G"], "Switch between the list and the grid"],
];

export function showKeys() {
  const keys = (names) => element("span", { className: "row" }, names.map((name) => element("kbd", {}, name)));
  return tell("Keyboard shortcuts", facts(HELP.map(([names, text]) => [keys(names), text])), { large: true });
}

// `commands` maps a key such as "F2" or "Ctrl+a" to a function. The Command key counts as Ctrl.
export function listenForKeys(commands, signal) {
  const onKey = (event) => {
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    if (isTyping || event.altKey || event.target.closest(".queue, .sidebar") || document.querySelector("dialog[open]")) return;
    const command = commands[event.ctrlKey || event.metaKey ? `Ctrl+${event.key}` : event.key];
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) reporting(command)();
  };
  document.addEventListener("keydown", onKey, { signal });
}
