// The panel that shows the upload queue.

import { byId, element, fill } from "../dom.js";
import { count, formatDuration, formatSpeed } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { formatSize } from "../sizes.js";
import { button, iconButton } from "../widgets.js";
import { cancel, clear, isMoving, isPending, isSettled, namesOf, pause, queue, resume, retry } from "./queue.js";

const MOST_LINES = 100;
const TICK_MS = 250;
const SPEED_WINDOW_MS = 5000;
const WORDS = { waiting: "Waiting", asking: "The name is taken", skipped: "Skipped", cancelled: "Cancelled" };

const title = element("h2", { "aria-live": "polite" });
const summary = element("p", { className: "quiet small" });
const caveat = element("p", { className: "warning small" });
const bar = element("progress", { "aria-label": "All uploads" });
const list = element("ul", { tabIndex: 0, "aria-label": "Files to upload" });
const forAll = (label, act) => button(label, () => act(queue.jobs), { className: "plain" });
const controls = {
  pause: forAll("Pause all", pause),
  resume: forAll("Resume all", resume),
  retry: forAll("Retry failed", retry),
  cancel: forAll("Cancel all", cancel),
};
const footer = element("footer", {}, Object.values(controls));
const folder = iconButton("down", "Show or hide the files", fold, { "aria-expanded": true });
const closer = iconButton("close", "Close", clear);
const panel = element(
  "section",
  { className: "queue", "aria-label": "Uploads", hidden: true },
  element("header", {}, element("div", { className: "grow" }, title, summary), folder, closer),
  bar,
  caveat,
  list,
  footer,
);

const lines = new Map();
let samples = [];
let timer = null;

byId("main").after(panel);
queue.onChange = () => (timer ??= setTimeout(draw, panel.hidden ? 0 : TICK_MS / 5));

function fold() {
  folder.setAttribute("aria-expanded", !panel.classList.toggle("folded"));
}

function draw() {
  const { jobs } = queue;
  const countIn = (state) => jobs.filter((job) => job.state === state).length;
  const [moving, pending] = [jobs.filter(isMoving), jobs.filter(isPending)];
  const [done, failed, paused] = ["done", "failed", "paused"].map(countIn);
  const counted = jobs.filter((job) => job.state === "done" || isPending(job));
  const sum = (some, key) => some.reduce((total, job) => total + job[key], 0);
  const [sent, size] = [sum(counted, "sent"), sum(counted, "size")];
  const speed = measureSpeed(moving.length > 0);
  const hadFocus = panel.contains(document.activeElement);
  const folders = jobs.filter((job) => job.state === "done" && !job.file).length;
  const uploaded = done > folders ? count(done - folders, "file") : count(folders, "empty folder");

  let heading = done ? `${uploaded} uploaded` : "Nothing was uploaded";
  if (failed) heading = `${count(failed, "upload")} failed`;
  if (pending.length) heading = moving.length || !paused ? "Uploading" : "Paused";
  setText(title, heading);
  const parts = [
    pending.length ? `${formatSize(sent)} of ${formatSize(size)}` : done && formatSize(size),
    speed && formatSpeed(speed),
    speed && `${formatDuration((sum(moving, "size") - sum(moving, "sent")) / speed)} left`,
    counted.length > MOST_LINES && pending.length && `${count(pending.length, "file")} to go`,
    done > folders && folders && count(folders, "empty folder"),
    ...["skipped", "cancelled"].map((state) => countIn(state) && `${countIn(state).toLocaleString()} ${state}`),
  ];
  setText(summary, parts.filter(Boolean).join(" · "));
  bar.value = sent / size || 0;

  setText(caveat, jobs.find((job) => job.caveat)?.caveat ?? "");
  caveat.hidden = !caveat.textContent;
  panel.hidden = !jobs.length;
  bar.hidden = !pending.length;
  closer.hidden = pending.length > 0;
  controls.pause.hidden = !moving.length;
  controls.resume.hidden = !paused;
  controls.retry.hidden = !failed;
  controls.cancel.hidden = !pending.length;
  footer.hidden = !pending.length && !failed;
  drawLines(jobs.length > MOST_LINES ? jobs.filter((job) => !isSettled(job)).slice(0, MOST_LINES) : jobs);
  if (hadFocus && !panel.querySelector(":focus")?.offsetParent) folder.focus();
  timer = moving.length ? setTimeout(draw, TICK_MS) : null;
}

function measureSpeed(isSending) {
  const now = performance.now();
  samples = isSending ? [...samples.filter(([time]) => time > now - SPEED_WINDOW_MS), [now, queue.moved]] : [];
  const [then, moved] = samples[0] ?? [now];
  return now - then > TICK_MS ? (1000 * (queue.moved - moved)) / (now - then) : 0;
}

function drawLines(jobs) {
  for (const [job, line] of lines) {
    if (jobs.includes(job)) continue;
    line.element.remove();
    lines.delete(job);
  }
  for (const job of jobs) {
    if (!lines.has(job)) list.append(lines.set(job, newLine(job)).get(job).element);
    lines.get(job).draw();
  }
  list.hidden = !jobs.length;
}

function newLine(job) {
  const name = element("div", { className: "clip" });
  const status = element("div");
  const progress = element("progress", { "aria-label": "Progress" });
  const buttons = element("div", { className: "controls" });
  const control = (symbol, label, act) => iconButton(symbol, label, () => act([job]));
  let drawn = null;
  return {
    element: element(
      "li",
      {},
      iconOf({ name: job.names.at(-1), type: job.file ? "file" : "folder" }),
      element("div", { className: "grow" }, name, progress, status),
      buttons,
    ),
    draw() {
      const { state } = job;
      setText(name, namesOf(job).join("/"));
      setText(status, statusOf(job));
      status.className = state === "failed" ? "error small" : "quiet small";
      progress.hidden = state !== "sending" && state !== "paused";
      progress.value = job.sent / job.size || 0;
      const shape = isMoving(job) ? "moving" : state;
      if (shape === drawn) return;
      drawn = shape;
      const hadFocus = buttons.contains(document.activeElement);
      fill(
        buttons,
        isMoving(job) && control("pause", "Pause", pause),
        state === "paused" && control("play", "Resume", resume),
        state === "failed" && control("retry", "Retry", retry),
        !isSettled(job) && control("close", "Cancel", cancel),
        state === "done" && icon("check", "stored"),
      );
      if (hadFocus) buttons.querySelector("button")?.focus();
    },
  };
}

function statusOf({ state, sent, size, error, choice, transfer, resumedAs = transfer?.resumedAs }) {
  const resumed = resumedAs ? ` · resumed as ${resumedAs}` : "";
  const share = `${formatSize(sent)} of ${formatSize(size)}${resumed}`;
  if (state === "failed") return error.message;
  if (state === "paused") return `Paused at ${share}`;
  if (state === "sending") return error ? `${error.message} Trying again…` : share;
  if (state === "done") return (choice === "replace" ? "Stored as a new version" : `Stored · ${formatSize(size)}`) + resumed;
  return WORDS[state];
}

function setText(part, text) {
  if (part.textContent !== text) part.textContent = text;
}
