// Modal dialogs. The browser keeps the focus inside one, and gives it back afterwards.

import { element, fill, newId } from "./dom.js";
import { report, reporting } from "./toasts.js";

// Shows a form, and gives what `submit(values, choice)` gives, or undefined if it is cancelled.
// What `submit` throws is shown in the dialog, which stays open, with a button for the error's
// `action` if it has one. `choices` are the buttons, as {label, value, className}; for a single
// one, give `action` and `danger`. `cancel` may be null.
export function ask({
  title,
  body,
  action = "OK",
  danger = false,
  choices = [{ label: action, className: danger ? "primary danger" : "primary" }],
  cancel = "Cancel",
  large = false,
  submit = (values, choice) => choice || values,
  onOpen,
}) {
  const problem = element("p", { className: "error", role: "alert" });
  const label = element("h2", { id: newId() }, title);
  const buttons = element(
    "div",
    { className: "buttons" },
    cancel && element("button", { type: "button", onclick: () => dialog.close() }, cancel),
    choices.map(({ label, ...properties }) => element("button", properties, label)),
  );
  const form = element("form", { className: "stack", method: "dialog" }, label, body, problem, buttons);
  const dialog = element("dialog", { className: large ? "large" : "", "aria-labelledby": label.id }, form);
  const remedy = ({ label, run }) => {
    const onclick = reporting(async () => {
      if (!(await run())) return;
      fill(problem);
      form.elements[0].focus();
    });
    return element("button", { type: "button", onclick }, label);
  };

  return new Promise((resolve) => {
    let working = null;
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (working) return;
      problem.textContent = "";
      form.setAttribute("aria-busy", "true");
      const values = Object.fromEntries(new FormData(form));
      working = (async () => (await submit(values, event.submitter?.value)) ?? true)();
      try {
        await working;
        dialog.close();
      } catch (error) {
        if (!dialog.open) report(error);
        fill(problem, error.message, error.action && remedy(error.action));
        form.removeAttribute("aria-busy");
        working = null;
      }
    };
    // Closing doesn't stop work that has begun, so the caller still hears of its result.
    dialog.onclose = () => {
      dialog.remove();
      resolve(working?.catch(() => undefined));
    };
    document.body.append(dialog);
    dialog.showModal();
    onOpen?.(dialog);
  });
}

// Gives true, or undefined if cancelled. `submit`, if given, does the work while the dialog is still open.
export const confirm = ({ text, submit = () => true, ...rest }) =>
  ask({ body: element("p", { className: "wrap" }, text), submit, ...rest });

export const tell = (title, body, more) => ask({ title, body, action: "Close", cancel: null, ...more });

// For what is shown only once. Leaving it by any way but its button asks first.
export async function tellOnce(title, body, { loss, ...more }) {
  const hold = (event) => event.preventDefault();
  const question = { title: "Close without saving?", text: loss, action: "Close anyway", cancel: "Go back", danger: true };
  addEventListener("beforeunload", hold);
  while (!(await tell(title, body, more)) && !(await confirm(question)));
  removeEventListener("beforeunload", hold);
}
