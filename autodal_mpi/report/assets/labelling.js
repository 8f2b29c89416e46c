// Steps through a batch, keeps the answers in the browser's storage, and saves them as CSV.

const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const size = sheet.ids.length;
const SKIP = sheet.saving.skip;

let browser = Math.random().toString(36).slice(2, 10);
let order = 0; // of the last answer or save in this browser
let answers, marks, added, undos, views, unsaved, keys;
let at = 0; // the row on show; `size` is the closing screen
let stored = true;
let confirming = null;

const classes = () => [...sheet.classes, ...added];
const answerAt = (row) => answers.get(sheet.ids[row]);
const say = (text) => (byId("message").textContent = text);

function read(item) {
  try {
    return JSON.parse(localStorage.getItem(item)) ?? {};
  } catch {
    stored = false;
    return {};
  }
}

function restore() {
  const [progress, habits] = [read(sheet.progress), read(sheet.habits)];
  [answers, marks] = [new Map(progress.answers), new Map(progress.marks)];
  [browser, order] = [habits.browser ?? browser, Math.max(order, habits.order ?? 0)];
  const [here, used] = [new Set(sheet.ids), new Set(sheet.ids.map((id) => answers.get(id)))];
  added = [...used].filter((name) => ![undefined, SKIP, ...sheet.classes].includes(name));
  undos = (progress.undos ?? []).filter((step) => here.has(step.id));
  unsaved = Boolean(progress.unsaved) && sheet.ids.some((id) => answers.has(id));
  views = sheet.panels.map(({ name, view, width }) => ({ name, view, width, ...habits.views?.find((old) => old.name === name) }));
  keys = assignKeys(classes(), habits.keys ?? []);
}

