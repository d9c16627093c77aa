// What API tokens and S3 keys share: listing, making and revoking them.
//
// A `kind` says what differs: its `route`, its `noun`, its card's `title` and `about`, what each of
// the `rights` on offer allows, what its `folder` is to a client, what `revoking` ends, any more
// `details` for the list, and how to `present` a new one.

import { apiUrl, call, get } from "../api.js";
import { ask, confirm, tellOnce } from "../dialogs.js";
import { element } from "../dom.js";
import { pickFolder } from "../files/picker.js";
import { formatDate, formatPlace, lastUse, spaceName } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, field, select } from "../widgets.js";
import { card, note, record, records, reloadable } from "./parts.js";

const DAY_MS = 24 * 3600 * 1000;
const LIFETIMES = [
  ["7", "In 7 days"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
  ["", "Never"],
];
const RIGHTS = { read: "Read-only", add: "Add-only", write: "Read and write", full: "Full access" };

// Gives the card, and a function that loads it again.
export function credentialsCard(kind, context, onRevoked) {
  const line = (credential, _, all) => {
    const name = credential.label || `Unnamed ${kind.noun}`;
    const parent = all.find(({ id }) => id === credential.parent_id);
    const maker = parent?.label ? ` by “${parent.label}”` : credential.parent_id && " by a token";
    return record({
      lead: icon("key"),
      title: name,
      badges: badge(RIGHTS[credential.rights]),
      details: [
        kind.details?.(credential),
        describeScope(credential, context.spaces),
        `made ${formatDate(credential.created_at)}${maker ?? ""}`,
        lastUse(credential),
        credential.expires_at ? `expires ${formatDate(credential.expires_at)}` : "never expires",
      ],
      actions: button("Revoke", async () => (await revoke(kind, credential.id, name)) && Promise.all([reload(), onRevoked?.()]), {
        className: "danger",
        "aria-label": `Revoke ${name}`,
      }),
    });
  };
  const [list, reload] = reloadable(async () => {
    const [{ items }] = await Promise.all([get(apiUrl(kind.route), context.signal), context.refresh()]);
    return items.length ? records(items.map(line)) : note(`There are no ${kind.noun}s.`);
  });
  const actions = button(`Create ${kind.noun}`, () => create(kind, context.spaces, reload), { icon: "plus" });
  return [card({ title: kind.title, about: kind.about, actions }, list), reload];
}

function describeScope(credential, spaces) {
  if (credential.space === null) return "All spaces";
  const space = spaces.find(({ id }) => id === credential.space);
  if (!space) return "Only a team that you are no longer in";
  if (credential.path === null) return `Only a folder that is no longer in ${spaceName(space)}`;
  return `Only ${formatPlace(space, credential.path.split("/").filter(Boolean))}`;
}

const revoke = (kind, id, name) =>
  confirm({
    title: `Revoke “${name}”?`,
    text: kind.revoking,
    action: "Revoke",
    danger: true,
    submit: () => call("DELETE", apiUrl(kind.route, [id])),
  });

async function create(kind, spaces, reload) {
  const [scopeFields, chosenScope] = scopeChooser(kind, spaces);
  const made = await ask({
    title: `Create a ${kind.noun}`,
    action: `Create ${kind.noun}`,
    large: true,
    body: [
      field("Label", { name: "label", maxLength: 100, required: true, autocomplete: "off" }, "What will use it."),
      rightsChooser(kind),
      scopeFields,
      field("Expires", select({ name: "days", value: "90" }, LIFETIMES)),
    ],
    submit: ({ label, days, rights }) =>
      call("POST", apiUrl(kind.route), {
        label,
        rights,
        expires_at: days ? new Date(Date.now() + days * DAY_MS).toISOString() : null,
        ...chosenScope(),
      }),
  });
  if (!made) return;
  reload();
  const { body, loss } = kind.present(made);
  await tellOnce(`Your new ${kind.noun}`, body, { large: true, action: "I have saved it", loss });
}

function rightsChooser(kind) {
  const option = ([value, about]) =>
    element(
      "label",
      { className: "check" },
      element("input", { type: "radio", name: "rights", value, checked: value === "write" }),
      element("span", {}, RIGHTS[value], element("span", { className: "quiet small" }, about)),
    );
  return element("fieldset", { className: "options" }, element("legend", {}, "Rights"), Object.entries(kind.rights).map(option));
}

// Gives the fields, and a function that gives the chosen {space, path} as the API takes them.
function scopeChooser(kind, spaces) {
  let [space, names] = [undefined, []];
  const place = element("span", { className: "grow wrap" });
  const show = () => {
    folderRow.hidden = !space;
    if (space) place.textContent = `The ${kind.noun} sees only ${formatPlace(space, names)}, and ${kind.folder}.`;
  };
  const chooseFolder = async () => {
    const folder = await pickFolder({ title: `Limit the ${kind.noun} to a folder`, action: "Choose", spaces: [space], space, names });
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
