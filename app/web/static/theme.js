// Applies the chosen theme before the first paint, so it is a classic script: a module would run too late.

try {
  const theme = localStorage.getItem("strongroom.theme");
  if (theme) document.documentElement.dataset.theme = JSON.parse(theme);
} catch {
  // With storage blocked, the system's theme stands.
}
