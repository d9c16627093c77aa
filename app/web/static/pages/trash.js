// A space's trash: restoring, and deleting for good.

import { apiUrl, call, get } from "../api.js";
import { describeDone, forEach } from "../batch.js";
import { ask, confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { numbered } from "../files/clashes.js";
import { describe, fileCount, formatPlace, formatTime, spaceLabel, spaceName } from "../format.js";
import { iconOf } from "../kinds.js";
import { managersOf, mayManage, mayWrite } from "../rights.js";
import { itemHref, pageHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { reporting, toast } from "../toasts.js";
import { button, checkbox, emptyState, field, heading, iconButton, select } from "../widgets.js";
import { note, record, records, reloadable } from "./parts.js";

const PAGE = 200;
const LARGEST_PAGE = 1000;

export function render(container, context) {
  const { spaces, params, signal } = context;
  const space = spaces.find(({ id }) => id === (params.get("space") || spaces[0].id));
  if (!space) throw new Error("That folder is gone, or you no longer have access to it.");
  let [pages, latest] = [1, null];
  const followRights = () => {
    if (context.spaces.find(({ id }) => id === space.id)?.rights !== space.rights) context.showAgain();
  };
  addEventListener("strongroom:spaces", followRights, { signal });

  // The list is reloaded after a failure too, since some of the items may have been changed.
  const changing = (change) => async (items) => {
    try {
      await change(space, items);
    } finally {
      await Promise.all([reload(), context.refresh()]);
    }
  };
  const actions = mayWrite(space) && { restore: changing(restore), purge: mayManage(space) && changing(purge) };
  const emptier = button("Empty trash", changing(() => empty(space, latest)), { icon: "trash", className: "danger", hidden: true });

  const [list, reload] = reloadable(async () => {
    const { items, next_cursor } = await fetchPages(space, { pages }, signal);
    [latest] = items;
    emptier.hidden = !mayManage(space) || !items.length;
    if (!items.length) return emptyState("trash", "The trash is empty", "What is deleted comes here, and can be restored.");
    const more = next_cursor && button("Show more", () => (pages++, reload()), { className: "more" });
    const rest = { pages: Infinity, limit: LARGEST_PAGE, cursor: next_cursor };
    const fetchRest = async () => (next_cursor ? (await fetchPages(space, rest, signal)).items : []);
    return [listing(space, items, fetchRest, actions), more];
  }, "card trash");

  const onchange = ({ target }) => location.assign(pageHref("trash", { space: target.value }));
  const options = spaces.map((one) => [one.id, spaceLabel(one)]);
  const chooser = spaces.length > 1 && select({ value: space.id, onchange, "aria-label": "Trash of" }, options);
  fill(container, heading("Trash", chooser, emptier), list);
  if (chooser && params.has("space")) chooser.focus();
}

async function fetchPages(space, { pages, limit = PAGE, cursor = null }, signal) {
  const found = { items: [], next_cursor: cursor };
  do {
    const page = await get(apiUrl("trash", [], { space: space.id, limit, cursor: found.next_cursor }), signal);
    found.items.push(...page.items);
    found.next_cursor = page.next_cursor;
  } while (--pages && found.next_cursor);
  return found;
}

function listing(space, items, fetchRest, actions) {
  const boxes = items.map(({ name }) => element("input", { type: "checkbox", "aria-label": `Select ${name}` }));
  const line = (item, i) =>
    record({
      lead: [actions && boxes[i], iconOf(item)],
      title: item.name,
      details: [
        `Restores to ${formatPlace(space, item.path.split("/").slice(0, -1))}`,
        formatSize(item.size),
        fileCount(item),
        `deleted ${formatTime(item.deleted_at)}`,
        describeExpiry(item),
      ],
      actions: actions && [
        iconButton("restore", `Restore ${item.name}`, () => actions.restore([item])),
        actions.purge && iconButton("trash", `Delete ${item.name} for good`, () => actions.purge([item])),
      ],
    });
  const top = actions
    ? selectionBar(items, boxes, fetchRest, actions)
    : element("p", { className: "quiet" }, "You can only read this folder, so its trash is not yours to change.");
  const purgeNote = actions && !actions.purge && note(`You can restore items. Only ${managersOf(space)} can delete them for good.`);
  return [purgeNote, top, records(items.map(line))];
}

// Each item has its own time: what an S3 client deleted doesn't follow the trash's usual retention.
function describeExpiry({ expires_at }) {
  if (!expires_at) return "kept with no time limit";
  return new Date(expires_at) > Date.now() ? `kept until ${formatTime(expires_at)}` : "about to be deleted for good";
}

// "Select all" also takes in the items that are not on show.
function selectionBar(items, boxes, fetchRest, actions) {
  let unshown = [];
  const chosen = () => [...items.filter((_, i) => boxes[i].checked), ...unshown];
  const all = checkbox("Select all");
  const allBox = all.querySelector("input");
  const hint = element("span", { className: "quiet small wide" }, "The trash counts towards the quota.");
  const tally = element("span", { className: "quiet small", role: "status" });
  const buttons = element(
    "div",
    { className: "row", hidden: true },
    tally,
    button("Restore", () => actions.restore(chosen())),
    actions.purge && button("Delete for good", () => actions.purge(chosen()), { className: "danger" }),
  );
  const update = () => {
    if (!boxes.some((box) => box.checked)) unshown = [];
    const { length } = chosen();
    const checked = boxes.every((box) => box.checked);
    Object.assign(allBox, { checked, indeterminate: length > 0 && !checked });
    tally.textContent = `${length.toLocaleString()} selected`;
    [hint.hidden, buttons.hidden] = [length > 0, length === 0];
  };
  for (const box of boxes) box.onchange = update;
  allBox.onchange = reporting(async () => {
    buttons.hidden = true;
    try {
      unshown = allBox.checked ? await fetchRest() : [];
      for (const box of boxes) box.checked = allBox.checked;
    } finally {
      update();
    }
  });
  return element("div", { className: "row selection-bar" }, all, hint, buttons);
}

// The latest deletion goes first, so a folder is back before what was deleted from it earlier.
async function restore(space, items) {
  const restored = await forEach(items, "Restoring", (item) => {
    const put = (to) => call("POST", apiUrl("trash", [item.id, "restore"], { space: space.id }), { to });
    return put().catch(async (error) => {
      if (error.status !== 409) throw error;
      return (await askWhere(item, error, put, items.length > 1)) ?? null;
    });
  });
  if (!restored.length) return;
  const show = { label: "Show", run: () => location.assign(itemHref(space, restored[0].path)) };
  toast(`Restored ${describeDone(restored, items)}.`, { action: show });
}

function askWhere(item, error, put, ofMany) {
  const taken = error.code === "already_exists";
  const name = numbered(item.name, taken ? 2 : 1, item.type);
  const value = taken ? item.path.split("/").with(-1, name).join("/") : name;
  const why = taken
    ? `Something else is now at “${item.path}”. It stays as it is.`
    : `“${item.path}” can't be restored there. ${error.message}`;
  return ask({
    title: "That place is taken",
    action: "Restore",
    cancel: ofMany ? "Skip" : "Cancel",
    body: [
      element("p", { className: "wrap" }, why),
      field("Restore as", { name: "to", value, required: true, autocomplete: "off" }, "A path. Missing folders are made."),
    ],
    submit: ({ to }) => put(to === value ? to : to.split("/").map((name) => name.trim()).join("/")),
  });
}

async function purge(space, items) {
  const agreed = await confirm({
    title: `Delete ${describe(items)} for good?`,
    text: "Old versions and links go too. This can't be undone.",
    action: "Delete for good",
    danger: true,
  });
  if (!agreed) return;
  const done = await forEach(items, "Deleting", async (item) => {
    await call("DELETE", apiUrl("trash", [item.id], { space: space.id }));
    return item;
  });
  if (done.length) toast(`Deleted ${describeDone(done, items)} for good.`);
}

// What is deleted while the question is open stays in the trash.
async function empty(space, latestShown) {
  const { items } = await get(apiUrl("trash", [], { space: space.id, limit: 1 }));
  const { trash } = await get(apiUrl("usage", [], { space: space.id }));
  const until = items[0]?.deleted_at;
  if (!until) return;
  if (until !== latestShown.deleted_at) throw new Error("The trash has changed. Look through it, then empty it.");
  const done = await confirm({
    title: "Empty the trash?",
    text: `Everything in the trash of ${spaceName(space)} (${formatSize(trash)}) is deleted for good. This can't be undone.`,
    action: "Empty trash",
    danger: true,
    submit: () => call("DELETE", apiUrl("trash", [], { space: space.id, until })),
  });
  if (done) toast("The trash is emptied.");
}
