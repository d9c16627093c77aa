// Builds the page from text nodes alone, so that no name can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Makes an event handler that shows what goes wrong at the top of the page.
export function reporting(action) {
  return async (event) => {
    event?.preventDefault();
    byId("error").textContent = "";
    try {
      await action();
    } catch (error) {
      byId("error").textContent = error.message;
    }
  };
}

export function formatSize(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${(bytes / 1024 ** step).toFixed(step ? 1 : 0)} ${units[step]}`;
}

export const formatTime = (iso) =>
  new Date(iso).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
