// Steps through a batch, keeps the answers in the browser's storage, and saves them as CSV.

const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const size = sheet.ids.length;
const SKIP = "skip";

let answers, added, undos, views, unsaved, keys;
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
  answers = new Map(progress.answers);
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
    localStorage.setItem(sheet.habits, JSON.stringify({ views, keys: [...keys] }));
    localStorage.setItem(sheet.progress, JSON.stringify({ answers: [...answers], undos, unsaved }));
    stored = true;
  } catch {
    stored = false;
  }
  show();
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
  answers.set(sheet.ids[at], name);
  unsaved = true;
  at = firstOpen(at);
  remember();
}

function undo() {
  const step = undos.pop();
  if (!step) return;
  if (step.isNew) added = added.filter((name) => name !== answers.get(step.id));
  if (step.before === undefined) answers.delete(step.id);
  else answers.set(step.id, step.before);
  unsaved = true;
  at = sheet.ids.indexOf(step.id);
  remember();
}

function answerTyped() {
  const field = byId("typed");
  let name = field.value.trim().normalize();
  if (!name || at === size) return field.blur();
  if (/^(\?|nan)$/i.test(name)) return say(`“${name}” would be read as no answer. Skip the row, or leave it for later.`);
  if (name.toLowerCase() === SKIP) name = SKIP;
  else if (!classes().includes(name)) {
    const alike = classes().filter((other) => other.toLowerCase() === name.toLowerCase());
    if (sheet.closed && alike.length !== 1) return say(`“${name}” is not one of this run's classes.`);
    if (sheet.closed) [name] = alike;
    else if (alike.length && confirming !== name) {
      confirming = name;
      return say(`There is already a class “${alike[0]}”. Press Enter again if “${name}” is another one.`);
    }
  }
  [field.value, confirming] = ["", null];
  field.blur();
  answer(name);
}

function csvCell(text) {
  const safe = new RegExp(`^(?:${sheet.formula})`, "s").test(text) ? `'${text}` : text;
  return `"${safe.replaceAll('"', '""')}"`;
}

function save() {
  const extra = new Map(sheet.extra);
  const rows = sheet.ids.flatMap((id) => (answers.has(id) ? [[id, answers.get(id), ...extra.values()]] : []));
  if (!rows.length) return say("There are no answers to save yet.");
  const lines = [["id", "label", ...extra.keys()], ...rows].map((cells) => cells.map(csvCell).join(",") + "\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  make("a", { href, download: sheet.file }).click();
  unsaved = false;
  remember();
  say(`Sent ${sheet.file} to your downloads. Record it with: ${sheet.command}`);
}

function setView(index, change) {
  Object.assign(views[index], change);
  remember();
}

function nextView() {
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
