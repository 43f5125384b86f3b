// Keeps each [data-live] region current. The socket only says that something changed;
// the region is then fetched as HTML that the server has escaped.

const PAUSE_MS = 200;
const LONGEST_RETRY_MS = 10_000;

const sources = new WeakMap();
const regions = [...document.querySelectorAll("[data-live]")];
let refreshing = false;
let stale = false;

export function openSocket(path) {
  return new WebSocket(`${location.origin.replace(/^http/, "ws")}/admin/sockets/${path}`);
}

/** Resolves to the response's text, or rejects with a sentence for the user. */
export async function request(url, body) {
  const token = document.querySelector("[name=csrfmiddlewaretoken]")?.value ?? "";
  const options = { method: body ? "POST" : "GET", body, headers: { "X-Fragment": "1", "X-CSRFToken": token } };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.redirected) throw new Error("You are logged out. Reload the page to log in.");
  if (response.ok) return response.text();
  const refusal = await response.json().catch(() => ({}));
  const fallback = response.status === 403 ? "You may not do that." : `The server answered ${response.status}.`;
  throw new Error(refusal.message ?? fallback);
}

export function showProblem(text, within = document) {
  const note = within.querySelector("[data-problem]");
  note.textContent = text;
  note.hidden = !text;
  if (text) note.scrollIntoView({ block: "nearest" });
}

export function fill(element, html) {
  const parsed = document.createElement("template");
  parsed.innerHTML = html;
  patch(element, parsed.content);
  showLocalTimes(element);
  restoreEdits(element);
}

// The tab keeps an edit to a draft, because dealing with another item or a filter draws the list anew.
const editKey = (box) => `${box.form.action} ${box.defaultValue}`;

function restoreEdits(root) {
  for (const box of root.querySelectorAll(".draft textarea")) {
    const edit = sessionStorage.getItem(editKey(box));
    if (edit !== null && box.value === box.defaultValue) box.value = edit;
  }
}

// A form's token is masked anew each time, which is no change.
const sourceOf = (element) => element.outerHTML.replace(/name="csrfmiddlewaretoken" value="\w+"/g, "");

function remember(parent) {
  for (const child of parent.children) {
    sources.set(child, sourceOf(child));
    if ("keyed" in child.dataset) remember(child);
  }
}

/** Leaves unchanged children alone, so that selections, open cards and half-typed answers survive. */
function patch(parent, next) {
  const present = new Map([...parent.children].filter((child) => child.id).map((child) => [child.id, child]));
  remember(next);
  const wanted = [...next.children].map((child) => {
    const old = present.get(child.id);
    if (old && "keyed" in old.dataset) patch(old, child);
    else if (!old || sources.get(old) !== sources.get(child)) return child;
    return old;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time[data-precision]")) {
    const at = new Date(time.dateTime);
    const exact = time.dataset.precision === "second";
    const today = at.toDateString() === new Date().toDateString();
    const date = exact || !today ? { dateStyle: "medium" } : {};
    time.textContent = at.toLocaleString([], { ...date, timeStyle: exact ? "medium" : "short" });
    time.title = at.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
    delete time.dataset.precision;
  }
}

async function refreshRegion(region) {
  const url = region.dataset.live;
  const html = await request(url);
  if (url !== region.dataset.live) return;
  const following = region.scrollHeight - region.scrollTop - region.clientHeight < 80;
  fill(region, html);
  if (following && region.role === "log") region.scrollTop = region.scrollHeight;
}

/** One round of requests at a time, however fast changes come, and none for a hidden tab. */
export async function refresh() {
  stale = true;
  if (refreshing) return;
  refreshing = true;
  while (stale && !document.hidden) {
    stale = false;
    const results = await Promise.allSettled(regions.map(refreshRegion));
    const failed = results.find((result) => result.status === "rejected");
    const note = document.querySelector("[data-offline]");
    if (note) Object.assign(note, { hidden: !failed, textContent: `Not up to date. ${failed?.reason.message ?? ""}` });
    stale ||= Boolean(failed);
    await new Promise((resume) => setTimeout(resume, failed ? LONGEST_RETRY_MS / 2 : PAUSE_MS));
  }
  refreshing = false;
}

// Refreshing at each attempt covers what was missed, and keeps the page going where sockets cannot open.
function listen(query, wait = 500) {
  const socket = openSocket(`live/?${query}`);
  socket.onmessage = refresh;
  socket.onopen = () => {
    wait = 500;
    refresh();
  };
  socket.onclose = () => {
    refresh();
    setTimeout(listen, wait, query, Math.min(wait * 2, LONGEST_RETRY_MS));
  };
}

regions.forEach(remember);
showLocalTimes(document);
restoreEdits(document);
document.addEventListener("input", ({ target }) => {
  if (target.matches(".draft textarea")) sessionStorage.setItem(editKey(target), target.value);
});
document.addEventListener("visibilitychange", () => stale && refresh());
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
});

const teams = [...document.querySelectorAll("meta[name=live-team]")].map((meta) => ["team", meta.content]);
if (teams.length) listen(new URLSearchParams(teams));
