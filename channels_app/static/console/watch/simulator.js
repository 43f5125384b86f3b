import { fill, openSocket, request, showProblem } from "./live.js";
import { chooseExports, sendExport } from "./exports.js";

const trial = document.getElementById("trial");
const draft = document.getElementById("backtest");
const report = document.querySelector("[data-report]");
let socket = null;

async function tryMessage(event) {
  event.preventDefault();
  const shown = document.getElementById("explanation");
  const button = trial.querySelector("button");
  button.disabled = true;
  fill(shown, "");
  showProblem("", trial);
  try {
    fill(shown, await request(trial.action, new FormData(trial)));
  } catch (error) {
    showProblem(error.message, trial);
  }
  button.disabled = false;
}

function showInstruction() {
  const { policy, instruction } = draft.elements;
  draft.querySelector("[data-instruction]").hidden = !draft.dataset.judged.split(" ").includes(policy.value);
  // By code point and without the outer spaces, as the server counts.
  const length = [...instruction.value.trim()].length;
  draft.querySelector("[data-counter]").textContent = `${length} / ${instruction.dataset.limit}`;
}

function showRunning(running) {
  draft.querySelector("[data-running]").hidden = !running;
  for (const field of draft.querySelectorAll("select, textarea, input, .primary, [data-choose]")) field.disabled = running;
  draft.querySelector("progress").removeAttribute("value");
  for (const note of draft.querySelectorAll("[data-doing], [data-count]")) note.textContent = "";
}

function showProgress(doing, done, total, count = `${done} of ${total}`) {
  Object.assign(draft.querySelector("progress"), { max: total || 1, value: done });
  draft.querySelector("[data-doing]").textContent = doing;
  draft.querySelector("[data-count]").textContent = count;
}

function showEvent(event) {
  if (event.type === "progress") {
    showProgress(event.doing, event.done, event.total);
  } else if (event.type === "refused") {
    showProblem(event.message, draft);
  } else {
    const place = event.type === "answers" ? report.querySelector("[data-answers]") : report;
    fill(place, event.html);
    showRunning(false);
    place.firstElementChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }
}

/** Ends the backtest that is running, or that waits to write its replies. */
function hangUp() {
  if (!socket) return;
  socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
  report.querySelector("[data-write]")?.remove();
  showRunning(false);
}

function clearReport() {
  hangUp();
  fill(report, "");
  showProblem("", draft);
}

function runBacktest(event) {
  event.preventDefault();
  const asked = JSON.stringify(Object.fromEntries(new FormData(draft)));
  clearReport();
  showRunning(true);
  const own = (socket = openSocket("backtest/"));
  own.onopen = async () => {
    try {
      await sendExport(own, showProgress);
      own.send(asked);
    } catch (error) {
      hangUp();
      showProblem(`The export cannot be sent. ${error.message}`, draft);
    }
  };
  own.onmessage = ({ data }) => {
    const received = JSON.parse(data);
    showEvent(received);
    if (received.type !== "progress" && !received.offers) hangUp();
  };
  own.onclose = () => {
    hangUp();
    showProblem("The connection closed before the backtest ended. Nothing was changed.", draft);
  };
}

function writeReplies(button) {
  button.remove();
  showRunning(true);
  socket.send("{}");
}

if (trial) {
  trial.addEventListener("submit", tryMessage);
  draft.addEventListener("submit", runBacktest);
  draft.addEventListener("input", () => {
    showInstruction();
    // A report, and its Apply button, belong to the draft that was run.
    clearReport();
  });
  report.addEventListener("click", ({ target }) => {
    if ("write" in target.dataset) writeReplies(target);
    if (!target.dataset.tryRule) return;
    draft.elements.rule.value = target.dataset.tryRule;
    draft.requestSubmit();
  });
  if (draft.querySelector("[data-export]")) {
    draft.querySelector("[data-stop]").addEventListener("click", hangUp);
    chooseExports(draft);
  }
  showInstruction();
}
