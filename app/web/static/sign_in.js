// The forms that sign in and that make the first account.

import { HOME, apiUrl, call } from "./api.js";
import { byId } from "./dom.js";

const form = document.querySelector("form");
const problem = form.querySelector(".error");
const { code, password, repeat } = form.elements;
let waiting = false;

function askForCode(asking) {
  byId("first-step").hidden = asking;
  byId("second-step").hidden = byId("back").hidden = code.disabled = !asking;
  code.value = problem.textContent = "";
  if (!asking) password.value = "";
  (asking ? code : password).focus();
}

byId("back")?.addEventListener("click", () => askForCode(false));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (waiting) return;
  waiting = true;
  problem.textContent = "";
  try {
    if (repeat && repeat.value !== password.value) throw new Error("The two passwords differ.");
    await call("POST", apiUrl(form.dataset.route), Object.fromEntries(new FormData(form)));
    // A reload keeps the fragment, which says where the user was going.
    if (location.pathname === HOME.pathname) location.reload();
    else location.replace(HOME);
  } catch (error) {
    waiting = false;
    if (error.code === "code_required") return askForCode(true);
    if (error.code === "wrong_password") askForCode(false);
    if (error.code === "wrong_code") code.select();
    problem.textContent = error.message;
  }
});
