// Dialogs for changes that take the password. An account that has none signs in afresh instead.

import { apiUrl, call } from "../api.js";
import { ask } from "../dialogs.js";
import { goToProvider } from "../provider.js";
import { passwordField } from "./parts.js";

export const proofField = (account, ...naming) => account.has_password && passwordField(...naming);

export const signOutAndReload = () => call("DELETE", apiUrl("session")).finally(() => location.reload());

// As `ask`. The body must hold `proofField(account)`.
export const askWithProof = (account, { submit, ...dialog }) =>
  ask({
    ...dialog,
    async submit(values) {
      try {
        return await submit(values);
      } catch (error) {
        const run = account.sso && account.sso_name ? () => goToProvider("sso/start", { afresh: true }) : signOutAndReload;
        if (error.code === "sign_in_again") error.action = { label: "Sign in again", run };
        throw error;
      }
    },
  });

export const postWithProof = (account, url, { body, ...dialog }) =>
  askWithProof(account, { ...dialog, body: [body, proofField(account)], submit: (values) => call("POST", url, values) });
