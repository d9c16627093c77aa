// The forms that sign in and that make the first account.

import { HOME, apiUrl, call } from "./api.js";

const form = document.querySelector("form");
const button = form.querySelector("button");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(form));
  button.disabled = true;
  try {
    if (form.elements.repeat && form.elements.repeat.value !== fields.password) {
      throw new Error("The two passwords differ.");
    }
    await call("POST", apiUrl(form.dataset.route), fields);
    if (location.pathname === HOME.pathname) location.reload();
    else location.replace(HOME);
  } catch (error) {
    form.querySelector(".error").textContent = error.message;
    button.disabled = false;
  }
});
