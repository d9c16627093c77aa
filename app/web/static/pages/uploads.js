// The caller's unfinished uploads, in every space.

import { describeDone, forEach } from "../batch.js";
import { confirm } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { uploadUrl } from "../files/unfinished.js";
import { describe, formatTime, spaceName } from "../format.js";
import { iconOf } from "../kinds.js";
import { folderHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { toast } from "../toasts.js";
import { terminate } from "../tus.js";
import { badge, button, emptyState, heading } from "../widgets.js";
import { note, record, records, reloadable } from "./parts.js";

export function render(container, context) {
  const named = () => context.uploads.map((upload) => ({ ...upload, name: upload.path.split("/").at(-1) }));
  const cancelling = (uploads) => async () => (await cancel(uploads())) && reload();
  const all = button("Cancel all", cancelling(named), { className: "danger", hidden: true });
  const line = (upload) => {
    const space = context.spaces.find(({ id }) => id === upload.space) ?? { kind: "team", name: "A team", id: upload.space };
    const folder = upload.path.split("/").slice(0, -1);
    return record({
      lead: iconOf({ name: upload.name, type: "file" }),
      title: upload.name,
      badges: !upload.is_resumable && badge("Sync client"),
      details: [
        element("a", { href: folderHref(space, folder) }, [spaceName(space), ...folder].join(" / ")),
        formatSize(upload.offset) + (upload.size === null ? " so far" : ` of ${formatSize(upload.size)}`),
        upload.cipher,
        `kept until ${formatTime(upload.expires_at)}`,
      ],
      actions: button("Cancel", cancelling(() => [upload]), { "aria-label": `Cancel ${upload.name}` }),
    });
  };
  const [list, reload] = reloadable(async () => {
    await context.refresh();
    all.hidden = context.uploads.length < 2;
    if (!context.uploads.length) return emptyState("upload", "No unfinished uploads");
    const has = (isResumable) => context.uploads.some((upload) => upload.is_resumable === isResumable);
    const about = [
      "Each counts towards the quota.",
      has(true) && " To go on with one, upload the same file to the same folder.",
      has(false) && " Only the sync client that began an upload can go on with it.",
    ];
    return [note(about), records(named().map(line))];
  }, "card stack");
  fill(container, heading("Unfinished uploads", all), list);
}

async function cancel(uploads) {
  const agreed = await confirm({
    title: `Cancel the upload of ${describe(uploads)}?`,
    text: "What has arrived is thrown away. If another browser or program is still sending it, that starts again or fails.",
    action: "Cancel the upload",
    cancel: "Keep it",
    danger: true,
  });
  if (!agreed) return false;
  const done = await forEach(uploads, "Cancelling", async (upload) => (await terminate(uploadUrl(upload)), upload));
  if (done.length) toast(`Cancelled ${describeDone(done, uploads)}.`);
  return true;
}
