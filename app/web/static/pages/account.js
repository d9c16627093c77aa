// The caller's own account: storage, signing in, sessions, devices, tokens and S3 keys.

import { apiUrl, get } from "../api.js";
import { element, fill } from "../dom.js";
import { usedOf } from "../format.js";
import { PAGES } from "../frame.js";
import { pageHref } from "../router.js";
import { formatSize } from "../sizes.js";
import { heading } from "../widgets.js";
import { connectCard } from "./connecting.js";
import { card, reloadable } from "./parts.js";
import { s3KeysCard } from "./s3-keys.js";
import { securityCard } from "./security.js";
import { sessionsCard } from "./sessions.js";
import { tokensCard } from "./tokens.js";

const SHARES = { files: "Files", versions: "Old versions", trash: "Trash", uploads: "Unfinished uploads" };

export function render(container, context) {
  const [usage] = reloadable(async () => breakdown(await get(apiUrl("usage"), context.signal)));
  const [sessions, reloadSessions] = sessionsCard(context);
  const [keys, reloadKeys] = s3KeysCard(context);
  const [tokens, reloadTokens] = tokensCard(context, reloadKeys);
  fill(
    container,
    heading("Account"),
    card({ title: "Storage", about: "Team folders have quotas of their own." }, usage),
    securityCard(context, () => Promise.all([reloadSessions(), reloadTokens(), reloadKeys()])),
    sessions,
    connectCard(context, reloadTokens),
    tokens,
    keys,
  );
}

function breakdown(usage) {
  const whole = Math.max(usage.quota ?? 0, usage.used);
  const segment = (key) => {
    const part = element("span", { className: `share-${key}` });
    part.style.width = `${(100 * usage[key]) / whole}%`;
    return part;
  };
  const entry = ([key, label]) =>
    element(
      "div",
      { className: `share-${key}` },
      element("dt", { className: "quiet small" }, key in PAGES ? element("a", { href: pageHref(key) }, label) : label),
      element("dd", {}, formatSize(usage[key], usage.quota)),
    );
  const left = usage.quota === null ? "no quota" : `${formatSize(whole - usage.used, usage.quota)} free`;
  return [
    element("p", {}, element("strong", {}, usedOf(usage)), element("span", { className: "quiet" }, ` · ${left}`)),
    element("div", { className: "usage-bar" }, Object.keys(SHARES).filter((key) => usage[key] > 0).map(segment)),
    element("dl", { className: "legend" }, Object.entries(SHARES).map(entry)),
  ];
}
