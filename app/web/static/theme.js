// Applies the chosen theme before the first paint, which is why this is no module.

try {
  const theme = localStorage.getItem("strongroom.theme");
  if (theme) document.documentElement.dataset.theme = JSON.parse(theme);
} catch {
  // With storage blocked, the system's theme stands.
}
