// What every form of the console does: it is sent once, and its error is brought into view.

const LONGEST_WAIT_MS = 30_000;

// The browser goes on counting clicks when the page changes under the pointer, so this also
// spares whichever button has taken the place of the one that was pressed.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("form button, form [type=submit]")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

// On the window, this runs after the listeners of a script that sends the form itself.
addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  // The page stays if its loading is cancelled, and comes back as it was with the Back button.
  const release = () => (form.ariaBusy = null);
  setTimeout(release, LONGEST_WAIT_MS);
  addEventListener("pagehide", release, { once: true });
});

function showFirstError() {
  const error = document.querySelector(":is(.errornote, .errorlist, [role=alert]):not([hidden], [data-summary])");
  if (!error) return;
  error.closest("details")?.setAttribute("open", "");
  error.closest(".ab-field")?.querySelector("input, select, textarea")?.focus({ preventScroll: true });
  error.scrollIntoView({ block: "center" });
}

// The theme keeps the page hidden, and so without a size, until its own scripts have run.
addEventListener("DOMContentLoaded", () => {
  new ResizeObserver((_, observer) => {
    if (!document.body.clientHeight) return;
    observer.disconnect();
    requestAnimationFrame(showFirstError);
  }).observe(document.body);
});
