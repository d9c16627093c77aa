// The devices that do the cipher work, kept up to date while the page is open.

import { apiUrl, get } from "../api.js";
import { byId, element, fill, newId } from "../dom.js";
import { formatSpeed } from "../format.js";
import { icon } from "../icons.js";
import { badge, heading, spinner } from "../widgets.js";
import { note } from "./parts.js";
import { ThroughputPlot } from "./plot.js";

const STATES = {
  ready: ["Ready", "good"],
  standby: ["Standby", ""],
  testing: ["Testing", "accent"],
  resting: ["Resting", "caution"],
  retired: ["Retired", "bad"],
  absent: ["Absent", ""],
};

export async function render(container, { account, signal }) {
  const list = element("div", { className: "stack" }, spinner());
  const staleWarning = element("p", { className: "warning", role: "status", hidden: true });
  const about = "Each batch of a file is sealed or opened by one of these. The stored bytes are the same whichever does it.";
  fill(container, heading("Devices"), note(about), staleWarning, list);

  let cards = new Map();
  const update = async () => {
    const devices = await get(apiUrl("devices"), signal);
    const before = cards;
    cards = new Map(devices.map(({ name }) => [name, before.get(name) ?? new DeviceCard(name)]));
    for (const device of devices) cards.get(device.name).show(device);
    if (String([...before.keys()]) !== String([...cards.keys()])) fill(list, [...cards.values()].map(({ part }) => part));
  };
  await update();
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, account.is_admin ? 1000 : 5000));
    if (document.hidden) continue;
    const error = await update().catch((caught) => caught);
    staleWarning.hidden = !error;
    staleWarning.textContent = error ? `These figures are out of date. ${error.message}` : "";
    if (error?.status === 401) return;
  }
}

// A legacy suite that a setting forbids is missing from the frame's list.
const isLegacy = (name) =>
  ![...byId("ciphers").content.children].some((one) => one.value === name && !("legacy" in one.dataset));
const suiteName = (name) => (isLegacy(name) ? `${name} (legacy)` : name);

class DeviceCard {
  #summary = element("div", { className: "stack" });
  #plot = new ThroughputPlot();
  #table = element("div");
  #costs = element("details", {}, element("summary", {}, "Measured costs"), this.#table);
  #titleId = newId();
  #shown = new Map();

  constructor(name) {
    this.#plot.part.setAttribute("aria-label", `Throughput of ${name}`);
    const properties = { className: "card device", "aria-labelledby": this.#titleId };
    this.part = element("section", properties, this.#summary, this.#plot.part, this.#costs);
  }

  show({ bytes_done, costs, ...device }) {
    this.#draw(this.#summary, device, () => summary(device, this.#titleId));
    this.#draw(this.#table, costs, () => costTable(costs));
    this.#costs.hidden = !costs.length;
    this.#plot.part.hidden = bytes_done === null || device.state === "absent";
    if (bytes_done !== null) this.#plot.add(bytes_done);
  }

  // A card is redrawn only when its data changes, so that selected text stays selected.
  #draw(part, data, build) {
    const text = JSON.stringify(data);
    if (this.#shown.get(part) !== text) fill(part, build());
    this.#shown.set(part, text);
  }
}

const summary = ({ name, kind, state, detail, suites, advice }, id) => [
  element(
    "div",
    { className: "row" },
    icon("chip", "kind"),
    element("h2", { id, className: "wrap" }, name),
    name !== kind && badge(kind.toUpperCase()),
    badge(...(STATES[state] ?? [state])),
  ),
  detail && element("p", { className: "quiet wrap" }, detail),
  state === "standby" && element("p", { className: "quiet" }, "It starts when there is work for it."),
  advice && element("p", { className: "wrap" }, advice),
  suites.length > 0 &&
    element(
      "ul",
      { className: "row suites", "aria-label": "Ciphers" },
      suites.map((suite) => element("li", {}, badge(suiteName(suite), isLegacy(suite) ? "caution" : ""))),
    ),
];

function costTable(costs) {
  const cell = (cipher, way) => {
    const cost = costs.find((one) => one.cipher === cipher && one.direction === way);
    const text = cost && [
      cost.seconds_per_byte > 0 ? formatSpeed(1 / cost.seconds_per_byte) : "–",
      element("span", { className: "quiet small delay" }, ` + ${formatDelay(cost.seconds_per_batch)}`),
    ];
    return element("td", { className: "number" }, text ?? "–");
  };
  const row = (cipher) => element("tr", {}, element("td", {}, suiteName(cipher)), cell(cipher, "seal"), cell(cipher, "open"));
  const head = ["Cipher", "Sealing", "Opening"].map((text, i) => element("th", { className: i ? "number" : "" }, text));
  return element(
    "table",
    {},
    element("caption", { className: "quiet small" }, "The speed within a batch, plus the fixed time that each batch takes."),
    element("thead", {}, element("tr", {}, head)),
    element("tbody", {}, [...new Set(costs.map(({ cipher }) => cipher))].map(row)),
  );
}

const formatDelay = (seconds) => (seconds < 1e-3 ? `${Math.round(seconds * 1e6)} µs` : `${(seconds * 1e3).toFixed(1)} ms`);
