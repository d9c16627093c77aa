// A space's use of its quota, as a bar with a legend.

import { element } from "../dom.js";
import { usedOf } from "../format.js";
import { formatSize } from "../sizes.js";

export const PARTS = { files: "Files", versions: "Old versions", trash: "Trash", uploads: "Unfinished uploads" };

export function breakdown(usage) {
  const whole = Math.max(usage.quota ?? 0, usage.used);
  const segment = (key) => {
    const part = element("span", { className: `share-${key}` });
    part.style.width = `${(100 * usage[key]) / whole}%`;
    return part;
  };
  const entry = ([key, label]) =>
    element("div", { className: `share-${key}` }, element("dt", { className: "quiet small" }, label), element("dd", {}, formatSize(usage[key], usage.quota)));
  const left = usage.quota === null ? "no quota" : `${formatSize(whole - usage.used, usage.quota)} free`;
  return [
    element("p", {}, element("strong", {}, usedOf(usage)), element("span", { className: "quiet" }, ` · ${left}`)),
    element("div", { className: "usage-bar" }, Object.keys(PARTS).filter((key) => usage[key] > 0).map(segment)),
    element("dl", { className: "legend" }, Object.entries(PARTS).map(entry)),
  ];
}
