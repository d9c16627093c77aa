// What to do when a name is taken.

import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { count } from "../format.js";
import { splitName } from "../kinds.js";
import { checkbox } from "../widgets.js";
import { itemAt } from "./items.js";

const LONGEST_NAME = 255;
const bytesIn = (text) => new TextEncoder().encode(text).length;

// "a.txt" and 2 give "a (2).txt", cut to fit if need be.
export function numbered(name, number, type = "file") {
  if (number === 1) return name;
  const [stem, ending] = type === "file" ? splitName(name) : [name, ""];
  const [letters, tail] = [[...stem], ` (${number})${ending}`];
  while (bytesIn(letters.join("") + tail) > LONGEST_NAME) letters.pop();
  return letters.join("") + tail;
}

const NEW_VERSION = "If you replace it, it gets the new content, and keeps the present one as an old version.";
const OUTCOMES = {
  move: {
    file: "If you replace it, it goes to the trash with its versions.",
    folder: "If you replace it, it goes to the trash with all that is in it. The folders are not merged.",
  },
  copy: {
    file: NEW_VERSION,
    folder:
      "If you merge the folders, each file whose name is in both gets the new content, and keeps the present one as an old version. The other files stay.",
  },
  upload: { file: NEW_VERSION },
};

// What replacing `taken` does, as a sentence for each kind of consequence.
function consequences(verb, taken) {
  const links = `${count(taken.links, "link")} to it${taken.type === "folder" ? ", or to what it holds," : ""}`;
  const effect = verb === "move" ? "will stop working" : "will go on working, and give out the new content";
  return {
    [taken.type]: OUTCOMES[verb][taken.type],
    ...(taken.links > 0 && { links: `${links} ${effect}.` }),
    ...(taken.links_above > 0 && { above: "It is in a shared folder, whose link will give out the new content." }),
  };
}

let asking = Promise.resolve();

// The clashes of one batch of uploads, moves or copies. Questions come one at a time.
export class Clashes {
  #forAll = null;
  // "Replace all" covers only the kinds of consequence that the user was shown.
  #accepted = new Set();

  // `verb` is "move", "copy" or "upload".
  constructor(space, size, verb) {
    Object.assign(this, { space, size, verb });
  }

  // `type` is of what is on its way to `names`. Gives {choice, replacedId, replacedEtag}. The choice
  // is "replace", "both" or "skip", or absent if the name is free again. Closing the dialog skips, as
  // does `matters()` being false when the question's turn comes. `hasChanged` means that what was to
  // be replaced has changed since, which "Replace all" doesn't cover.
  decide(names, type, matters = () => true, hasChanged = false) {
    if (this.#forAll) return Promise.resolve({ choice: this.#forAll });
    const decision = asking.then(() => (matters() ? this.#decide(names, type, hasChanged) : { choice: "skip" }));
    asking = decision.catch(() => {});
    return decision;
  }

  async #decide(names, type, hasChanged) {
    if (this.#forAll) return { choice: this.#forAll };
    const taken = await itemAt(this.space, names);
    if (!taken) return {};
    const effects = taken.type === type && consequences(this.verb, taken);
    const isAccepted = !hasChanged && effects && Object.keys(effects).every((kind) => this.#accepted.has(kind));
    const choice = isAccepted ? "replace" : ((await this.#ask(taken, type, effects, hasChanged)) ?? "skip");
    return choice === "replace" ? { choice, replacedId: taken.id, replacedEtag: taken.etag } : { choice };
  }

  #ask(taken, type, effects, hasChanged) {
    const outcome = effects ? effects[type] : `It is a ${taken.type}, which a ${type} can't replace.`;
    const merges = this.verb === "copy" && type === "folder";
    return ask({
      title: "That name is taken",
      body: [
        element("p", { className: "wrap" }, element("strong", {}, taken.path), ` is there already. ${outcome}`),
        hasChanged && element("p", { className: "warning" }, "It has been changed since you chose to replace it."),
        [effects && taken.lock && `${taken.lock.holder} has locked it, so it can't be replaced until it is unlocked.`, effects.links, effects.above].map((text) => text && element("p", { className: "warning" }, text)),
        this.size > 1 && checkbox("Do the same for all the others", { name: "all" }),
      ],
      cancel: null,
      choices: [
        { label: "Keep both", value: "both", autofocus: true },
        { label: "Skip", value: "skip" },
        effects && { label: merges ? "Merge" : "Replace", value: "replace", className: "primary" },
      ].filter(Boolean),
      submit: ({ all }, choice) => {
        if (all && choice === "replace") for (const kind of Object.keys(effects)) this.#accepted.add(kind);
        else if (all) this.#forAll = choice;
        return choice;
      },
    });
  }
}
