// Since the list was loaded, another item may have taken a path. So requests carry the item's id too.

import { apiUrl, get } from "../api.js";

export const queryFor = (space, item) => ({ space: space.id, item_id: item.id });

// Gives the item as it is now, and throws unless it is still at its path. Call it before an action
// that can't carry the item's id, such as a download. The top folder is not checked, or given.
export async function checkInPlace(space, item) {
  if (item.id && item.names.length) return get(apiUrl("items", item.names, queryFor(space, item)));
}

// Gives what is at the path now, or null.
export const itemAt = (space, names) =>
  get(apiUrl("items", names, { space: space.id })).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
