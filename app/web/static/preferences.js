// Small things that the browser remembers. Never a name: this is on its disk in the clear.

export function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(`strongroom.${key}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

// A value of null forgets.
export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(`strongroom.${key}`);
    else localStorage.setItem(`strongroom.${key}`, JSON.stringify(value));
  } catch {
    // Storage may be blocked or full, and nothing here is needed.
  }
}
