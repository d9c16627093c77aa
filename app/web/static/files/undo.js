// Taking back the last change. Ctrl+Z never reaches past it to an earlier one.

import { announceChange } from "../api.js";
import { describeDone, forEach } from "../batch.js";
import { toast } from "../toasts.js";

let undoable = null;

export const undoLast = () => (undoable ? undoable() : toast("There is nothing to undo."));

// For a change that can't be taken back.
export function forgetUndo() {
  undoable = null;
}

// `reverse(item)` takes back what was done to one of `items`.
export function offerUndo(message, items, reverse) {
  const run = async () => {
    if (undoable === run) undoable = null;
    hide();
    const back = await forEach(items, "Putting back", async (item) => (await reverse(item), item)).finally(announceChange);
    if (back.length) toast(`Put back ${describeDone(back, items)}.`);
  };
  const hide = toast(message, { action: { label: "Undo", run } });
  undoable = run;
}
