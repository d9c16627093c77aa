// The account's API tokens: listing, making and revoking them.

import { HOME, apiUrl, call, get } from "../api.js";
import { ask, confirm, tellOnce } from "../dialogs.js";
import { element } from "../dom.js";
import { pickFolder } from "../files/picker.js";
import { formatDate, formatPlace, lastUse, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, field, select } from "../widgets.js";
import { card, copyable, note, record, records, reloadable } from "./parts.js";

const DAY_MS = 24 * 3600 * 1000;
const LIFETIMES = [
  ["7", "In 7 days"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];
const RIGHTS = {
  read: { label: "Read-only", about: "Lists and downloads, and changes nothing." },
  add: { label: "Add-only", about: "Uploads new files, as for a backup. It can't read, replace or delete any." },
  write: { label: "Read and write", about: "Works with files and links, but deletes nothing for good." },
  full: { label: "Full access", about: "Also deletes for good. Unless limited to a space, it manages your account too." },
};

const nameOf = (token) => token.label || "Unnamed token";

// Gives the card, and a function that loads it again.
export function tokensCard(context) {
  const line = (token, _, all) => {
    const [name, parent] = [nameOf(token), all.find(({ id }) => id === token.parent_id)];
    return record({
      lead: icon("key"),
      title: name,
      badges: badge(RIGHTS[token.rights].label),
      details: [
        describeScope(token, context.spaces),
        `made ${formatDate(token.created_at)}${parent ? ` by “${nameOf(parent)}”` : ""}`,
        lastUse(token),
        token.expires_at ? `expires ${formatDate(token.expires_at)}` : "never expires",
      ],
      actions: button("Revoke", async () => (await revoke(token.id, name)) && reload(), {
        className: "danger",
        "aria-label": `Revoke ${name}`,
      }),
    });
  };
  const [list, reload] = reloadable(async () => {
    const [{ items }] = await Promise.all([get(apiUrl("tokens"), context.signal), context.refresh()]);
    return items.length ? records(items.map(line)) : note("There are no tokens.");
  });
  const actions = button("Create token", () => create(context.spaces, reload), { icon: "plus" });
  return [card({ title: "API tokens", about: "For scripts, the command line and connected devices.", actions }, list), reload];
}

function describeScope(token, spaces) {
  if (token.space === null) return "All spaces";
  const space = spaces.find(({ id }) => id === token.space);
  if (!space) return "Only a team that you are no longer in";
  if (token.path === null) return `Only a folder that is no longer in ${spaceName(space)}`;
  return `Only ${formatPlace(space, token.path.split("/").filter(Boolean))}`;
}

const revoke = (id, name) =>
  confirm({
    title: `Revoke “${name}”?`,
    text: "Whatever uses this token stops working at once. So do all the tokens that were made with it.",
    action: "Revoke",
    danger: true,
    submit: () => call("DELETE", apiUrl("tokens", [id])),
  });

async function create(spaces, reload) {
  const [scopeFields, chosenScope] = scopeChooser(spaces);
  const made = await ask({
    title: "Create a token",
    action: "Create token",
    large: true,
    body: [
      field("Label", { name: "label", maxLength: 100, required: true, autocomplete: "off" }, "What will use it."),
      rightsChooser(),
      scopeFields,
      field("Expires", select({ name: "days", value: "90" }, LIFETIMES)),
    ],
    submit: ({ label, days, rights }) =>
      call("POST", apiUrl("tokens"), {
        label,
        rights,
        expires_at: days ? new Date(Date.now() + days * DAY_MS).toISOString() : null,
        ...chosenScope(),
      }),
  });
  if (!made) return;
  reload();
  const example = made.rights === "add" ? `-T FILE ${new URL("api/v1/files/", HOME)}` : new URL("api/v1/folders/", HOME);
  await tellOnce("Your new token", [
    note("Copy it now: it is not shown again."),
    copyable("Token", made.token),
    element("pre", {}, `curl -H "Authorization: Bearer $TOKEN" \\\n  ${example}`),
  ], { large: true, action: "I have saved it", loss: "The token is not shown again. You would have to make another." });
}

function rightsChooser() {
  const option = ([value, { label, about }]) =>
    element(
      "label",
      { className: "check" },
      element("input", { type: "radio", name: "rights", value, checked: value === "write" }),
      element("span", {}, label, element("span", { className: "quiet small" }, about)),
    );
  return element("fieldset", { className: "options" }, element("legend", {}, "Rights"), Object.entries(RIGHTS).map(option));
}

// Gives the fields, and a function that gives the chosen {space, path} as the API takes them.
function scopeChooser(spaces) {
  let [space, names] = [undefined, []];
  const place = element("span", { className: "grow wrap" });
  const show = () => {
    folderRow.hidden = !space;
    if (space) place.textContent = `The token sees only ${formatPlace(space, names)}, and its paths start there.`;
  };
  const chooseFolder = async () => {
    const folder = await pickFolder({ title: "Limit the token to a folder", action: "Choose", spaces: [space], space, names });
    names = folder?.names ?? names;
    show();
  };
  const onchange = ({ target }) => {
    [space, names] = [spaces.find(({ id }) => id === target.value), []];
    show();
  };
  const folderRow = element("div", { className: "row", hidden: true }, place, button("Choose a folder", chooseFolder, { icon: "folder" }));
  const options = [["", "All spaces"], ...spaces.map((one) => [one.id, spaceName(one)])];
  return [[field("Space", select({ onchange }, options)), folderRow], () => space && { space: space.id, path: `/${names.join("/")}` }];
}
