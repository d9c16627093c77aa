// Calls to the REST API. Every URL is relative to this script's, so a sub-path needs no setting.

export const HOME = new URL("../", import.meta.url);
const CSRF_TOKEN = document.querySelector("meta[name=csrf-token]")?.content ?? "";
const UNREACHABLE = "The connection to the server failed.";

export function apiUrl(route, names = [], query = {}) {
  const url = new URL(["api/v1", route, ...names.map(encodeURIComponent)].join("/"), HOME);
  url.search = new URLSearchParams(query);
  return url;
}

export async function call(method, url, body) {
  const headers = { "X-CSRF-Token": CSRF_TOKEN };
  if (body) headers["Content-Type"] = "application/json";
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const json = await reply.json().catch(() => null);
  if (!reply.ok) throw failure(reply.status, json);
  return json;
}

// fetch() reports no progress. Either way the browser streams the file from its disk.
export function putFile(url, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url);
    request.responseType = "json";
    request.setRequestHeader("X-CSRF-Token", CSRF_TOKEN);
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onerror = () => reject(new Error(UNREACHABLE));
    request.onload = () => {
      if (request.status < 300) resolve({ ...request.response, replaced: request.status === 200 });
      else reject(failure(request.status, request.response));
    };
    request.send(file);
  });
}

function failure(status, problem) {
  if (problem?.code === "unauthenticated") return new Error("You are signed out. Reload the page.");
  return new Error(problem?.detail ?? `The server answered with status ${status}.`);
}
