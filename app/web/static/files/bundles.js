// Sends small files many to a request. A bundle is stored whole, or not at all.

import { apiUrl, sendBlob } from "../api.js";
import { contentOf } from "../chosen-files.js";

const LARGEST_FILE = 64 * 1024;
const MOST_FILES = 200;
// With the index, this is under the 1 MiB that nginx lets through by default.
const MOST_BYTES = 800 * 1024;
const MOST_INDEX_BYTES = 200 * 1024;

const isSmall = ({ file, unreadable, transfer, choice, goesAlone }) => file && file.size <= LARGEST_FILE && !(unreadable || transfer || choice || goesAlone);

// Those of the waiting jobs that can go with the first of them. It is empty if there are none.
export function bundleFrom(waiting, pathOf) {
  const jobs = [];
  let [bytes, indexBytes] = [0, 0];
  for (const job of waiting) {
    if (!isSmall(job) && !jobs.length) break;
    if (!isSmall(job) || (jobs.length && job.clashes !== jobs[0].clashes)) continue;
    bytes += job.file.size;
    indexBytes += 100 + 3 * pathOf(job).length;
    if (jobs.length === MOST_FILES || bytes > MOST_BYTES || indexBytes > MOST_INDEX_BYTES) break;
    jobs.push(job);
  }
  return jobs.length > 1 ? jobs : [];
}

// Every name must be free.
export async function sendBundle(jobs, pathOf, signal) {
  const [{ space, options }] = jobs;
  const index = jobs.map((job) => ({ path: pathOf(job), size: job.file.size, modified_at: new Date(job.file.lastModified).toISOString(), overwrite: false }));
  const contents = await Promise.all(jobs.map(({ file }) => contentOf(file)));
  const body = new Blob([JSON.stringify(index), "\n", ...contents]);
  return sendBlob("POST", apiUrl("bundles", [], { space: space.id, cipher: options.cipher, device: options.device }), body, { signal });
}
