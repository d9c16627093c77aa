// The breadcrumbs, and the row of buttons, which changes with the selection.

import { element, fill } from "../dom.js";
import { spaceName } from "../format.js";
import { icon } from "../icons.js";
import { openMenu } from "../menu.js";
import { folderHref } from "../router.js";
import { byTouch } from "../touch.js";
import { badge, button, iconButton } from "../widgets.js";
import { folderCommands, selectionCommands } from "./commands.js";
import { DEVICES, chooseSealing, sealing } from "./sealing.js";

const HAS_MENU = { "aria-haspopup": "menu" };

export function breadcrumbs(space, names) {
  const step = (name, depth) => {
    if (depth === names.length) return element("h1", { className: "clip", title: name }, name);
    const folder = names.slice(0, depth);
    return [element("a", { className: "clip", href: folderHref(space, folder), title: name, folder }, name), icon("right")];
  };
  return element("nav", { className: "crumbs", "aria-label": "Breadcrumbs" }, [spaceName(space), ...names].map(step));
}

export function openSelectionMenu(page, at, onDismiss) {
  const { open, locate, download, share, rename, move, copy, unlock, rewind, details, remove } = selectionCommands(page);
  const once = (command) => command && { ...command, run: () => runOnSelection(page, command) };
  const first = [open, locate, download, share].map(once);
  openMenu(at, [...first, "-", ...[rename, move, copy, unlock, rewind].map(once), details, "-", remove], onDismiss);
}

// By touch, a selection ends with its command. Else the next tap would add to it unnoticed.
async function runOnSelection({ list: { selection } }, command) {
  const key = () => [...selection.ids].join();
  const chosen = key();
  try {
    await command.run();
  } finally {
    if (byTouch() && key() === chosen) selection.clear();
  }
}

export function drawToolbar(page, toolbar) {
  fill(toolbar, page.list.selection.ids.size ? forSelection(page) : forFolder(page, toolbar));
}

// The command is looked up again when it is used, since the list may have been reloaded.
function forSelection(page) {
  const commands = selectionCommands(page);
  const tool = (name, className = "") => {
    const { label, icon: symbol } = commands[name] || {};
    const properties = { icon: symbol, className: `plain ${className}`, title: label };
    return label && button(element("span", { className: "word" }, label), () => runOnSelection(page, selectionCommands(page)[name]), properties);
  };
  const { selection } = page.list;
  return [
    iconButton("close", "Select nothing", () => (page.list.focus(), selection.clear())),
    element("strong", { className: "tally" }, `${selection.ids.size.toLocaleString()} selected`),
    [tool("download"), tool("share", "wide"), tool("rename", "wide"), tool("move"), tool("copy", "wide"), tool("remove", "danger")],
    element("span", { className: "grow" }),
    iconButton("more", "More", (event) => openSelectionMenu(page, event.currentTarget), HAS_MENU),
  ];
}

function forFolder(page, toolbar) {
  const { newFolder } = folderCommands(page);
  const menu = (...names) => (event) => openMenu(event.currentTarget, names.map((name) => folderCommands(page)[name]));
  const changeSealing = async () => {
    await chooseSealing();
    drawToolbar(page, toolbar);
    toolbar.querySelector(".sealing")?.focus();
  };
  const chosen = [sealing.cipher, DEVICES[sealing.device]].filter(Boolean).join(" · ");
  return [
    page.writable && [
      button("Upload", menu("uploadFiles", "uploadFolder"), { icon: "upload", className: "primary", ...HAS_MENU }),
      button(element("span", { className: "word" }, newFolder.label), newFolder.run, { icon: newFolder.icon }),
      button(
        [element("span", { className: "unseen" }, "Encryption:"), element("span", { className: "word" }, chosen), sealing.legacy && badge("legacy", "caution")],
        changeSealing,
        { icon: "lock", className: "plain sealing", title: "The cipher and the device for new uploads" },
      ),
    ],
    !page.writable && element("span", { className: "quiet row" }, icon("eye"), "You can only read this folder."),
    element("span", { className: "grow" }),
    iconButton("more", "More", menu("share", "download", "rewind", "refresh", "keys"), HAS_MENU),
  ];
}
