import { fill, openSocket, request, showProblem } from "./live.js";

const trial = document.getElementById("trial");
const draft = document.getElementById("backtest");
const report = document.querySelector("[data-report]");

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
  for (const field of draft.querySelectorAll("select, textarea, input, .primary")) field.disabled = running;
  draft.querySelector("progress").removeAttribute("value");
  draft.querySelector("[data-count]").textContent = "";
}

function showEvent(event) {
  if (event.type === "progress") {
    Object.assign(draft.querySelector("progress"), { max: event.total || 1, value: event.done });
    draft.querySelector("[data-count]").textContent = `${event.done} of ${event.total}`;
  } else if (event.type === "report") {
    fill(report, event.html);
    report.firstElementChild.scrollIntoView({ block: "nearest", behavior: "smooth" });
  } else {
    showProblem(event.message, draft);
  }
}

function runBacktest(event) {
  event.preventDefault();
  const asked = JSON.stringify(Object.fromEntries(new FormData(draft)));
  const socket = openSocket("backtest/");
  let ended = false;
  fill(report, "");
  showProblem("", draft);
  showRunning(true);
  socket.onopen = () => socket.send(asked);
  socket.onmessage = ({ data }) => {
    const received = JSON.parse(data);
    ended ||= received.type !== "progress";
    showEvent(received);
  };
  socket.onclose = () => {
    showRunning(false);
    if (!ended) showProblem("The connection closed before the backtest ended. Nothing was changed.", draft);
  };
  draft.querySelector("[data-stop]").onclick = () => {
    ended = true;
    socket.close();
  };
}

if (trial) {
  trial.addEventListener("submit", tryMessage);
  draft.addEventListener("submit", runBacktest);
  draft.addEventListener("input", () => {
    showInstruction();
    // A report, and its Apply button, belong to the draft that was run.
    fill(report, "");
  });
  report.addEventListener("click", ({ target }) => {
    if (!target.dataset.tryRule) return;
    draft.elements.rule.value = target.dataset.tryRule;
    draft.requestSubmit();
  });
  showInstruction();
}
