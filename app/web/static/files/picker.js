// A dialog that chooses a folder.

import { apiUrl, get } from "../api.js";
import { ask } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { spaceLabel, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { iconOf } from "../kinds.js";
import { mayWrite } from "../rights.js";
import { button, field, loadInto, select } from "../widgets.js";
import { newFolder } from "./naming.js";

const PAGE = 200;

// Gives {space, names, id}, or undefined. The folders whose ids are in `barred` are not offered.
// `noteFor(space)` gives the text to show while that space is chosen.
export function pickFolder({ title, action, spaces, space, names, barred = new Set(), noteFor = () => "" }) {
  const trail = element("div", { className: "picker-trail grow" });
  const list = element("div", { className: "picker", tabIndex: -1 });
  const note = element("p", { className: "quiet small", role: "status" });
  const maker = button("New folder", makeFolder, { icon: "folderPlus" });
  if (!spaces.some(({ id }) => id === space.id)) [space, names] = [spaces[0], []];
  let id;

  function open(path) {
    [names, id] = [path, undefined];
    const step = (name, depth) => [
      depth > 0 && icon("right"),
      button(element("span", { className: "clip" }, name), () => open(names.slice(0, depth)), { className: "plain" }),
    ];
    if (list.isConnected) list.focus();
    fill(trail, [spaceName(space), ...names].map(step));
    note.textContent = noteFor(space);
    [note.hidden, maker.hidden] = [!note.textContent, !mayWrite(space)];
    const holder = element("div");
    fill(list, holder);
    loadInto(holder, async () => {
      const lines = await folders(path);
      return lines.length ? lines : element("p", { className: "state quiet" }, "No folders in here.");
    });
  }

  async function folders(path, cursor) {
    const page = await get(apiUrl("folders", path, { space: space.id, folders_first: true, limit: PAGE, cursor }));
    if (path === names) id ??= page.id;
    const found = page.items.filter(({ type }) => type === "folder");
    const line = (folder) =>
      button([iconOf(folder), element("span", { className: "clip" }, folder.name)], () => open([...path, folder.name]), {
        className: "plain",
      });
    const more = button("Show more", async () => {
      const lines = await folders(path, page.next_cursor);
      more.replaceWith(...lines);
      lines[0]?.focus();
    });
    const lines = found.filter(({ id }) => !barred.has(id)).map(line);
    return page.next_cursor && found.length === page.items.length ? [...lines, more] : lines;
  }

  function changeSpace(event) {
    space = spaces.find(({ id }) => id === event.target.value);
    open([]);
    event.target.focus();
  }

  async function makeFolder() {
    const name = await newFolder(space, { names, id });
    if (name) open([...names, name]);
  }

  open(names);
  const choices = spaces.map((one) => [one.id, spaceLabel(one)]);
  return ask({
    title,
    action,
    large: true,
    body: [
      spaces.length > 1 && field("Place", select({ value: space.id, onchange: changeSpace }, choices)),
      element("div", { className: "row" }, trail, maker),
      list,
      note,
    ],
    submit: async () => ({ space, names, id: id ?? (await get(apiUrl("folders", names, { space: space.id, limit: 1 }))).id }),
  });
}
