// Line icons on a grid of 24, each one path.

const SVG = "http://www.w3.org/2000/svg";
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, w, h) =>
  `M${x + 2} ${y}h${w - 4}a2 2 0 0 1 2 2v${h - 4}a2 2 0 0 1-2 2h${4 - w}a2 2 0 0 1-2-2v${4 - h}a2 2 0 0 1 2-2z`;
const SHEET = "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5";
const FOLDER = "M3 7a2 2 0 0 1 2-2h4l2 2.5h8a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z";
const TRAY = "M4 16v2a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-2";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  archive: `${box(3, 4, 18, 5)}M5 9v9a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V9M10 13h4`,
  audio: `M9 18V6l11-2v12${circle(6.5, 18, 2.5)}${circle(17.5, 16, 2.5)}`,
  check: "m5 12.5 4.5 4.5L19 7.5",
  chip: `${box(6, 6, 12, 12)}M10 10h4v4h-4zM9.5 3v3M14.5 3v3M9.5 18v3M14.5 18v3M3 9.5h3M3 14.5h3M18 9.5h3M18 14.5h3`,
  clock: `${circle(12, 12, 9)}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  copy: `${box(9, 9, 12, 12)}M5 15a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2h8a2 2 0 0 1 2 2`,
  down: "m6 9 6 6 6-6",
  download: `${TRAY}M12 4v11M7.5 10.5 12 15l4.5-4.5`,
  edit: "M4 20l1-4.5L16 4.5a2.4 2.4 0 0 1 3.5 3.5L8.5 19zM14.5 6 18 9.5",
  eye: `M2 12c2.5-4.5 6-7 10-7s7.5 2.5 10 7c-2.5 4.5-6 7-10 7s-7.5-2.5-10-7z${circle(12, 12, 3)}`,
  file: SHEET,
  folder: FOLDER,
  folderPlus: `${FOLDER}M12 10.5v5.5M9.25 13.25h5.5`,
  grid: box(4, 4, 6.5, 6.5) + box(13.5, 4, 6.5, 6.5) + box(4, 13.5, 6.5, 6.5) + box(13.5, 13.5, 6.5, 6.5),
  home: "M4 10.5 12 3.5l8 7V19a1.5 1.5 0 0 1-1.5 1.5H15v-6H9v6H5.5A1.5 1.5 0 0 1 4 19z",
  image: `${box(3, 4, 18, 16)}${circle(8.5, 9.5, 1.5)}M4 18.5l5-4.5 3 2.5 4.5-5L21 16`,
  inbox: "M3 13l3-8h12l3 8v5a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2zM3 13h5l1.5 3h5l1.5-3h5",
  info: `${circle(12, 12, 9)}M12 11v5.5M12 7.7v.1`,
  key: `${circle(8, 16, 4.5)}M11.2 12.8 20 4M16.5 7.5l3 3`,
  keyboard: `${box(2, 6, 20, 12)}M6 10h.1M10 10h.1M14 10h.1M18 10h.1M8 14.5h8`,
  left: "m15 6-6 6 6 6",
  link: "M10 14a4.5 4.5 0 0 0 6.4 0l3.2-3.2a4.5 4.5 0 0 0-6.4-6.4L12 5.6M14 10a4.5 4.5 0 0 0-6.4 0l-3.2 3.2a4.5 4.5 0 0 0 6.4 6.4l1.2-1.2",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.1M4.5 12h.1M4.5 18h.1",
  lock: `${box(5, 10, 14, 11)}M8 10V7a4 4 0 0 1 8 0v3M12 14.5v2`,
  menu: "M4 6h16M4 12h16M4 18h16",
  monitor: `${box(3, 4, 18, 12)}M12 16v4M8 20h8`,
  moon: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  more: circle(5, 12, 0.9) + circle(12, 12, 0.9) + circle(19, 12, 0.9),
  move: `${FOLDER}M8.5 13.25h7M13 10.75l2.5 2.5-2.5 2.5`,
  pause: "M9 5v14M15 5v14",
  pdf: `${SHEET}M8.5 12h3v2.5h-3zM8.5 17.5h7M14.5 14.5h1`,
  play: "M7 4.5v15L19 12z",
  plus: "M12 5v14M5 12h14",
  restore: "M4 4.5v5h5M4.4 9.5A8 8 0 1 1 4.3 14",
  retry: "M20 4.5v5h-5M19.6 9.5A8 8 0 1 0 19.7 14",
  right: "m9 6 6 6-6 6",
  search: `${circle(10.5, 10.5, 6.5)}M15.3 15.3 20 20`,
  settings: `M4 7h8M17 7h3M4 17h3M12 17h8${circle(14.5, 7, 2.5)}${circle(9.5, 17, 2.5)}`,
  shared: `${circle(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M19 8v6M16 11h6`,
  shield: "M12 3 4.5 6v6c0 4.3 3 7.5 7.5 9 4.5-1.5 7.5-4.7 7.5-9V6zM9 12l2.2 2.2L15 10",
  signOut: "M10 4H6a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h4M10 12h10M16 8l4 4-4 4",
  sun: `${circle(12, 12, 4)}M12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4`,
  table: `${box(3, 4, 18, 16)}M3 9.5h18M3 14.75h18M9.5 4v16`,
  team: `${circle(9, 8, 3.5)}M2.5 20a6.5 6 0 0 1 13 0M16 4.7a3.5 3.5 0 0 1 0 6.6M18 14.7a6 6 0 0 1 3.5 5.3`,
  text: `${SHEET}M8.5 13h7M8.5 17h5`,
  trash: "M4 7h16M9 7V4h6v3M6 7l1 12a2 2 0 0 0 2 2h6a2 2 0 0 0 2-2l1-12M10 11v6M14 11v6",
  unlock: `${box(5, 10, 14, 11)}M8 10V7a4 4 0 0 1 7.7-1.5M12 14.5v2`,
  up: "m6 15 6-6 6 6",
  upload: `${TRAY}M12 15V4M7.5 8.5 12 4l4.5 4.5`,
  user: `${circle(12, 8, 4)}M4.5 20.5a7.5 6 0 0 1 15 0`,
  video: `${box(3, 5, 18, 14)}M10 9v6l5-3z`,
};

export function icon(name, className = "") {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${className}`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
