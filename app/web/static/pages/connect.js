// Where a Nextcloud client sends its user to approve it. Anyone can make such a request and pass its
// address on, so the page says what is at stake, and the focus never starts on "Connect".

import { apiUrl, call, get } from "../api.js";
import { element, fill } from "../dom.js";
import { formatTime } from "../format.js";
import { endSession } from "../frame.js";
import { pageHref } from "../router.js";
import { toast } from "../toasts.js";
import { button, emptyState, facts } from "../widgets.js";
import { DEVICE_RIGHTS } from "./connecting.js";

export async function render(container, { account, params, signal }) {
  const sheet = element("div", { className: "card stack approval", tabIndex: -1 });
  const end = (name, title, text) => {
    const onward = element("a", { className: "button", href: pageHref("account") }, "Go to my account");
    fill(sheet, element("h1", { className: "unseen" }, "Connect a device"), emptyState(name, title, text, onward));
    fill(container, sheet);
    sheet.focus();
  };
  const endIfGone = (error) => {
    if (error.status !== 404) throw error;
    end("alert", "This request can't be approved", error.message);
  };
  const ticket = params.get("ticket");
  if (!ticket) return end("alert", "This request can't be approved", "This address is incomplete. Start again on the device.");

  const url = apiUrl("device-logins", [ticket]);
  const login = await get(url, signal).catch(endIfGone);
  if (!login) return;
  const approved = () =>
    end("check", "You can go back to the device", "It finishes signing in by itself. To disconnect it, revoke its token on your account page.");
  const cancel = () => {
    location.replace("#/");
    toast("The device was not connected.");
  };
  // A reload keeps the fragment, so signing in again leads back here.
  const switchAccount = () => endSession().then(() => location.reload());
  const elsewhere = "This request came from another network address than this browser's. Unless your device is on another network, it is someone else's: cancel.";
  fill(
    sheet,
    element("h1", {}, "Connect this device?"),
    facts([
      ["Account", element("strong", {}, account.name)],
      ["It calls itself", element("bdi", {}, login.label)],
      ["Its address", [login.address, login.is_same_address && element("span", { className: "quiet" }, ", the same as this browser's")]],
      ["Request ends", formatTime(login.expires_at)],
    ]),
    !login.is_same_address && element("p", { className: "warning bad", role: "alert" }, elsewhere),
    element("p", {}, DEVICE_RIGHTS),
    element("p", { className: "warning" }, "Connect only if you have just started this yourself, on your own device. If someone sent you this link, cancel."),
    element(
      "div",
      { className: "buttons" },
      button("Use another account", switchAccount, { className: "plain" }),
      button("Cancel", cancel),
      button("Connect", () => call("POST", url).then(approved, endIfGone), { className: "primary" }),
    ),
  );
  fill(container, sheet);
  sheet.focus();
}
