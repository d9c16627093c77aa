// Whether the user is working by touch. The click itself can't tell: Safari on iOS calls a tap a mouse's.

let isTouch = matchMedia("(pointer: coarse)").matches;

addEventListener("pointerdown", (event) => (isTouch = event.pointerType === "touch"), { capture: true });
// A screen's own keyboard types only into fields.
addEventListener("keydown", (event) => (isTouch &&= event.target.matches("input, textarea")), { capture: true });

export const byTouch = () => isTouch;

// Call it as a finger comes down. That touch then makes no click.
export function swallowTap() {
  addEventListener("touchend", (event) => event.cancelable && event.preventDefault(), { once: true, capture: true });
}
