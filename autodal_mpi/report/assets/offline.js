// The offline page: steps through a batch, keeps the answers in the browser's storage, and saves them as CSV.

const size = sheet.ids.length;
const PROGRESS = `${sheet.progress} ${location.pathname.replace(/[^/]*$/, "")}`;

let browser = Math.random().toString(36).slice(2, 10);
let order = 0; // of the last answer or save in this browser
let answers, marks, undos, unsaved;
let at = 0; // the row on show; `size` is the closing screen

const answerAt = (row) => answers.get(sheet.ids[row]);

function restore() {
  const [progress, clock] = [read(PROGRESS), read("clock")];
  [answers, marks] = [new Map(progress.answers), new Map(progress.marks)];
  [browser, order] = [clock.browser ?? browser, Math.max(order, clock.order ?? 0)];
  const here = new Set(sheet.ids);
  undos = (progress.undos ?? []).filter((step) => here.has(step.id));
  unsaved = Boolean(progress.unsaved) && sheet.ids.some((id) => answers.has(id));
}

function remember() {
  write("clock", { browser, order });
  write(PROGRESS, { answers: [...answers], marks: [...marks], undos, unsaved });
  show();
}

// The time, in milliseconds, but always later than the last, even if the clock is set back.
const nextOrder = () => (order = Math.max(Date.now(), order + 1));
const markOf = (order) => `${sheet.saving.mark}/page-${browser}/order-${order}`;

// An answer keeps the mark that it got when it was given, however late an old tab saves it.
function setAnswer(id, name) {
  if (name === undefined) answers.delete(id);
  else answers.set(id, name);
  marks.set(id, markOf(nextOrder()));
  byId("command").textContent = sheet.command; // the last save is out of date
  unsaved = true;
}

function firstOpen(from) {
  for (let step = 0; step < size; step++) {
    if (answerAt((from + step) % size) === undefined) return (from + step) % size;
  }
  return size;
}

function go(row) {
  at = Math.max(0, Math.min(size, row));
  show();
}

function csvCell(text) {
  const safe = new RegExp(`^(?:${sheet.formula})`, "s").test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

// Each save has its own name: a browser would rename a second download, and the first would be taken for the last.
function save() {
  // An undone answer gets a blank line, which outdates the earlier saves that still hold it.
  const rows = sheet.ids.flatMap((id, row) =>
    marks.has(id) ? [[id, answers.get(id) ?? "", marks.get(id) + sheet.saving.suffixes[row]]] : [],
  );
  if (!rows.length) return say("There are no answers to save yet.");
  const lines = [["id", "label", sheet.saving.column], ...rows].map((cells) => cells.map(csvCell).join(",") + "\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  const time = new Date(nextOrder()).toISOString().replace(/[-:Z]/g, "").replace(/[T.]/g, "-");
  const file = `${sheet.stem}.${time}.answers.csv`;
  make("a", { href, download: file }).click();
  unsaved = false;
  remember();
  const word = /^[\w.-]+$/.test(file) ? file : `'${file.replaceAll("'", `'"'"'`)}'`;
  byId("command").textContent = `${sheet.command} ${word}`;
  did("");
  say(`Sent ${file} to your downloads. Record it with: ${byId("command").textContent}`);
}

function showStrip() {
  const strip = byId("strip");
  strip.width = strip.clientWidth * devicePixelRatio;
  const [pen, cell] = [strip.getContext("2d"), strip.width / size];
  const [open, done, skipped, current] = ["line", "accent", "warn", "ink"].map(colour);
  for (let row = 0; row < size; row++) {
    pen.fillStyle = answerAt(row) === undefined ? open : answerAt(row) === SKIP ? skipped : done;
    pen.fillRect(row * cell, 0, cell > 6 ? cell - 2 : cell, 1);
  }
  pen.fillStyle = current;
  pen.fillRect(at * cell, 0, Math.max(cell - 2, 3), 1);
}

addEventListener("beforeunload", (event) => unsaved && !stored && event.preventDefault());
// Two tabs on one batch would otherwise overwrite each other's answers.
addEventListener("storage", (event) => {
  if (event.key !== `${sheet.storage} ${PROGRESS}`) return;
  restore();
  show();
});
byId("save").onclick = save;
byId("strip").onclick = (event) => go(Math.floor((size * event.offsetX) / event.target.clientWidth));
byId("command").textContent = sheet.command;
restore();
at = firstOpen(0);

start({
  row: () => (at < size ? { deck: sheet, at, id: sheet.ids[at], title: `Row ${at + 1} of ${size} · id ${sheet.ids[at]}` } : null),
  answerOf: (id) => answers.get(id),
  classes() {
    const here = new Set(sheet.ids);
    const used = [...answers].flatMap(([id, name]) => (here.has(id) && name !== SKIP ? [name] : []));
    return sheet.numeric ? [] : [...new Set([...sheet.classes, ...used])];
  },
  countOf: () => "",
  answer(name) {
    undos.push({ id: sheet.ids[at], before: answerAt(at) });
    setAnswer(sheet.ids[at], name);
    at = firstOpen(at);
    remember();
  },
  undo() {
    const step = undos.pop();
    if (!step) return;
    setAnswer(step.id, step.before);
    at = sheet.ids.indexOf(step.id);
    remember();
    return step.id;
  },
  move: (step) => go(at + step),
  save,
  finish: save,
  show() {
    const done = sheet.ids.filter((id) => answers.has(id)).length;
    byId("count").textContent = `${done} of ${size} answered`;
    byId("outcome").textContent = done === size ? "Every row has an answer" : `${size - done} of ${size} rows have no answer yet`;
    byId("save").classList.toggle("unsaved", unsaved);
    byId("trouble").hidden = stored;
    showStrip();
  },
});
