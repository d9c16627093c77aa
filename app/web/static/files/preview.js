// Where the file manager's thumbnails and previews come from.

import { apiUrl } from "../api.js";
import { view } from "../viewer.js";
import { download, fileUrl } from "./actions.js";

// Naming the version keeps a player's ranges from straddling an overwrite.
const versionOf = (item) => item.etag.replaceAll('"', "");

export const thumbnailUrl = (space, item, size) =>
  apiUrl("thumbnails", item.names, { size, space: space.id, version: versionOf(item) });

// Gives the item that was on show at the end. `options` are the viewer's.
export const preview = (space, first, options) =>
  view(first, {
    fileUrl: (item) => fileUrl(space, item, { inline: true, version: versionOf(item) }),
    thumbnailUrl: (item, size) => thumbnailUrl(space, item, size),
    download: (item) => download(space, [item]),
    ...options,
  });
