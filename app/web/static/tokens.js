// Makes, lists and revokes API tokens.

import { apiUrl, call } from "./api.js";
import { byId, element, formatTime, reporting } from "./dom.js";

export async function createToken() {
  const form = byId("new-token");
  const { token } = await call("POST", apiUrl("tokens"), { label: form.elements.label.value });
  form.reset();
  byId("token").textContent = token;
  byId("example").textContent = `curl -H "Authorization: Bearer ${token}" -T FILE ${apiUrl("files")}/`;
  byId("issued").hidden = false;
  await showTokens();
}

export async function showTokens() {
  const { items } = await call("GET", apiUrl("tokens"));
  byId("tokens").replaceChildren(...items.map(line));
}

function line(token) {
  const revoke = async () => {
    await call("DELETE", apiUrl("tokens", [token.id]));
    byId("issued").hidden = true;
    await showTokens();
  };
  return element(
    "li",
    {},
    token.label || "No label",
    element("span", { className: "quiet" }, formatTime(token.created_at)),
    element("button", { onclick: reporting(revoke) }, "Revoke"),
  );
}
