// The caller's own account: storage, signing in, sessions, devices, tokens and S3 keys.

import { apiUrl, get } from "../api.js";
import { element, fill } from "../dom.js";
import { pageHref } from "../router.js";
import { heading } from "../widgets.js";
import { connectCard } from "./connecting.js";
import { card, reloadable } from "./parts.js";
import { passkeysCard } from "./passkeys.js";
import { s3KeysCard } from "./s3-keys.js";
import { securityCard } from "./security.js";
import { sessionsCard } from "./sessions.js";
import { tokensCard } from "./tokens.js";
import { breakdown } from "./usage.js";

export function render(container, context) {
  const [usage] = reloadable(async () => breakdown(await get(apiUrl("usage"), context.signal)));
  const [sessions, reloadSessions] = sessionsCard(context);
  const [keys, reloadKeys] = s3KeysCard(context);
  const [tokens, reloadTokens] = tokensCard(context, reloadKeys);
  fill(
    container,
    heading("Account"),
    card({ title: "Storage", about: "Team folders have quotas of their own.", actions: element("a", { className: "button", href: pageHref("storage") }, "Free up space") }, usage),
    securityCard(context, () => Promise.all([reloadSessions(), reloadTokens(), reloadKeys()])),
    passkeysCard(context),
    sessions,
    connectCard(context, reloadTokens),
    tokens,
    keys,
  );
}
