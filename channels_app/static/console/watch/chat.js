import { refresh, request, showProblem } from "./live.js";

const log = document.getElementById("timeline");
const inbox = document.getElementById("inbox");
const composer = document.getElementById("composer");

function point(line) {
  log.querySelector("[aria-current]")?.removeAttribute("aria-current");
  line.setAttribute("aria-current", "true");
  line.scrollIntoView({ block: "center" });
}

/** The files to send. The file input only adds to them, as it forgets its last choice at each new one. */
let chosenFiles = [];

function chooseFiles(files) {
  chosenFiles = files;
  composer.querySelector("[data-chosen-files]").replaceChildren(...files.map(removeButton));
}

function removeButton(file) {
  const button = document.createElement("button");
  button.append(Object.assign(document.createElement("span"), { className: "clipped", textContent: file.name }), "✕");
  return Object.assign(button, {
    type: "button",
    className: "ab-button small",
    ariaLabel: `Remove ${file.name}`,
    onclick: () => {
      chooseFiles(chosenFiles.filter((other) => other !== file));
      composer.elements.text.focus();
    },
  });
}

/** Makes the next message a reply to the line with this key, or to none. */
function replyTo(key = "", author = "") {
  composer.elements.quotes.value = key;
  Object.assign(composer.querySelector("[data-cancel-reply]"), { hidden: !key, textContent: `Replying to ${author} ✕` });
  composer.elements.text.focus();
}

function checkSize(form, body) {
  const most = Number(form.dataset.mostBytes ?? Infinity);
  if (body.getAll("files").reduce((sum, file) => sum + file.size, 0) > most) {
    throw new Error(`Nothing was sent: a message's files may total ${most / 2 ** 20} MiB.`);
  }
}

/** What was typed stays in the form until the server has stored it. */
async function submit(form, button) {
  const body = new FormData(form, button);
  if (form === composer) {
    body.delete("files");
    for (const file of chosenFiles) body.append("files", file);
    if (!body.get("text").trim() && !chosenFiles.length) return;
  }
  form.ariaBusy = "true";
  try {
    checkSize(form, body);
    await request(button?.getAttribute("formaction") ?? form.getAttribute("action"), body);
    showProblem("");
    if (form === composer) afterSending(body.get("text"), body.getAll("files"));
  } catch (error) {
    showProblem(error.message);
  }
  form.ariaBusy = null;
  refresh();
}

function afterSending(sent, sentFiles) {
  const { text } = composer.elements;
  if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
  chooseFiles(chosenFiles.filter((file) => !sentFiles.includes(file)));
  if (composer.elements.quotes.value) replyTo();
  log.dataset.live = location.pathname;
  log.scrollTop = log.scrollHeight;
}

document.addEventListener("submit", (event) => {
  if (!("inPlace" in event.target.dataset)) return;
  event.preventDefault();
  if (!event.target.ariaBusy) submit(event.target, event.submitter);
});

inbox?.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const line = link.dataset.message && log.querySelector(`[data-messages~="${link.dataset.message}"]`);
  if (line) {
    event.preventDefault();
    point(line);
  } else if ("within" in link.dataset) {
    event.preventDefault();
    inbox.dataset.live = inbox.dataset.live.split("?")[0] + link.search;
    history.replaceState(null, "", link.href);
    refresh();
  }
});

if (composer) {
  const { text, files } = composer.elements;
  composer.addEventListener("change", (event) => {
    // The theme's own listener on every file input expects the theme's widget, and throws without it.
    event.stopPropagation();
    if (event.target !== files) return;
    chooseFiles([...chosenFiles, ...files.files]);
    files.value = "";
  }, { capture: true });
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    composer.requestSubmit();
  });
  log.addEventListener("click", ({ target }) => {
    if (target.dataset.replyTo) replyTo(target.dataset.replyTo, target.dataset.author);
  });
  composer.querySelector("[data-cancel-reply]").addEventListener("click", () => replyTo());
  composer.addEventListener("click", ({ target }) => {
    if (!target.dataset.mention) return;
    text.setRangeText(`${target.dataset.mention} `, text.selectionStart, text.selectionEnd, "end");
    text.focus();
  });
}

// The theme keeps the page hidden, and so without a size, until its own scripts have run.
new ResizeObserver((_, observer) => {
  if (!log.clientHeight) return;
  observer.disconnect();
  const focused = log.querySelector("[aria-current]");
  if (focused) point(focused);
  else log.scrollTop = log.scrollHeight;
}).observe(log);
