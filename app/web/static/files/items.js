// A path may name another item by now than the list showed, so requests carry the item's id too.

import { apiUrl, get } from "../api.js";

export const queryFor = (space, item) => ({ space: space.id, item_id: item.id });

// Throws unless the item is still at its path. For what can't be made to depend on that itself.
export async function checkInPlace(space, item) {
  if (item.id && item.names.length) await get(apiUrl("items", item.names, queryFor(space, item)));
}

// Gives what is at the path now, or null.
export const itemAt = (space, names) =>
  get(apiUrl("items", names, { space: space.id })).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
