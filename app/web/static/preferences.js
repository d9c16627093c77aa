// Small things that the browser remembers. Store no file's name here: localStorage is not encrypted.

export function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(`strongroom.${key}`)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

// A value of null removes the key.
export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(`strongroom.${key}`);
    else localStorage.setItem(`strongroom.${key}`, JSON.stringify(value));
  } catch {
    // Storage may be blocked or full, and the app works without its preferences.
  }
}
