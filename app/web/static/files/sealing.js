// The cipher and the device for uploads. A choice lasts until the page is loaded again, so that a
// legacy cipher is never used out of forgetfulness.

import { apiUrl, get } from "../api.js";
import { ask } from "../dialogs.js";
import { byId, element, fill } from "../dom.js";
import { field } from "../widgets.js";

export const DEVICES = { cpu: "CPU", gpu: "GPU", fpga: "FPGA" };

const ciphers = () => [...byId("ciphers").content.cloneNode(true).children];

export const sealing = { cipher: ciphers().find((one) => one.defaultSelected)?.value, device: "", legacy: false, isChosen: false };
sealing.legacy = isLegacy(sealing.cipher);

function isLegacy(cipher) {
  return ciphers().some((one) => one.value === cipher && "legacy" in one.dataset);
}

export async function chooseSealing() {
  const devices = await get(apiUrl("devices"));
  const cipher = element("select", { name: "cipher", value: sealing.cipher, onchange: draw }, ciphers());
  const device = element("select", { name: "device" });
  const caution = element(
    "p",
    { className: "warning" },
    "This is a legacy cipher, weaker than the others. Use it only if you must.",
  );

  function draw() {
    const wanted = device.options.length ? device.value : sealing.device;
    const isReady = (kind) =>
      devices.some(
        (one) => one.kind === kind && ["ready", "standby"].includes(one.state) && one.suites.includes(cipher.value),
      );
    const option = ([value, name]) =>
      element("option", { value, disabled: !isReady(value) }, isReady(value) ? name : `${name} (not available)`);
    fill(device, element("option", { value: "" }, "Automatic"), Object.entries(DEVICES).map(option));
    device.value = isReady(wanted) ? wanted : "";
    caution.hidden = !isLegacy(cipher.value);
  }

  draw();
  await ask({
    title: "Encryption of new uploads",
    action: "Save",
    body: [
      field("Cipher", cipher),
      caution,
      field("Device", device, "The stored bytes are the same whichever device seals them."),
    ],
    submit: (values) => Object.assign(sealing, values, { legacy: isLegacy(values.cipher), isChosen: true }),
  });
}
