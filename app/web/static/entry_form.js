// What the pages on the way in share: one form, with one place for what went wrong.

export const form = document.querySelector("form");
export const problem = form.querySelector(".error");
let waiting = false;

// Makes a handler that does one thing at a time, and shows what it throws.
export const attempting = (work) => async (event) => {
  event?.preventDefault();
  if (waiting) return;
  waiting = true;
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    problem.textContent = error.message;
  }
  waiting = false;
};
