// Shows one row and the classes. Rows come from `source`, which the offline page and the live page each provide:
//   row() gives { deck, at, id, title } or null; answerOf(id), classes() and countOf(name) say what is known;
//   answer(name), undo() and move(step) change it; show() draws the source's own parts.

const byId = (id) => document.getElementById(id);
const sheet = JSON.parse(byId("sheet").textContent);
const SKIP = sheet.skip;
const MANY_CLASSES = 12; // among more, typing narrows the buttons

let source;
let stored = true;
let shownId = null;
let [views, keys] = [new Map(), new Map()];

const say = (text) => (byId("message").textContent = text);
const spoken = (name) => (name === SKIP ? "skipped" : name);
const guessOf = (row) => row?.deck.guesses?.[row.at];

function read(item) {
  try {
    return JSON.parse(localStorage.getItem(`${sheet.storage} ${item}`)) ?? {};
  } catch {
    stored = false;
    return {};
  }
}

// With no value, removes the item.
function write(item, value) {
  try {
    if (value === undefined) localStorage.removeItem(`${sheet.storage} ${item}`);
    else localStorage.setItem(`${sheet.storage} ${item}`, JSON.stringify(value));
    stored = true;
  } catch {
    stored = false;
  }
}

function rememberHabits() {
  write("habits", { views: [...views.values()], keys: [...keys] });
}

function viewOf({ name, view, width }) {
  if (!views.has(name)) views.set(name, { name, view, width });
  return views.get(name);
}

function setView(panel, change) {
  Object.assign(viewOf(panel), change);
  rememberHabits();
  show();
}

function nextView() {
  const panel = source.row()?.deck.panels[0];
  if (panel) setView(panel, { view: panel.views[(panel.views.indexOf(viewOf(panel).view) + 1) % panel.views.length] });
}

function choice(children, pressed, onclick) {
  return make("button", { ariaPressed: String(pressed), onclick }, ...children);
}

function showPanels({ deck, at }) {
  for (const old of document.querySelectorAll(".panel")) old.remove();
  const drawings = deck.panels.map((panel) => {
    const { view: wanted, width } = viewOf(panel);
    const view = panel.views.includes(wanted) ? wanted : panel.view;
    const bar = make("div", { className: "bar" }, make("span", { className: "name soft grow" }, panel.name));
    if (view === "image") {
      const onchange = ({ target }) => {
        if (target.reportValidity()) setTimeout(setView, 0, panel, { width: target.valueAsNumber });
      };
      const field = make("input", { type: "number", required: true, min: 1, max: 8192, value: width, onchange });
      bar.append(make("label", { className: "soft" }, "width ", field));
    }
    bar.append(...panel.views.map((name) => choice([name], name === view, () => setView(panel, { view: name }))));
    const box = make("div", { className: "drawing" });
    byId("row").append(make("section", { className: deck.leading.length ? "panel minor" : "panel" }, bar, box));
    return () => box.append(VIEWS[view](box, panel, at, width));
  });
  // A trace is drawn to the size of its box, which is known once all boxes are laid out.
  for (const draw of drawings) draw();
}

function guessText(row) {
  const [guess, confidence] = [guessOf(row), row.deck.confidence?.[row.at]];
  if (!row.deck.guesses) return "Audit: the guess is hidden";
  if (!guess) return "";
  return sheet.numeric ? `Model's guess: ${guess} ± ${confidence}` : `Model's guess (${Math.round(100 * confidence)}%): ${guess}`;
}

function showRow(row) {
  const { deck, at, id } = row;
  Object.assign(byId("id"), { textContent: row.title, title: id });
  byId("answer").textContent = spoken(source.answerOf(id)) ?? "";
  byId("guess").textContent = guessText(row);
  byId("leading").replaceChildren(
    ...deck.leading.map(({ name, cells, pictures }) =>
      pictures[at] ? make("img", { src: pictures[at], alt: name }) : make("p", { dir: "auto", title: name }, cells[at]),
    ),
  );
  byId("notes").replaceChildren(
    ...deck.notes.map(([name, cells]) => make("span", {}, make("span", { className: "soft" }, `${name} `), cells[at])),
  );
  showPanels(row);
}

// Buttons are kept from one row to the next, as a click that begins on one and ends on its replacement is lost.
let buttons = new Map();

function showClasses() {
  const [names, given] = [source.classes(), source.answerOf(source.row()?.id)];
  const before = JSON.stringify([...keys]);
  keys = assignKeys(names, keys);
  if (JSON.stringify([...keys]) !== before) rememberHabits();
  if (JSON.stringify(names) !== JSON.stringify([...buttons.keys()]) || !names.length) {
    const keyOf = new Map([...keys].map(([key, name]) => [name, key]));
    buttons = new Map(
      names.map((name) => {
        const key = keyOf.has(name) ? [make("kbd", {}, keyOf.get(name))] : [];
        const parts = [...key, make("span", { className: "name", title: name }, name), make("small", { className: "soft" })];
        return [name, choice(parts, false, clicked(() => answer(name)))];
      }),
    );
    const hint = make("span", { className: "soft" }, "No classes yet. Type this row's class; it then gets a button.");
    byId("classes").replaceChildren(...(names.length || sheet.numeric ? buttons.values() : [hint]));
    byId("names").replaceChildren(...names.map((value) => make("option", { value })));
  }
  const typed = foldedName(byId("typed").value.trim());
  const narrowed = names.length > MANY_CLASSES && names.some((name) => foldedName(name).includes(typed));
  for (const [name, button] of buttons) {
    button.classList.toggle("unlike", narrowed && !foldedName(name).includes(typed));
    button.ariaPressed = String(name === given);
    button.lastChild.textContent = source.countOf(name);
  }
}

function show() {
  const row = source.row();
  if ((row?.id ?? null) !== shownId) {
    byId("typed").value = "";
    byId("row").scrollTop = 0;
  }
  shownId = row?.id ?? null;
  byId("accept").hidden = !guessOf(row) || source.answerOf(row.id) !== undefined;
  byId("row").hidden = !row;
  byId("finished").hidden = Boolean(row);
  showClasses();
  source.show();
  if (row) showRow(row);
}

function start(own) {
  source = own;
  const habits = read("habits");
  [views, keys] = [new Map(habits.views?.map((view) => [view.name, view])), new Map(habits.keys)];
  byId("title").textContent = document.title;
  const placeholder = sheet.numeric ? "Type a number" : "Type a class";
  Object.assign(byId("typed"), { placeholder, ariaLabel: placeholder });
  byId("typed").oninput = showClasses;
  addEventListener("resize", show);
  show();
}
