// Conveniences for the set-up pages, all of which work without this script.

for (const box of document.querySelectorAll("textarea[data-limit]")) {
  const counter = box.closest(".ab-field").querySelector(".ab-counter");
  const limit = Number(box.dataset.limit);
  const count = () => {
    // By code point and without the outer spaces, as the server counts.
    const length = [...box.value.trim()].length;
    counter.textContent = `${length} / ${limit}`;
    counter.classList.toggle("over", length > limit);
  };
  box.addEventListener("input", count);
  count();
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const source = button.previousElementSibling;
    getSelection().selectAllChildren(source);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers offer the clipboard only over HTTPS and on localhost.
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// A preset fills its fields in at once. Changing one of them unticks it, so that saving keeps the change.
for (const preset of document.querySelectorAll("[data-preset]")) {
  const values = JSON.parse(preset.dataset.preset);
  preset.form.addEventListener("change", ({ target }) => {
    if (Object.hasOwn(values, target.name)) preset.checked = false;
    if (target !== preset || !preset.checked) return;
    for (const [name, value] of Object.entries(values)) {
      preset.form.elements[name][typeof value === "boolean" ? "checked" : "value"] = value;
    }
  });
}

// Testing in place keeps the typed key, which a redrawn page would leave out.
document.querySelector("[name=_test]")?.addEventListener("click", async (event) => {
  event.preventDefault();
  const button = event.currentTarget;
  const result = document.getElementById("trial");
  const show = (className, textContent) => Object.assign(result, { className, textContent });
  const body = new FormData(button.form, button);
  button.disabled = true;
  show("ab-note info", "Testing…");
  try {
    const response = await fetch(location.href, { method: "POST", body });
    const trial = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("trial");
    show(trial.className, trial.textContent);
  } catch {
    show("ab-note bad", "AstraBox did not run the test. Reload the page and try again.");
  }
  button.disabled = false;
});
