// The browser's side of passkeys.

import { apiUrl, call } from "./api.js";

// A browser offers passkeys only over HTTPS or on localhost, and never to an IP address.
export const canUsePasskeys = Boolean(window.PublicKeyCredential?.parseRequestOptionsFromJSON) && !/^[\d.]+$|:/.test(location.hostname);

const REASONS = {
  NotAllowedError: "No passkey was used: it was cancelled, or took too long.",
  InvalidStateError: "This device has a passkey for your account already.",
  SecurityError: "Passkeys don't work at this address. Open the server's public address.",
};

const answerOf = (asking) =>
  asking.then(
    (credential) => credential.toJSON(),
    (error) => Promise.reject(new Error(REASONS[error.name] ?? "This device could not use a passkey.")),
  );

export async function createPasskey(label, password) {
  const { options } = await call("POST", apiUrl("passkeys/options"), { password });
  const credential = await answerOf(navigator.credentials.create({ publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options) }));
  return call("POST", apiUrl("passkeys"), { label, credential });
}

export async function signInWithPasskey() {
  const { options } = await call("POST", apiUrl("session/passkey/options"));
  const credential = await answerOf(navigator.credentials.get({ publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options) }));
  return call("POST", apiUrl("session/passkey"), { credential });
}
