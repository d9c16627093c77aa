// Uploads the chosen files to the open folder, one after another.

import { apiUrl, putFile } from "./api.js";
import { byId, element } from "./dom.js";
import { openFolder, showFolder } from "./listing.js";

let unfinished = 0;

addEventListener("beforeunload", (event) => {
  if (unfinished) event.preventDefault();
});

export async function uploadChosenFiles() {
  const { files, cipher } = byId("upload").elements;
  const jobs = [...files.files].map((file) => enqueue(file, openFolder(), cipher.value));
  files.value = "";
  for (const job of jobs) await job();
  await showFolder();
}

function enqueue(file, folder, cipher) {
  const progress = element("progress", { value: 0 });
  byId("uploads").append(element("li", {}, file.name, progress));
  unfinished += 1;
  return async () => {
    const outcome = element("span", { className: "quiet" });
    try {
      const url = apiUrl("files", [...folder, file.name], { cipher });
      const stored = await putFile(url, file, (share) => (progress.value = share));
      outcome.textContent = stored.replaced ? "Stored as a new version." : "Stored.";
    } catch (error) {
      Object.assign(outcome, { className: "error", textContent: `Not stored. ${error.message}` });
    }
    progress.replaceWith(outcome);
    unfinished -= 1;
  };
}
