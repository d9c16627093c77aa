// Putting a folder back to a moment: picking it from the activity, a preview, and the outcome.

import { announceChange, apiUrl, call, get } from "../api.js";
import { ask, tell } from "../dialogs.js";
import { element, fill, useStyles } from "../dom.js";
import { count, formatTime, formatTimesApart, spaceName } from "../format.js";
import { toast } from "../toasts.js";
import { button, field, spinner } from "../widgets.js";
import { forgetUndo } from "./undo.js";

await useStyles(new URL("rewind.css", import.meta.url));

const DID = { created: "added", modified: "changed", moved: "moved or renamed", deleted: "deleted" };
const WILL = {
  revert: (n) => `${count(n, "file gets", "files get")} ${n === 1 ? "its" : "their"} earlier content back`,
  move: (n) => `${count(n, "item returns", "items return")} to ${n === 1 ? "its earlier name or place" : "their earlier names or places"}`,
  restore: (n) => `${count(n, "deleted item comes", "deleted items come")} back`,
  remove: (n) => `${count(n, "newer item goes", "newer items go")} to the trash`,
};
const SHOWN = 100;

// `folder` is {names, id}.
export async function rewind(space, folder) {
  const name = folder.names.at(-1) ?? spaceName(space);
  const send = (to, dry_run) =>
    call("POST", apiUrl("rewind", [], { space: space.id }), { path: folder.names.join("/"), item_id: folder.id, to, dry_run });
  const carryOut = async (to, plan, words) => {
    const done = await confirmPlan(plan, words, () => send(to, false).finally(announceChange));
    if (!done) return false;
    forgetUndo();
    if (done.failed) await tell("Not everything could be put back", failures(done), { large: true });
    const undo = async () => carryOut(done.undo_to, await send(done.undo_to, true), { title: "Undo the rewind?", action: "Undo", done: "The rewind is undone." });
    toast(words.done, { action: { label: "Undo", run: undo } });
    return true;
  };
  const activity = activityList(space, folder);
  for (;;) {
    const chosen = await ask({
      title: `Rewind “${name}”`,
      action: "Preview",
      large: true,
      body: [element("p", { className: "quiet" }, "Choose the first change to undo. All later ones are undone with it."), activity],
      async submit({ moment, typed }) {
        if (!(moment || typed)) throw new Error("Choose a change, or type a time.");
        const to = moment || new Date(typed).toISOString();
        return { to, plan: await send(to, true) };
      },
    });
    if (!chosen) return;
    const when = formatTime(chosen.to);
    const words = { title: `Rewind “${name}” to ${when}?`, action: "Rewind", cancel: "Back", done: `Rewound “${name}” to ${when}.` };
    if (await carryOut(chosen.to, chosen.plan, words)) return;
  }
}

function activityList(space, folder) {
  const bursts = [];
  const [list, foot] = [element("div", { className: "moments" }), element("div")];
  const choices = element("fieldset", { className: "activity" }, element("legend", { className: "unseen" }, "Changes"), list, foot);
  const typing = field("Or go back to this time", { name: "typed", type: "datetime-local", step: 1, max: "9998-12-31T00:00" });
  const typed = typing.querySelector("input");
  typed.oninput = () => list.querySelectorAll("input").forEach((radio) => (radio.checked = false));
  list.onchange = () => (typed.value = "");
  const load = async (cursor) => {
    fill(foot, spinner());
    try {
      const page = await get(apiUrl("activity", [], { space: space.id, path: folder.names.join("/"), cursor }));
      const known = bursts.length;
      bursts.push(...page.items);
      const times = formatTimesApart(bursts.map(({ before }) => before));
      list.append(...page.items.map((burst, i) => moment(burst, times[known + i])));
      const end = `${bursts.length ? "The history goes back to" : "Nothing has changed here since"} ${formatTime(page.earliest)}.`;
      fill(foot, page.next_cursor ? button("Show earlier changes", () => load(page.next_cursor)) : element("p", { className: "quiet small" }, end));
      if (cursor || document.activeElement === typed) list.children[known]?.querySelector("input").focus();
    } catch (error) {
      fill(foot, element("p", { className: "error", role: "alert" }, error.message), button("Try again", () => load(cursor)));
    }
  };
  load();
  return [choices, typing];
}

function moment({ before, author, is_rewind, counts, first }, time) {
  const parts = Object.keys(DID).filter((kind) => counts[kind]);
  const total = parts.reduce((sum, kind) => sum + counts[kind], 0);
  const did = new Intl.ListFormat("en").format(parts.map((kind) => `${DID[kind]} ${count(counts[kind], "item")}`));
  const names = [...new Set(first.map(({ path }) => path || "this folder"))].join(", ") + (total > first.length ? ", …" : "");
  return element(
    "label",
    { className: "check" },
    element("input", { type: "radio", name: "moment", value: before }),
    element(
      "span",
      { className: "grow" },
      element("span", { className: "wrap" }, `${author ?? "Someone with a drop link"} ${is_rewind ? `rewound, which ${did}` : did}`),
      element("span", { className: "quiet small clip" }, `${time} · ${names}`),
    ),
  );
}

// Gives what `submit` gives, or undefined.
async function confirmPlan(plan, { title, action, cancel }, submit) {
  const summary = Object.keys(WILL).filter((kind) => plan.counts[kind]).map((kind) => element("li", {}, WILL[kind](plan.counts[kind])));
  const lost = plan.failed > 0 && failures(plan);
  if (!summary.length) {
    await tell("Nothing would change", lost || element("p", {}, "The folder is already as it was then."), { large: Boolean(lost) });
    return undefined;
  }
  const total = Object.values(plan.counts).reduce((sum, number) => sum + number);
  const body = [
    element("ul", { className: "outcome" }, summary),
    lines("What will change", plan.items.map(step), total),
    lost,
    element("p", { className: "quiet small" }, "Nothing is deleted for good, and the rewind can be undone."),
  ];
  return ask({ title, action, cancel, large: true, body, submit });
}

const step = ({ action, path, from }) => [
  path,
  { revert: "Earlier content", move: `Now at ${from}`, restore: "Comes back", remove: "Goes to the trash" }[action],
];

const failures = ({ failed, failures: listed }) => [
  element("p", { className: "warning" }, `${count(failed, "item")} can't be put back.`),
  lines("What can't be put back", listed.map(({ path, detail }) => [path, detail]), failed),
];

const lines = (label, pairs, total) =>
  element(
    "ul",
    { className: "steps-of-rewind", tabIndex: 0, "aria-label": label },
    pairs.slice(0, SHOWN).map(([path, what]) => element("li", {}, element("span", { className: "wrap" }, path), element("span", { className: "quiet small wrap" }, what))),
    total > SHOWN && element("li", { className: "quiet" }, `and ${(total - SHOWN).toLocaleString()} more`),
  );
