// What to do when a name is taken.

import { ask } from "../dialogs.js";
import { element } from "../dom.js";
import { splitName } from "../kinds.js";
import { checkbox } from "../widgets.js";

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

let asking = Promise.resolve();

// The clashes of one batch of uploads, moves or copies. Questions come one at a time.
export class Clashes {
  #forAll = null;

  // `consequence` says what becomes of something that is replaced.
  constructor(size, consequence) {
    Object.assign(this, { size, consequence });
  }

  // Gives "replace", "both" or "skip". Closing the dialog skips, as does `matters()` being false
  // when the question's turn comes.
  decide(name, matters = () => true) {
    if (this.#forAll) return Promise.resolve(this.#forAll);
    return (asking = asking.then(async () => this.#forAll || (matters() && (await this.#ask(name))) || "skip"));
  }

  #ask(name) {
    return ask({
      title: "That name is taken",
      body: [
        element("p", { className: "wrap" }, element("strong", {}, name), ` is there already. ${this.consequence}`),
        this.size > 1 && checkbox("Do the same for all the others", { name: "all" }),
      ],
      cancel: null,
      choices: [
        { label: "Keep both", value: "both", autofocus: true },
        { label: "Skip", value: "skip" },
        { label: "Replace", value: "replace", className: "primary" },
      ],
      submit: ({ all }, choice) => {
        if (all) this.#forAll = choice;
        return choice;
      },
    });
  }
}
