// Does one thing to many items, a request each, and says how far it got.

import { element } from "./dom.js";
import { count, describe } from "./format.js";
import { report, toast } from "./toasts.js";

const PROGRESS_DELAY_MS = 600;

// Gives the results that are not null. One item's refusal doesn't stop the others.
export async function forEach(items, doing, act) {
  const [results, failures] = [[], []];
  const progress = element("span", { "aria-live": "off" });
  let [stopped, hide] = [false, null];
  const action = items.length > 1 && { label: "Stop", run: () => (stopped = true) };
  const timer = setTimeout(() => (hide = toast(progress, { action, seconds: 0 })), PROGRESS_DELAY_MS);
  for (const [index, item] of items.entries()) {
    if (stopped) break;
    progress.textContent = `${doing} ${items.length > 1 ? `${index + 1} of ` : ""}${describe(items)}…`;
    try {
      results.push(await act(item));
    } catch (error) {
      failures.push({ ...item, error });
      stopped ||= error.status === 0 || error.status === 401;
    }
  }
  clearTimeout(timer);
  hide?.();
  const untried = items.length - results.length - failures.length;
  const rest = untried ? ` ${count(untried, "more was", "more were")} not tried.` : "";
  if (failures.length) {
    const { message, action } = failures[0].error;
    report({ message: `${doing} ${describe(failures)} failed. ${message}${rest}`, action });
  }
  return results.filter((result) => result !== null);
}

// "3 of 5 items", unless all were done.
export const describeDone = (done, items) =>
  done.length === items.length ? describe(done) : `${done.length.toLocaleString()} of ${describe(items)}`;
