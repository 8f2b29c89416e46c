// What keys and buttons do. Each says what it did, and none answers a row that nobody has seen.

const TYPING_MS = 400; // keys closer together than this may be the letters of one word
const LONGEST_WORD = 20;

let confirming = null;
let burst = []; // the last keys that were some class's, and whether each answered a row

const burstText = () => burst.map(({ key }) => key).join("");

function did(text) {
  byId("last").textContent = text;
  say("");
}

function answer(name) {
  const row = source.row();
  if (!row) return did("There is no row to answer.");
  did(`id ${row.id}: ${spoken(name)}.`);
  source.answer(name);
  return true;
}

function undo() {
  const id = source.undo();
  did(id === undefined ? "There is nothing to undo." : `Took back the last answer for id ${id}.`);
}

function move(step) {
  const id = source.row()?.id;
  source.move(step);
  if (source.row()?.id === id) did(`There is no ${step < 0 ? "earlier" : "further"} row.`);
  else did(step < 0 ? "Went back." : source.answerOf(id) === undefined ? `Left id ${id} for later.` : "Went on.");
}

function accept() {
  const row = source.row();
  if (!row) return source.finish?.();
  if (source.answerOf(row.id) !== undefined) {
    move(1);
    did(`Kept your answer for id ${row.id}.`);
  } else if (guessOf(row)) answer(guessOf(row));
  else did("There is no guess to accept.");
}

function answerTyped() {
  const field = byId("typed");
  const typed = field.value.trim().normalize();
  if (!typed || !source.row()) return field.blur();
  const { name, like, problem } = sheet.numeric ? readNumber(typed, sheet) : readName(typed, source.classes(), sheet);
  if (problem) return say(problem);
  if (like !== undefined && confirming !== name) {
    confirming = name;
    return say(`There is already a class “${like}”. Answer again if “${name}” is another one.`);
  }
  [field.value, confirming] = ["", null];
  if (!sheet.numeric) field.blur();
  answer(name);
}

// A key that is no class's begins a name. If it follows others at typing speed, they were that name's first letters.
function beginTyping(character) {
  const word = burstText();
  for (const { answered } of burst.splice(0)) if (answered) source.undo();
  did(word ? `Typing a name, so “${word}” answered no row.` : "Typing; Escape cancels.");
  byId("typed").value = word + character;
  byId("typed").focus();
  showClasses();
}

const ACTIONS = { accept, undo, enter: answerTyped, skip: () => answer(SKIP), back: () => move(-1), next: () => move(1) };
const FIXED_KEYS = new Map([
  ["Enter", accept],
  [" ", ACTIONS.skip],
  ["Backspace", undo],
  ["ArrowLeft", ACTIONS.back],
  ["ArrowRight", ACTIONS.next],
  ["/", () => beginTyping("")],
  ...(sheet.numeric ? [] : [[".", nextView]]),
]);

// In another alphabet, or where digits need Shift, a key stands for what is in its place on an English keyboard.
function latinKey({ key, code, shiftKey }) {
  if (code === "Slash" && key === "." && !sheet.numeric) return "/";
  const place = /^(?:Key|Digit)(.)$/.exec(code)?.[1] ?? { Slash: "/", Period: "." }[code];
  const isForeign = key.length === 1 && (/[^ -~]/.test(key) || (/\d/.test(place) && !shiftKey && !sheet.numeric));
  const latin = (isForeign && place) || key;
  // Shift alone decides a letter's case, so that Caps Lock cannot turn one class into another.
  return latin.length > 1 ? latin : shiftKey ? latin.toUpperCase() : latin.toLowerCase();
}

function actionFor(event, key) {
  const { ctrlKey, metaKey, altKey, target, isComposing } = event;
  if (isComposing || altKey) return null;
  if ((ctrlKey || metaKey) && key === "s") return source.save;
  if (target.tagName === "INPUT") {
    if (key === "Escape") return () => (target.blur(), target.id === "typed" && ((target.value = ""), did("Cancelled."), showClasses()));
    if (target.id !== "typed") return null;
    if (key === "Enter") return answerTyped;
    // The field for numbers keeps the focus, so while it is empty the other keys go on working.
    return sheet.numeric && !target.value && key !== "/" ? FIXED_KEYS.get(key) : null;
  }
  if (ctrlKey || metaKey) return key === "z" ? undo : null;
  if (["BUTTON", "SUMMARY"].includes(target.tagName) && ["Enter", " "].includes(key)) return null;
  if (key === "Enter" && burst.length > 1 && source.classes().some((name) => foldedName(name) === foldedName(burstText()))) {
    return () => (beginTyping(""), answerTyped());
  }
  // With so many keys taken, a name may have no other letter.
  if (key === "Enter" && burst.length > 2 && keys.size > MANY_CLASSES) return () => beginTyping("");
  if (keys.has(key)) return () => answer(keys.get(key));
  return FIXED_KEYS.get(key) ?? (key.length === 1 && (source.row() || burst.length) ? () => beginTyping(event.key) : null);
}

addEventListener("keydown", (event) => {
  const key = latinKey(event);
  if (event.timeStamp - burst.at(-1)?.time > TYPING_MS || key === "/") burst = [];
  const action = actionFor(event, key);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label rows that nobody has seen.
  if (event.repeat && !key.startsWith("Arrow")) return;
  const isLetter = !event.ctrlKey && !event.metaKey && (keys.has(key) || (key === " " && burst.length > 0));
  const answered = action() === true;
  burst = isLetter ? [...burst, { key: event.key, time: event.timeStamp, answered }].slice(-LONGEST_WORD) : [];
});

// The second click of a double click would answer the next row.
const clicked = (action) => (event) => {
  burst = [];
  if (event.detail > 1) say("The second click of a double click was ignored.");
  else action();
};
for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = ["accept", "skip", "enter"].includes(id) ? clicked(action) : action;
// A clicked button would keep the focus, and take the next Enter for itself.
addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur());
