// Calls to the REST API. Every URL is relative to this script's, so a sub-path needs no setting.

import { formatSize } from "./sizes.js";

export const HOME = new URL("../", import.meta.url);
const STALE = "The list was out of date: the item, or the folder, has been moved, renamed, replaced or deleted. Nothing was done to it.";
const fromPage = (name) => document.querySelector(`meta[name=${name}]`)?.content ?? "";

let csrfToken = fromPage("csrf-token");

// Tells the open list and the side bar to load again.
export const announceChange = () => dispatchEvent(new Event("strongroom:stored"));

// `status` is 0 where no reply came, and `code` is the problem document's.
export class ApiError extends Error {
  constructor(status, problem) {
    super(explain(status, problem));
    this.status = status;
    this.code = problem?.code;
    if (this.code === "unauthenticated") this.action = { label: "Sign in", run: () => location.reload() };
    if (this.code === "csrf_failed") this.action = { label: "Reload", run: () => location.reload() };
  }
}

function explain(status, problem) {
  if (!status) return "The connection to the server failed.";
  if (problem?.code === "unauthenticated") return "You are signed out.";
  if (problem?.code === "csrf_failed") return "This browser has signed in anew since the page was loaded, so nothing was changed.";
  if (problem?.code === "precondition_failed") return STALE;
  // The reply to a HEAD has no problem document.
  if (status === 423 && !problem) return "The file, or its folder, has been locked from a drive.";
  if (problem?.detail) return inPlainWords(problem.detail);
  if ([502, 503, 504].includes(status)) return "The server is not available just now.";
  if (status === 413) return "That is too large for the proxy in front of the server.";
  return `The server answered with status ${status}.`;
}

// The API writes for operators too: it counts in bytes, and names a limit's setting in brackets.
const inPlainWords = (detail) =>
  detail.replace(/ \(STRONGROOM_\w+\)/g, "").replace(/\b(\d{4,}) bytes\b/g, (_, bytes) => formatSize(Number(bytes), Number(bytes)));

// A new sign-in in another tab changes the session, and so its CSRF token. `send` is tried again with
// the new token, but never for another account than the one that the page shows.
async function inSession(send) {
  const sent = csrfToken;
  try {
    return await send();
  } catch (error) {
    if (error.code !== "csrf_failed") throw error;
    const { headers } = await request("HEAD", HOME);
    if (headers.get("X-Account-Id") === fromPage("account-id")) csrfToken = headers.get("X-CSRF-Token");
    if (csrfToken === sent) throw error;
    return send();
  }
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
export const request = (method, url, options = {}) => inSession(() => requestOnce(method, url, options));

async function requestOnce(method, url, { body, headers, signal }) {
  const reply = await fetch(url, {
    method,
    headers: {
      "X-CSRF-Token": csrfToken,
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

// Throws the reason if the file or zip can't be had. A browser says little of a refused download.
// The reply to a HEAD has no problem document, so a refusal is asked for again.
export const checkAvailable = (url) =>
  request("HEAD", url).catch(async () => (await request("GET", url)).body.cancel());

// Sends a Blob, which the browser streams from its disk. fetch() would report no progress.
export const sendBlob = (method, url, blob, options = {}) => inSession(() => sendBlobOnce(method, url, blob, options));

function sendBlobOnce(method, url, blob, { headers, signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const sending = new XMLHttpRequest();
    const abort = () => sending.abort();
    sending.open(method, url);
    sending.responseType = "json";
    for (const header of Object.entries({ "X-CSRF-Token": csrfToken, ...headers })) {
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
