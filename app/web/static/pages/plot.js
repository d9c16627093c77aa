// The last minute of a device's throughput, from readings of its running total.

import { element } from "../dom.js";
import { formatSpeed } from "../format.js";
import { formatSize } from "../sizes.js";

const SECONDS = 60;
const HEIGHT = 100;
const LOWEST_TOP = 1024;

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const pair of Object.entries(attributes)) made.setAttribute(...pair);
  return made;
}

export class ThroughputPlot {
  #last = null;
  #points = [];
  #now = element("strong");
  #totals = element("span", { className: "quiet small" });
  #top = element("span", { className: "top" });
  #area = shape("path", { class: "area" });
  #line = shape("path", { class: "curve" });

  constructor() {
    const svg = shape("svg", { viewBox: `0 0 ${SECONDS} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true });
    const grid = [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${SECONDS}`).join("");
    svg.append(shape("path", { class: "grid", d: grid }), this.#area, this.#line);
    const axis = (...labels) => element("div", { className: "axis", "aria-hidden": true }, labels);
    this.part = element(
      "figure",
      { className: "plot" },
      element("figcaption", {}, this.#now, this.#totals),
      axis(this.#top),
      svg,
      axis(element("span", {}, `${SECONDS} s ago`), element("span", {}, "now")),
    );
  }

  add(total) {
    const time = performance.now() / 1000;
    // A total that falls comes from a restarted server, and says nothing about speed.
    if (this.#last && total >= this.#last.total && time > this.#last.time) {
      this.#points.push({ time, speed: (total - this.#last.total) / (time - this.#last.time) });
    }
    this.#last = { time, total };
    this.#points = this.#points.filter((point) => point.time >= time - SECONDS);
    this.#draw();
  }

  #draw() {
    const peak = Math.max(0, ...this.#points.map(({ speed }) => speed));
    const top = 2 ** Math.ceil(Math.log2(Math.max(peak, LOWEST_TOP)));
    const places = this.#points.map(({ time, speed }) => [SECONDS + time - this.#last.time, HEIGHT * (1 - speed / top)]);
    const line = places.map((place, i) => `${i ? "L" : "M"}${place.map((value) => value.toFixed(2))}`).join("");
    this.#line.setAttribute("d", line);
    this.#area.setAttribute("d", line && `${line}V${HEIGHT}H${places[0][0].toFixed(2)}z`);
    this.#top.textContent = formatSpeed(top);
    this.#now.textContent = places.length ? formatSpeed(this.#points.at(-1).speed) : "Measuring…";
    this.#totals.textContent = `peak ${formatSpeed(peak)} · ${formatSize(this.#last.total)} since the start`;
  }
}
