// The uploads of this page. They go on while the user moves about the app.
//
//   waiting -> sending -> done           paused and failed go back to waiting
//                      -> asking -> waiting or skipped
//                      -> failed         anything unsettled can be cancelled

import { announceChange } from "../api.js";
import { bundleFrom, sendBundle } from "./bundles.js";
import { Clashes, numbered } from "./clashes.js";
import { trace } from "./feed.js";
import { itemAt } from "./items.js";
import { Transfer, isClash, makeFolder } from "./transfer.js";

// A browser opens six connections to a host, and browsing needs some.
const AT_ONCE = 3;
const ANNOUNCE_EVERY_MS = 1500;

export const queue = {
  jobs: [],
  // All the bytes that have been sent, for working out the speed.
  moved: 0,
  onChange() {},
};

let running = 0;
let announcing = null;

export const isSettled = ({ state }) => ["done", "skipped", "cancelled"].includes(state);
export const isMoving = ({ state }) => state === "waiting" || state === "sending";
export const isPending = (job) => !isSettled(job) && job.state !== "failed";

addEventListener("beforeunload", (event) => queue.jobs.some(isPending) && event.preventDefault());

// `entries` are as dropping.js gives them, and `options` as sealing.js has them. The panel shows
// `caveat` for as long as it shows these uploads.
export function enqueue(entries, space, folder, options, caveat) {
  const clashes = new Clashes(space, entries.length, "upload");
  // The names that folders have got because a file had theirs, by their paths.
  const folderNames = new Map();
  if (queue.jobs.every(isSettled)) queue.jobs = [];
  for (const entry of entries) {
    const size = entry.file?.size ?? 0;
    queue.jobs.push({ ...entry, space, folder, options, caveat, clashes, folderNames, size, sent: 0, number: 1, state: "waiting" });
  }
  advance();
}

// Uploads that have not begun go where their folder has gone, and don't make the old one again.
export function followFolders(space, changes) {
  const moves = changes.filter(({ from, type }) => from && type === "folder");
  const waiting = moves.length ? queue.jobs.filter((job) => job.space.id === space.id && !isSettled(job) && !job.transfer) : [];
  for (const job of waiting) job.folder = trace(job.folder, moves).names;
}

export const namesOf = (job) => job.names.with(-1, numbered(job.names.at(-1), job.number));

export const pause = (jobs) => change(jobs.filter(isMoving), "paused");
export const resume = (jobs) => change(jobs.filter(({ state }) => state === "paused"), "waiting");
export const retry = (jobs) => change(jobs.filter(({ state }) => state === "failed"), "waiting");

export function cancel(jobs) {
  const unsettled = jobs.filter((job) => !isSettled(job));
  change(unsettled, "cancelled");
  for (const job of unsettled) if (!job.run) discard(job);
}

export function clear() {
  cancel(queue.jobs);
  queue.jobs = [];
  queue.onChange();
}

function change(jobs, state) {
  for (const job of jobs) {
    job.state = state;
    job.run?.abort();
  }
  advance();
}

function advance() {
  while (running < AT_ONCE) {
    const next = queue.jobs.find(isWaiting);
    if (!next) break;
    const bundle = bundleFrom(waitingFrom(next), pathOf);
    if (bundle.length) runBundle(bundle);
    else run(next);
  }
  queue.onChange();
}

const isWaiting = (job) => job.state === "waiting" && !job.run;
const pathOf = (job) => [...job.folder, ...namesOf(job)].join("/");

function* waitingFrom(first) {
  for (const job of queue.jobs.slice(queue.jobs.indexOf(first))) if (isWaiting(job)) yield job;
}

// If a bundle fails, each of its files goes by itself, and so gets its own retries and questions.
async function runBundle(jobs) {
  running += 1;
  const sending = new AbortController();
  for (const job of jobs) Object.assign(job, { state: "sending", run: sending, error: null });
  try {
    await sendBundle(jobs, pathOf, sending.signal);
    for (const job of jobs) {
      Object.assign(job, { state: "done", sent: job.size });
      queue.moved += job.size;
    }
  } catch (error) {
    const wasRefused = error.status >= 400 && error.status < 500;
    for (const job of jobs) {
      Object.assign(job, { goesAlone: true, mayHaveArrived: !wasRefused });
      if (job.state === "sending") job.state = "waiting";
    }
  }
  for (const job of jobs) job.run = null;
  running -= 1;
  advance();
  announceSoon();
}

