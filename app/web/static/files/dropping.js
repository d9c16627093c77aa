// Turns what is picked or dropped into a list of {names, file}. An empty folder has no file.

import { element } from "../dom.js";

export const ROWS = "application/x-strongroom-rows";
export const EMPTY_FOLDERS = "The browser's chooser leaves out empty folders. To keep them, drag the folder here.";

// showDirectoryPicker() would give the empty folders, but it hides files that Chromium finds unsafe,
// such as a.lnk, desktop.ini and "why?.txt".
export function pick({ folder = false } = {}) {
  return new Promise((resolve) => {
    const input = element("input", { type: "file", multiple: true, webkitdirectory: folder, hidden: true });
    input.onchange = input.oncancel = () => {
      resolve([...input.files].map((file) => ({ names: (file.webkitRelativePath || file.name).split("/"), file })));
      input.remove();
    };
    document.body.append(input);
    input.click();
  });
}

// Call this before any await in the drop's handler: the browser empties `transfer` after it.
export async function dropped(transfer) {
  const topItems = [...transfer.items]
    .filter(({ kind }) => kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = [];
  for (const [entry, file] of topItems) {
    if (entry?.isDirectory) await walk(entry, [entry.name], found);
    else found.push({ names: [file.name], file });
  }
  return found;
}

// What can't be read is kept with its error, so that the queue shows it as failed.
async function walk(entry, names, found) {
  try {
    if (entry.isFile) {
      found.push({ names, file: await new Promise((...ends) => entry.file(...ends)) });
      return;
    }
    const [reader, before] = [entry.createReader(), found.length];
    // A reader gives at most 100 entries a call.
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
      for (const child of some) await walk(child, [...names, child.name], found);
    }
    if (found.length === before) found.push({ names });
  } catch (error) {
    found.push({ names, unreadable: new Error(`It can't be read. ${error.message}`) });
  }
}

// `folderAt(target)` gives [folder, element] for the folder under the pointer, or nothing, and
// `here()` the same for the open one. Nothing is taken unless `isOpen()`.
// `onDrop(transfer, folder, isRows)` gets files from outside, or rows of the list.
//
// Gives a function, whose result can be awaited until nothing is being dragged over the area.
export function acceptDrops(area, { isOpen, folderAt, here, onDrop }) {
  let [highlighted, entered, dragging] = [null, null, null];
  const highlight = (part) => {
    highlighted?.classList.remove("target");
    (highlighted = part)?.classList.add("target");
  };
  const dropTarget = ({ dataTransfer: { types }, target }) => {
    if (!isOpen()) return null;
    if (types.includes(ROWS)) return folderAt(target, true);
    return types.includes("Files") && (folderAt(target, false) ?? here());
  };
  const end = () => {
    highlight(null);
    dragging?.resolve();
    dragging = null;
  };
  area.addEventListener("dragenter", ({ target }) => {
    entered = target;
    dragging ??= Promise.withResolvers();
  });
  area.ondragover = (event) => {
    const [, part] = dropTarget(event) || [];
    highlight(part);
    if (part) event.preventDefault();
  };
  // Within the area, the next element is entered before the last one is left.
  area.addEventListener("dragleave", ({ target }) => target === entered && end());
  // The pointer's own events come only after a drag, however that ended.
  for (const type of ["dragend", "pointermove"]) area.addEventListener(type, end);
  area.ondrop = (event) => {
    const [folder] = dropTarget(event) || [];
    end();
    if (!folder) return;
    event.preventDefault();
    onDrop(event.dataTransfer, folder, event.dataTransfer.types.includes(ROWS));
  };
  return () => dragging?.promise;
}
