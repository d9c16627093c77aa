// What covers the whole page gets an entry in the browser's history, so that Back closes it.

// The address that the page got while a layer covered it. The entries under the layer lack it.
let renamed = null;

// Gives a function to call when the layer has been closed in another way. That takes the entry away,
// and resolves once the browser has gone back.
export function closeOnBack(close) {
  // The time, since a count would begin again after a reload, while the history's entries stay.
  const layer = Math.max(Date.now(), (history.state?.layer ?? 0) + 1);
  const { promise: isLeft, resolve } = Promise.withResolvers();
  const under = location.href;
  let isOpen = true;
  const onMove = () => {
    if (history.state?.layer >= layer) return;
    removeEventListener("popstate", onMove);
    if (renamed && location.href === under) history.replaceState(history.state, "", renamed);
    if (!history.state?.layer) renamed = null;
    if (isOpen) close();
    resolve();
  };
  history.pushState({ layer }, "");
  addEventListener("popstate", onMove);
  return () => {
    if (isOpen && history.state?.layer === layer) history.back();
    else resolve();
    isOpen = false;
    return isLeft;
  };
}

// Changes the page's address, and shows no other page.
export function replaceAddress(href) {
  history.replaceState(history.state, "", href);
  if (history.state?.layer) renamed = href;
}
