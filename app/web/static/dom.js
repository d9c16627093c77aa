// Builds the page from text nodes alone, so that no name can become markup.

export const byId = (id) => document.getElementById(id);

// Lists are flattened, and null, undefined and false are left out.
const flatten = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false);

// `role` and keys with a dash are attributes. All other keys are properties.
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  made.append(...flatten(children));
  for (const [key, value] of Object.entries(properties)) {
    if (value == null) continue;
    if (key === "role" || key.includes("-")) made.setAttribute(key, value);
    else made[key] = value;
  }
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...flatten(children));
}

let ids = 0;
export const newId = () => `part-${++ids}`;

// Loads a style sheet once. A page awaits this at its top: `await useStyles(new URL(...))`.
export function useStyles(url) {
  if (document.querySelector(`link[href="${url}"]`)) return Promise.resolve();
  return new Promise((resolve) => {
    const done = { onload: resolve, onerror: resolve };
    document.head.append(element("link", { rel: "stylesheet", href: url, ...done }));
  });
}
