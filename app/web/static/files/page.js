// The file manager.

import { fill } from "../dom.js";
import { spaceName } from "../format.js";
import { heading } from "../widgets.js";

export function render(container, { space }) {
  fill(container, heading(spaceName(space)));
}
