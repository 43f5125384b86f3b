// Choosing a chat's export, and sending it over the backtest's socket. See BacktestSocket.

const PIECE_BYTES = 1 << 19;
const MIB = 1 << 20;

let chosen = null;

export function chooseExports(form) {
  const field = form.querySelector("[data-export]");
  const choose = (next) => {
    chosen = next && { ...next, mostBytes: Number(field.dataset.mostBytes) };
    field.querySelector("[data-chosen]").hidden = !next;
    field.querySelector("[data-chosen] b").textContent = next?.name ?? "";
    form.querySelector("[data-limit-field]").hidden = Boolean(next);
  };
  field.addEventListener("click", ({ target }) => {
    if (target.dataset.choose === "nothing") {
      choose(null);
      form.dispatchEvent(new Event("input"));
    } else if (target.dataset.choose) {
      field.querySelector(`[data-picker=${target.dataset.choose}]`).click();
    }
  });
  const pick = (event) => {
    event.stopPropagation(); // The admin theme's own listener fails on an input that is not its widget.
    const { target } = event;
    const files = [...target.files];
    if (!files.length) return;
    const folder = files[0].webkitRelativePath.split("/")[0];
    // An export's folder also holds the pictures and videos that people sent.
    const wanted = folder ? files.filter((file) => file.name.endsWith(".json")) : files;
    choose({ name: folder || files[0].name, folder: Boolean(folder), files: wanted });
    target.value = "";
  };
  field.addEventListener("change", pick, { capture: true });
}

/** Sends the chosen export, if there is one. It keeps little more than one piece in memory. */
export async function sendExport(socket, showProgress) {
  if (!chosen) return;
  const { name, folder, files, mostBytes } = chosen;
  const total = files.reduce((sum, file) => sum + file.size, 0);
  if (total > mostBytes) throw new Error(`It is larger than the limit of ${mostBytes / MIB} MiB.`);
  const isOpen = () => socket.readyState === WebSocket.OPEN;
  let sent = 0;
  socket.send(JSON.stringify({ upload: name, folder }));
  for (const file of files) {
    if (folder) socket.send(JSON.stringify({ file: file.webkitRelativePath }));
    for (let start = 0; start < file.size; start += PIECE_BYTES) {
      const piece = await file.slice(start, start + PIECE_BYTES).arrayBuffer();
      while (isOpen() && socket.bufferedAmount > PIECE_BYTES) await new Promise((go) => setTimeout(go, 10));
      if (!isOpen()) return;
      socket.send(piece);
      sent += piece.byteLength;
      showProgress(sent < total ? "Sending" : "Reading", sent, total, `${Math.ceil(sent / MIB)} MiB`);
    }
  }
}