async function run(job) {
  running += 1;
  Object.assign(job, { state: "sending", run: new AbortController(), error: null });
  try {
    await send(job, job.run.signal);
    Object.assign(job, { state: "done", sent: job.size, resumedAs: job.transfer?.resumedAs, transfer: null });
  } catch (error) {
    if (job.state === "sending" && isClash(error)) await settleClash(job, error);
    else if (job.state === "sending") Object.assign(job, { state: "failed", error });
  }
  if (job.state === "cancelled") await discard(job);
  job.run = null;
  running -= 1;
  advance();
  announceSoon();
}

function send(job, signal) {
  const names = [...job.folder, ...namesOf(job)];
  const onRetry = (error) => (job.error = error);
  if (job.unreadable) throw job.unreadable;
  if (!job.file) return makeFolder(job.space, names, { signal, onRetry });
  job.transfer ??= new Transfer(job.file, job.space, names, { ...job.options, replacedId: job.replacedId, replacedEtag: job.replacedEtag, mayHaveArrived: job.mayHaveArrived });
  job.mayHaveArrived = false;
  // The first progress report gives the bytes that the server had already, so the speed ignores it.
  let before = Infinity;
  return job.transfer.send({
    signal,
    onProgress(sent) {
      queue.moved += Math.max(sent - before, 0);
      Object.assign(job, { sent: (before = sent), error: null });
    },
    onRetry,
  });
}

async function settleClash(job, refusal) {
  job.state = "asking";
  queue.onChange();
  await discard(job);
  const decided = ({ choice, replacedId, replacedEtag }) => {
    if (job.state !== "asking") return;
    Object.assign(job, { choice, replacedId, replacedEtag, number: job.number + (choice === "both") });
    change([job], choice === "skip" ? "skipped" : "waiting");
  };
  const failed = (error) => {
    if (job.state !== "asking") return;
    job.error = error;
    change([job], "failed");
  };
  // Not awaited, so that the other files go on while the question is open.
  decide(job, refusal).then(decided, failed);
}

async function decide(job, refusal) {
  const matters = () => job.state === "asking";
  if (refusal.code === "conflict") {
    const { depth, taken } = await findObstacle(job);
    if (!taken) throw refusal;
    if (taken.type === "file") return decideForFolder(job, job.names.slice(0, depth));
  }
  if (job.choice === "both") return { choice: "both" };
  return job.clashes.decide([...job.folder, ...job.names], "file", matters, job.choice === "replace");
}

// The file that stands where the job needs a folder, or else what has the job's own path.
async function findObstacle(job) {
  const names = namesOf(job);
  for (let depth = 1; ; depth++) {
    const taken = await itemAt(job.space, [...job.folder, ...names.slice(0, depth)]);
    if (taken?.type !== "folder" || depth === names.length) return { depth, taken };
  }
}

// A file has the name of a folder that is being uploaded. One answer goes for all in that folder.
async function decideForFolder(job, names) {
  const { space, folder, clashes, folderNames } = job;
  const chooseName = async () => {
    const { choice } = await clashes.decide([...folder, ...names], "folder");
    if (choice === "skip") return null;
    for (let number = 1; ; number++) {
      const name = numbered(names.at(-1), number, "folder");
      if (!(await itemAt(space, [...folder, ...names.with(-1, name)]))) return name;
    }
  };
  const key = names.join("/");
  if (!folderNames.has(key)) folderNames.set(key, chooseName().catch((error) => (folderNames.delete(key), Promise.reject(error))));
  const name = await folderNames.get(key);
  if (!name) return { choice: "skip" };
  if (name === names.at(-1)) folderNames.delete(key);
  job.names = job.names.with(names.length - 1, name);
  return {};
}

async function discard(job) {
  const { transfer } = job;
  Object.assign(job, { transfer: null, sent: 0 });
  if (!transfer) return;
  await transfer.giveUp();
  announceSoon();
}

function announceSoon() {
  if (running && announcing) return;
  clearTimeout(announcing);
  announcing = setTimeout(() => ((announcing = null), announceChange()), running ? ANNOUNCE_EVERY_MS : 0);
}
