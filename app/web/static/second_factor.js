// The page for an account that must set up a second factor before it can do anything else.

import { byId, element, fill } from "./dom.js";
import { addPasskey } from "./pages/passkeys.js";
import { signOutAndReload } from "./pages/proof.js";
import { turnTotpOn } from "./pages/totp.js";
import { canUsePasskeys } from "./passkeys.js";
import { button } from "./widgets.js";

// Its session has only just begun, and so stands in for the password.
const account = { name: byId("name").textContent, has_password: false };

const choice = (label, icon, about, setUp) =>
  element(
    "div",
    { className: "field" },
    button(label, async () => (await setUp(account)) && location.reload(), { icon }),
    element("span", { className: "quiet small" }, about),
  );

fill(
  byId("choices"),
  canUsePasskeys && choice("Add a passkey", "key", "Sign in with your device's fingerprint, face or PIN.", addPasskey),
  choice("Use an authenticator app", "shield", "Give a six-digit code after your password.", turnTotpOn),
  button("Sign out", signOutAndReload, { className: "plain" }),
);
