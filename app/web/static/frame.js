// The side bar: links to spaces and pages, the quota, the theme and signing out.

import { HOME, apiUrl, call } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { dropNotices } from "./drop_notices.js";
import { spaceName, usedOf } from "./format.js";
import { icon } from "./icons.js";
import { openMenu } from "./menu.js";
import { recall, remember } from "./preferences.js";
import { folderHref, pageHref } from "./router.js";
import { iconButton } from "./widgets.js";

export const PAGES = {
  shared: { title: "Shared with me", icon: "shared" },
  links: { title: "Links", icon: "link" },
  trash: { title: "Trash", icon: "trash" },
  uploads: { title: "Unfinished uploads", icon: "upload" },
  storage: { title: "Storage" },
  account: { title: "Account", icon: "user" },
  connect: { title: "Connect a device" },
  admin: { title: "Administration", icon: "shield" },
  audit: { title: "Audit log", icon: "clock" },
  devices: { title: "Devices", icon: "chip" },
};
const THEMES = [
  [null, "Follow the system", "monitor"],
  ["light", "Light", "sun"],
  ["dark", "Dark", "moon"],
];

const opener = iconButton("menu", "Menu", () => setDrawer(true), {
  "aria-controls": "sidebar",
  "aria-expanded": false,
});

export function startFrame() {
  byId("topbar").prepend(opener);
  byId("quota").before(dropNotices());
  byId("scrim").onclick = () => setDrawer(false);
  byId("skip").onclick = () => byId("main").focus();
  byId("sidebar").addEventListener("click", (event) => event.target.closest("a") && setDrawer(false));
  byId("sidebar").addEventListener("keydown", (event) => event.key === "Escape" && setDrawer(false));
  matchMedia("(max-width: 48rem)").onchange = () => setDrawer(false);
  byId("person").append(
    iconButton("sun", "Theme", chooseTheme, { "aria-haspopup": "menu" }),
    iconButton("signOut", "Sign out", signOut),
  );
}

// `here` is the open space on the files page, and otherwise the page's name.
export function drawFrame({ account, spaces, uploads }, here) {
  const link = (href, name, text, current) =>
    element(
      "li",
      {},
      element("a", { href, "aria-current": current ? "page" : null }, icon(name), element("span", { className: "clip" }, text)),
    );
  const toSpace = (space) => link(folderHref(space), space.kind, spaceName(space), space.id === here?.id);
  const toPage = (name) => link(pageHref(name), PAGES[name].icon, PAGES[name].title, name === (here?.kind ?? here));
  const group = (title, ...links) => [title && element("p", {}, title), element("ul", {}, links)];
  const [home] = spaces;
  const teams = spaces.filter(({ kind }) => kind === "team");

  const focused = byId("places").querySelector(":focus")?.href;
  fill(
    byId("places"),
    group(null, toSpace(home), toPage("shared"), toPage("links"), toPage("trash"), (uploads.length > 0 || here === "uploads") && toPage("uploads")),
    teams.length > 0 && group("Team folders", teams.map(toSpace)),
    group(
      "Settings",
      toPage("account"),
      account.is_admin && toPage("admin"),
      account.is_admin && toPage("audit"),
      toPage("devices"),
      link(new URL("reference", HOME), "code", "API reference"),
    ),
  );
  [...byId("places").querySelectorAll("a")].find((one) => one.href === focused)?.focus();
  fill(byId("quota"), quota(teams.find((space) => space.id === here?.id) ?? home));
}

function quota(space) {
  const { used, quota: most } = space;
  const share = used / most || 0;
  const bar = { value: Math.min(share, 1), className: share > 0.9 ? "full" : "", "aria-hidden": true };
  const href = pageHref("storage", { space: space.kind === "team" && space.id });
  return element("a", { href, title: "See what takes the room" }, most !== null && element("progress", bar), usedOf(space));
}

function setDrawer(open) {
  if (open === byId("sidebar").classList.contains("open")) return;
  byId("sidebar").classList.toggle("open", open);
  opener.setAttribute("aria-expanded", open);
  byId("main").inert = byId("topbar").inert = open;
  (open ? byId("sidebar").querySelector("a") : opener).focus();
}

function chooseTheme(event) {
  const entry = ([theme, label, name]) => ({
    label,
    icon: theme === recall("theme", null) ? "check" : name,
    run() {
      remember("theme", theme);
      document.documentElement.dataset.theme = theme ?? "";
    },
  });
  openMenu(event.currentTarget, THEMES.map(entry));
}

export const endSession = () =>
  call("DELETE", apiUrl("session")).catch((error) => {
    if (error.status !== 401) throw error;
  });

async function signOut() {
  await endSession();
  location.assign(HOME);
}