function remember() {
  keys = assignKeys(classes(), keys);
  try {
    localStorage.setItem(sheet.habits, JSON.stringify({ views, keys: [...keys], browser, order }));
    localStorage.setItem(sheet.progress, JSON.stringify({ answers: [...answers], marks: [...marks], undos, unsaved }));
    stored = true;
  } catch {
    stored = false;
  }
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

function answer(name) {
  if (at === size) return;
  const isNew = name !== SKIP && !classes().includes(name);
  if (isNew) added.push(name);
  undos.push({ id: sheet.ids[at], before: answerAt(at), isNew });
  setAnswer(sheet.ids[at], name);
  at = firstOpen(at);
  remember();
}

function undo() {
  const step = undos.pop();
  if (!step) return;
  if (step.isNew) added = added.filter((name) => name !== answers.get(step.id));
  setAnswer(step.id, step.before);
  at = sheet.ids.indexOf(step.id);
  remember();
}

function answerTyped() {
  const field = byId("typed");
  const typed = field.value.trim().normalize();
  if (!typed || at === size) return field.blur();
  const { name, like, problem } = readName(typed, classes(), sheet);
  if (problem) return say(problem);
  if (like !== undefined && confirming !== name) {
    confirming = name;
    return say(`There is already a class “${like}”. Press Enter again if “${name}” is another one.`);
  }
  [field.value, confirming] = ["", null];
  field.blur();
  answer(name);
}

function csvCell(text) {
  const safe = new RegExp(`^(?:${sheet.formula})`, "s").test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

// Each save has its own name: a browser would rename a second download, and the first would be taken for the last.
function save() {
  // An undone answer gets a blank line, which outdates the earlier saves that still hold it.
  const rows = sheet.ids.flatMap((id, row) => {
    const mark = (marks.get(id) ?? markOf(1)) + sheet.saving.suffixes[row];
    return answers.has(id) || marks.has(id) ? [[id, answers.get(id) ?? "", mark]] : [];
  });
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
  say(`Sent ${file} to your downloads. Record it with: ${byId("command").textContent}`);
}

function setView(index, change) {
  Object.assign(views[index], change);
  remember();
}

function nextView() {
  if (!sheet.panels.length) return;
  const offered = sheet.panels[0].views;
  setView(0, { view: offered[(offered.indexOf(views[0].view) + 1) % offered.length] });
}

function choice(children, pressed, onclick) {
  return make("button", { ariaPressed: String(pressed), onclick }, ...children);
}

function showPanels() {
  for (const old of document.querySelectorAll(".panel")) old.remove();
  const boxes = sheet.panels.map((panel, index) => {
    const { view, width } = views[index];
    const bar = make("div", { className: "bar" }, make("span", { className: "name soft grow" }, panel.name));
    if (view === "image") {
      const onchange = ({ target }) => {
        if (target.reportValidity()) setTimeout(setView, 0, index, { width: target.valueAsNumber });
      };
      const field = make("input", { type: "number", required: true, min: 1, max: 8192, value: width, onchange });
      bar.append(make("label", { className: "soft" }, "width ", field));
    }
    bar.append(...panel.views.map((name) => choice([name], name === view, () => setView(index, { view: name }))));
    const box = make("div", { className: "drawing" });
    byId("row").append(make("section", { className: "panel" }, bar, box));
    return box;
  });
  // A trace is drawn to the size of its box, which is known once all boxes are laid out.
  boxes.forEach((box, index) => box.append(VIEWS[views[index].view](box, sheet.panels[index], at, views[index].width)));
}

function showRow() {
  const given = answerAt(at);
  Object.assign(byId("id"), { textContent: `Row ${at + 1} of ${size} · id ${sheet.ids[at]}`, title: sheet.ids[at] });
  byId("answer").textContent = given === SKIP ? "skipped" : (given ?? "");
  const guess = sheet.guesses?.[at];
  const text = guess ? `Model's guess (${Math.round(100 * sheet.confidence[at])}%): ${guess}` : "";
  Object.assign(byId("guess"), { textContent: sheet.guesses ? text : "Audit: the guess is hidden", title: text });
  byId("notes").replaceChildren(
    ...sheet.notes.map(([name, cells]) => make("span", {}, make("span", { className: "soft" }, `${name} `), cells[at])),
  );
  showPanels();
}

function showClasses() {
  const keyOf = new Map([...keys].map(([key, name]) => [name, key]));
  const buttons = classes().map((name) => {
    const key = keyOf.has(name) ? [make("kbd", {}, keyOf.get(name))] : [];
    const text = make("span", { className: "name", title: name }, name);
    return choice([...key, text], name === answerAt(at), () => answer(name));
  });
  const hint = make("span", { className: "soft" }, "No classes yet. Press / and type this row's class; it then gets a key.");
  byId("classes").replaceChildren(...(buttons.length ? buttons : [hint]));
  byId("names").replaceChildren(...classes().map((value) => make("option", { value })));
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

function show() {
  const done = sheet.ids.filter((id) => answers.has(id)).length;
  byId("count").textContent = `${done} of ${size} answered`;
  byId("outcome").textContent = done === size ? "Every row has an answer" : `${size - done} of ${size} rows have no answer yet`;
  byId("save").classList.toggle("unsaved", unsaved);
  byId("accept").hidden = !sheet.guesses?.[at];
  byId("row").hidden = at === size;
  byId("finished").hidden = at < size;
  say(stored ? "" : "This browser is not keeping your progress. Save the answers before you close the page.");
  showClasses();
  showStrip();
  if (at < size) showRow();
}

const ACTIONS = {
  accept: () => (at === size ? save() : sheet.guesses?.[at] && answer(sheet.guesses[at])),
  skip: () => answer(SKIP),
  back: () => go(at - 1),
  next: () => go(at + 1),
  undo,
  save,
};
const FIXED_KEYS = new Map([
  ["Enter", ACTIONS.accept],
  [" ", ACTIONS.skip],
  ["Backspace", undo],
  ["ArrowLeft", ACTIONS.back],
  ["ArrowRight", ACTIONS.next],
  ["/", () => byId("typed").focus()],
  [".", nextView],
]);

function actionFor({ key, ctrlKey, metaKey, altKey, shiftKey, target, isComposing }) {
  if (isComposing || altKey) return null;
  if ((ctrlKey || metaKey) && key === "s") return save;
  if (target.tagName === "INPUT") {
    if (key === "Escape") return () => target.blur();
    return key === "Enter" && target.id === "typed" ? answerTyped : null;
  }
  if (ctrlKey || metaKey) return key === "z" ? undo : null;
  if (target.tagName === "BUTTON" && ["Enter", " "].includes(key)) return null;
  // Shift alone decides a letter's case, so that Caps Lock cannot turn one class into another.
  const name = keys.get(shiftKey ? key.toUpperCase() : key.toLowerCase());
  return FIXED_KEYS.get(key) ?? (name === undefined ? null : () => answer(name));
}

addEventListener("keydown", (event) => {
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label rows that nobody has seen.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
// A clicked button would keep the focus, and take the next Enter for itself.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("resize", show);
addEventListener("beforeunload", (event) => unsaved && !stored && event.preventDefault());
// Two tabs on one batch would otherwise overwrite each other's answers.
addEventListener("storage", (event) => {
  if (event.key !== sheet.progress) return;
  restore();
  show();
});

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
byId("strip").onclick = (event) => go(Math.floor((size * event.offsetX) / event.target.clientWidth));
byId("title").textContent = document.title;
byId("command").textContent = sheet.command;
byId("typed").placeholder = sheet.closed ? "Type a class" : "Type a class, new or known";
restore();
go(firstOpen(0));
