// Calls to the REST API. Every URL is relative to this script's, so a sub-path needs no setting.

export const HOME = new URL("../", import.meta.url);
const CSRF_TOKEN = document.querySelector("meta[name=csrf-token]")?.content ?? "";
const STALE = "The list was out of date: the item, or the folder, has been moved, renamed or replaced. Nothing was done to it.";

// Tells the open list and the side bar to load again.
export const announceChange = () => dispatchEvent(new Event("strongroom:stored"));

// `status` is 0 where no reply came, and `code` is the problem document's.
export class ApiError extends Error {
  constructor(status, problem) {
    super(explain(status, problem));
    this.status = status;
    this.code = problem?.code;
  }
}

function explain(status, problem) {
  if (!status) return "The connection to the server failed.";
  if (problem?.code === "unauthenticated") return "You are signed out. Reload the page.";
  if (problem?.code === "precondition_failed") return STALE;
  // The reply to a HEAD has no problem document.
  if (status === 423 && !problem) return "The file, or its folder, has been locked from a drive.";
  return problem?.detail ?? `The server answered with status ${status}.`;
}

// Each of `names` is encoded as one step of the path. Empty values are left out of the query.
export function apiUrl(route, names = [], query = {}) {
  // The URL parser would resolve these names, and the call would reach another route.
  if (names.some((name) => name === "." || name === "..")) throw new Error("A name can't be “.” or “..”.");
  const url = new URL(["api/v1", route, ...names.map(encodeURIComponent)].join("/"), HOME);
  for (const [key, values] of Object.entries(query)) {
    for (const value of [values].flat()) {
      if ((value ?? "") !== "") url.searchParams.append(key, value);
    }
  }
  return url;
}

// Gives the Response of a call that succeeded.
export async function request(method, url, { body, headers, signal } = {}) {
  const reply = await fetch(url, {
    method,
    headers: {
      "X-CSRF-Token": CSRF_TOKEN,
      ...(body && { "Content-Type": "application/json" }),
      ...headers,
    },
    body: JSON.stringify(body),
    signal,
  }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0);
  });
  if ([412, 423].includes(reply.status) && !headers?.["Tus-Resumable"]) announceChange();
  if (!reply.ok) throw new ApiError(reply.status, await reply.json().catch(() => null));
  return reply;
}

// Gives the reply's JSON, or null if it has no body.
export async function call(method, url, body, options = {}) {
  const reply = await request(method, url, { ...options, body });
  const text = await reply.text().catch(() => {
    options.signal?.throwIfAborted();
    throw new ApiError(0);
  });
  return text ? JSON.parse(text) : null;
}

export const get = (url, signal) => call("GET", url, undefined, { signal });

// Sends a Blob, which the browser streams from its disk. fetch() would report no progress.
export function sendBlob(method, url, blob, { headers, signal, onProgress } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const sending = new XMLHttpRequest();
    const abort = () => sending.abort();
    sending.open(method, url);
    sending.responseType = "json";
    for (const header of Object.entries({ "X-CSRF-Token": CSRF_TOKEN, ...headers })) {
      sending.setRequestHeader(...header);
    }
    sending.upload.onprogress = (event) => onProgress?.(event.loaded);
    sending.onloadend = () => {
      signal?.removeEventListener("abort", abort);
      if (sending.status >= 200 && sending.status < 300) resolve(sending);
      else reject(signal?.aborted ? signal.reason : new ApiError(sending.status, sending.response));
    };
    signal?.addEventListener("abort", abort);
    sending.send(blob);
  });
}
