// The page of a link. Merely opening it doesn't count as a download.

import { call, get } from "../api.js";
import { byId, element, fill } from "../dom.js";
import { icon } from "../icons.js";
import { emptyState, errorState, field, oneAtATime } from "../widgets.js";
import { showDrop } from "./drop.js";
import { showFile } from "./file.js";
import { showFolder } from "./folder.js";
import { linkUrl } from "./terms.js";

const ENDED = {
  not_found: ["search", "This link doesn't work", "It may be mistyped or withdrawn. Ask whoever sent it for a new one."],
  link_expired: ["clock", "This link has expired", "Ask whoever sent it for a new one."],
  link_used_up: ["download", "This link is used up", "It has had all the downloads that it allows. Ask whoever sent it for a new one."],
};

const view = byId("view");
let latest = 0;

// Gives what the link leads to. If it has ended or is locked, shows that and gives nothing.
async function describe() {
  try {
    return await get(linkUrl());
  } catch (error) {
    if (error.code === "link_password_required") fill(view, passwordForm());
    else if (error.code in ENDED) fill(view, element("div", { className: "card narrow" }, ended(error.code)));
    else throw error;
    view.querySelector("input")?.focus();
  }
}

function ended(code) {
  const state = emptyState(...ENDED[code]);
  state.querySelector("h2").setAttribute("aria-level", 1);
  return state;
}

async function show() {
  const turn = ++latest;
  try {
    const link = await describe();
    if (!link) return;
    const build = link.kind === "drop" ? showDrop : link.type === "folder" ? showFolder : showFile;
    const [content, settle] = await build(link, describe);
    if (turn !== latest) return;
    const hadFocus = view.contains(document.activeElement);
    fill(view, content);
    if (hadFocus) view.focus({ preventScroll: true });
    settle?.();
    // A drop link's page holds its uploads, and must not be drawn again.
    onhashchange = build === showFolder ? show : null;
  } catch (error) {
    if (turn === latest) fill(view, errorState(error, show));
  }
}

function passwordForm() {
  const problem = element("p", { className: "error", role: "alert" });
  const password = element("input", { type: "password", autocomplete: "off", required: true });
  const unlock = oneAtATime(async () => {
    problem.textContent = "";
    try {
      await call("POST", linkUrl(["unlock"]), { password: password.value });
      // If the browser refuses the cookie, the password form would reappear with no explanation.
      await get(linkUrl()).catch((error) => {
        throw error.status === 401 ? new Error("The password is right, but this link needs cookies too.") : error;
      });
      await show();
    } catch (error) {
      if (error.code in ENDED) return show();
      problem.textContent = error.message;
      password.select();
    }
  });
  const onsubmit = (event) => (event.preventDefault(), unlock());
  return element(
    "form",
    { className: "card narrow", onsubmit },
    element("h1", { className: "row" }, icon("lock"), "This link has a password"),
    element("p", { className: "quiet" }, "Ask whoever sent you the link, if you don't have it."),
    field("Password", password),
    problem,
    element("button", { className: "primary" }, "Open"),
  );
}

show();
