// Runs before the page is drawn, so that a chosen theme never flashes the other one.
document.documentElement.classList.add("loading");
try {
  const theme = localStorage.getItem("comfyjudge.theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // Storage is refused in sandboxed frames.
}
