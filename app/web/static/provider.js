// The way to the OpenID provider, and back to where the user was.

import { HOME, apiUrl, call } from "./api.js";

const KEY = "strongroom.after-sso";

export async function goToProvider(route, body, fragment = location.hash) {
  const { url } = await call("POST", apiUrl(route), body);
  sessionStorage.setItem(KEY, fragment);
  location.assign(url);
}

export const wayBack = () => Object.assign(new URL(HOME), { hash: sessionStorage.getItem(KEY) ?? "" });

export function goBack() {
  const url = wayBack();
  sessionStorage.removeItem(KEY);
  location.replace(url);
}
