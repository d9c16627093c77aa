// "Connect a device": the address, a token and the steps for each kind of drive or sync client.

import { HOME, apiUrl, call } from "../api.js";
import { ask, tellOnce } from "../dialogs.js";
import { element, fill } from "../dom.js";
import { button, field, select } from "../widgets.js";
import { card, copyField } from "./parts.js";

export const DEVICE_RIGHTS =
  "The device can then read, change and share all your files, and your teams' as far as you can. It can't delete anything for good, or change your account.";

// Without a public URL, the browser knows better than the server what a proxy has made of the address.
export const ROOT = document.querySelector("meta[name=public-url]").content || HOME.href.slice(0, -1);
const DAV = `${ROOT}/dav/`;
const WEB_CLIENT = String.raw`HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Services\WebClient\Parameters`;

const named = (text) => element("strong", {}, text);
const code = (text) => element("code", {}, text);
const SIGN_IN = "Give the account name, and the token as the password.";

const CLIENTS = {
  finder: {
    label: "macOS Finder",
    address: () => DAV,
    steps: () => [
      ["In Finder, choose ", named("Go > Connect to Server"), "."],
      ["Enter the address, and choose ", named("Connect"), "."],
      ["Connect as a ", named("Registered User"), `. ${SIGN_IN}`],
    ],
  },
  explorer: {
    label: "Windows Explorer",
    address: () => DAV,
    steps: () => [
      ["Right-click ", named("This PC"), ", and choose ", named("Map network drive"), "."],
      ["Enter the address as the folder, tick ", named("Connect using different credentials"), ", and choose ", named("Finish"), "."],
      SIGN_IN,
    ],
    caveat: () => [
      ["Windows signs in only over HTTPS, unless ", code("BasicAuthLevel"), " is 2. It refuses files over 50 MB, unless you raise "],
      [code("FileSizeLimitInBytes"), " (4294967295 at most). Both are in the registry under ", code(WEB_CLIENT)],
      ". After a change, restart the WebClient service.",
    ],
  },
  gnome: {
    label: "Linux: GNOME Files",
    address: () => DAV.replace(/^http/, "dav"),
    steps: () => [
      ["In Files, open ", named("Network"), ", or ", named("Other Locations"), " in older versions."],
      ["Enter the address as the server address, and choose ", named("Connect"), "."],
      SIGN_IN,
    ],
  },
  rclone: {
    label: "rclone",
    address: (name) => `${ROOT}/remote.php/dav/files/${encodeURIComponent(name)}`,
    steps: () => [
      ["Run ", code("rclone config"), ", and make a new remote of type ", code("webdav"), "."],
      ["Give the address as ", code("url"), ", and ", code("nextcloud"), " as ", code("vendor"), "."],
      ["Give the account name as ", code("user"), ", and the token as ", code("pass"), ". Leave ", code("bearer_token"), " empty."],
    ],
  },
  nextcloud: {
    label: "Nextcloud app",
    isApproved: true,
    address: () => ROOT,
    steps: () => [
      ["In the desktop, Android or iOS app, choose ", named("Log in"), ", and enter the address as the server's."],
      ["The app opens a browser. Sign in there, and choose ", named("Connect"), "."],
      "Go back to the app. It gets a token by itself, so you type none.",
    ],
  },
};

export function connectCard({ account }, reloadTokens) {
  const actions = button("Connect a device", () => connect(account, reloadTokens), { icon: "monitor" });
  return card({ title: "Drives and sync", about: "Open your files as a network drive, or keep a folder in sync.", actions });
}

async function connect(account, reloadTokens) {
  const label = element("input", { name: "label", maxLength: 100, required: true, autocomplete: "off", placeholder: "Such as Work laptop" });
  const naming = field("Device's name", label, `This names its token, which works until you revoke it. ${DEVICE_RIGHTS}`);
  const [chooser, guide] = newGuide(account);
  const made = await ask({
    title: "Connect a device",
    action: "Create token",
    cancel: "Close",
    large: true,
    body: [guide, naming],
    onOpen(dialog) {
      const create = dialog.querySelector("button.primary");
      chooser.addEventListener("change", () => {
        naming.hidden = create.hidden = create.disabled = Boolean(CLIENTS[chooser.value].isApproved);
      });
    },
    submit: ({ label }) => call("POST", apiUrl("tokens"), { label, rights: "write" }),
  });
  if (!made) return;
  reloadTokens();
  const [, withToken] = newGuide(account, chooser.value, made.token);
  await tellOnce(`Connect “${made.label}”`, withToken, {
    large: true,
    action: "I have used or saved it",
    loss: "The token is not shown again. You would have to make another.",
  });
}

// Gives the choice of client, and a part that holds it with what to enter there and how.
function newGuide({ name }, value = "finder", token) {
  const offered = Object.entries(CLIENTS).filter(([, { isApproved }]) => !(token && isApproved));
  const chooser = select({ value }, offered.map(([key, { label }]) => [key, label]));
  const part = element("div", { className: "stack" });
  chooser.onchange = () => {
    const { address, steps, caveat, isApproved } = CLIENTS[chooser.value];
    fill(
      part,
      copyField("Address", address(name)),
      !isApproved && copyField("Account name", name),
      token && copyField("Token", token, { autofocus: true, hint: "Copy it now: it is not shown again." }),
      element("ol", { className: "steps" }, steps().map((step) => element("li", {}, step))),
      !isApproved && element("p", {}, "Your account's own password doesn't work there. Only a token does."),
      caveat && element("p", { className: "quiet small wrap" }, caveat()),
    );
  };
  chooser.onchange();
  return [chooser, element("div", { className: "stack" }, field("Connect with", chooser), part)];
}
