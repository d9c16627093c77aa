// Starts the app that a signed-in user sees, and shows the page that the URL names.
//
// A page is a module that exports `render(container, context)`, which may be async. The context:
//
//   account, spaces   as the API gives them, the home first
//   uploads           the unfinished ones that this page is not sending
//   params            the query in the fragment, as URLSearchParams
//   signal            aborted when the user leaves the page
//   refresh()         loads the first three again, and redraws the side bar
//   refreshSpaces()   does so for the spaces alone
//   showAgain()       draws the page anew
//
// When the spaces have changed, the window gets the event "strongroom:spaces".

import { apiUrl, get } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { unfinishedUploads } from "./files/unfinished.js";
import { PAGES, drawFrame, startFrame } from "./frame.js";
import { remember } from "./preferences.js";
import { currentRoute } from "./router.js";
import { emptyState, errorState } from "./widgets.js";

const GONE = {
  team: "The team folder is gone, or you are not one of its members.",
  shared: "It is no longer shared with you, or its owner has deleted it.",
};

const known = { account: null, spaces: null, uploads: [] };
let pageLifetime = new AbortController();

const spaceOf = (route) => (route.spaceId ? known.spaces.find(({ id }) => id === route.spaceId) : known.spaces[0]);

function draw() {
  const route = currentRoute();
  drawFrame(known, route.page === "files" ? spaceOf(route) : route.page);
}

async function refresh() {
  const [account, spaces, uploads] = await Promise.all([get(apiUrl("account")), get(apiUrl("spaces")), unfinishedUploads()]);
  learn({ account, spaces: spaces.items, uploads });
  draw();
}

async function refreshSpaces() {
  const { items } = await get(apiUrl("spaces"));
  if (learn({ spaces: items })) draw();
}

// Gives whether the spaces have changed.
function learn(news) {
  const before = known.spaces;
  // Someone else has signed in, in another tab.
  if (before && before[0].id !== news.spaces[0].id) return location.reload();
  Object.assign(known, news);
  if (JSON.stringify(before) === JSON.stringify(known.spaces)) return false;
  dispatchEvent(new Event("strongroom:spaces"));
  return true;
}

async function show() {
  pageLifetime.abort();
  const { signal } = (pageLifetime = new AbortController());
  const route = currentRoute();
  const container = element("div", { className: "page" });
  try {
    if (!known.spaces || !spaceOf(route)) await refresh();
    const page = await load(route);
    signal.throwIfAborted();
    draw();
    // The title never holds a folder's name, since titles go into the browser's history.
    document.title = `${PAGES[route.page]?.title ?? "Files"} · Strongroom`;
    fill(byId("view"), container);
    byId("main").scrollTop = 0;
    const context = Object.assign(Object.create(known), route, { space: spaceOf(route), signal, refresh, refreshSpaces, showAgain: show });
    const hasSpace = Boolean(spaceOf(route));
    addEventListener("strongroom:spaces", () => hasSpace !== Boolean(spaceOf(route)) && show(), { signal });
    await page.render(container, context);
  } catch (error) {
    if (!signal.aborted) fill(byId("view"), errorState(error, show));
  }
}

async function load(route) {
  if (route.page === "files" && spaceOf(route)) return import("./files/page.js");
  if (Object.hasOwn(PAGES, route.page)) return import(`./pages/${route.page}.js`);
  const why = GONE[route.spaceKind];
  const home = element("a", { className: "button", href: "#/" }, "Go to my files");
  return { render: (container) => fill(container, emptyState("search", "There is no such page", why, home)) };
}

// A browser may still hold hashes of paths under this key, from which names could be guessed.
remember("uploads", null);
startFrame();
// Leaving a layer may pass by an address that replaceAddress() has put right since.
addEventListener("hashchange", ({ oldURL }) => oldURL !== location.href && show());
addEventListener("strongroom:stored", () => refresh().catch(() => {}));
addEventListener("focus", () => known.spaces && refreshSpaces().catch(() => {}));
// The browser would leave the app to open a file dropped beside the list, and so end its uploads.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();
