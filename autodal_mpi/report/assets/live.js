// The live page. It holds a few rows ahead, so the next one never waits for the server. An answer stays in the
// browser's storage until the server says that it is on disk.

const POLL_MS = 400;
const PATIENCE_MS = 8000;
const MOST_SENT = 100;
const OUTBOX = `outbox ${JSON.stringify(sheet.person)} `;
const token = new URLSearchParams(location.search).get("token");
const tab = history.state ?? Math.random().toString(36).slice(2, 10);
history.replaceState(tab, ""); // so that a reloaded page does not leave its rows held

const rows = new Map(); // by id
const answers = new Map();
const undos = [];
const reviewed = new Set(); // doubted ids
const outbox = unsentAnswers();
let trail = []; // the ids shown so far
let at = 0; // in the trail; past its end while there is no row
let [ahead, passed] = [[], []];
let order = 0;
let standing = { classes: sheet.classes, counts: [], doubts: [] };
let [trouble, syncing, again] = ["", false, false];

const itemOf = (sent) => `${OUTBOX}${sent.tab} ${sent.order}`;
const isOpen = (id) => !answers.has(id);

function unsentAnswers() {
  try {
    const items = Object.keys(localStorage).filter((item) => item.startsWith(`${sheet.storage} ${OUTBOX}`));
    return items.map((item) => JSON.parse(localStorage.getItem(item))).sort((a, b) => a.order - b.order);
  } catch {
    return [];
  }
}

function send(id, name) {
  if (name === undefined) answers.delete(id);
  else answers.set(id, name);
  order = Math.max(Date.now(), order + 1);
  outbox.push({ id, label: name ?? null, tab, order });
  write(itemOf(outbox.at(-1)), outbox.at(-1));
  setTimeout(sync);
}

function goOn() {
  const waiting = trail.findIndex((id) => isOpen(id) && !passed.includes(id));
  const next = ahead.find((id) => isOpen(id) && rows.has(id) && id !== trail[at]);
  if (waiting >= 0) at = waiting;
  else if (next === undefined) at = trail.length;
  else visit(next);
}

function visit(id) {
  [ahead, passed] = [ahead.filter((other) => other !== id), passed.filter((other) => other !== id)];
  trail = [...trail.filter((other) => other !== id), id];
  at = trail.length - 1;
}

function take(reply, sent) {
  for (const each of outbox.splice(0, sent.length)) write(itemOf(each));
  for (const deck of reply.decks) deck.ids.forEach((id, at) => rows.set(id, { deck, at, id, title: `id ${id}` }));
  standing = reply.standing;
  ahead = reply.ahead.filter((id) => !trail.includes(id) || passed.includes(id));
  const wanted = new Set([...trail, ...ahead, ...standing.doubts.map(({ id }) => id)]);
  for (const id of rows.keys()) if (!wanted.has(id)) rows.delete(id);
  const before = trail[at];
  for (const { id, why } of reply.refused) {
    answers.delete(id);
    if (rows.has(id)) visit(id);
    say(`Not recorded: ${why}`);
  }
  if (at >= trail.length) goOn();
  return trail[at] !== before;
}

async function exchange() {
  const sent = outbox.slice(0, MOST_SENT);
  const near = [...ahead, ...standing.doubts.map(({ id }) => id)];
  const body = {
    tab,
    answers: sent.map((each) => ({ ...each, age: Date.now() - each.order })),
    holding: trail.filter((id) => isOpen(id) && !passed.includes(id)).slice(-MOST_SENT),
    passed: passed.slice(-MOST_SENT),
    have: near.filter((id) => rows.has(id)),
  };
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch("sync", { method: "POST", headers, body: JSON.stringify(body), signal });
  trouble = response.ok ? "" : await response.text();
  return response.ok && take(await response.json(), sent);
}

async function sync() {
  again = syncing;
  if (syncing) return;
  syncing = true;
  let moved = false;
  try {
    moved = await exchange();
  } catch {
    trouble = "Not connected. Check that `autodal label` is running, and any ssh tunnel to it.";
  }
  syncing = false;
  if (moved) show();
  else (showClasses(), showStanding());
  if (!trouble && (again || outbox.length)) sync();
}

function lookAgain({ id, label }) {
  if (!answers.has(id)) answers.set(id, label);
  visit(id);
  did(`A second look at id ${id}. Answer to change it, or go on to keep it.`);
  show();
}

let doubtsShown = "";

function showStanding() {
  const { spent, budget, labels, found, advice, doubts, finished } = standing;
  const count = budget === null ? `${labels} labels` : `${spent} of ${budget} answered`;
  byId("count").textContent = labels === undefined ? "" : count + (found ? ` · found ${found}` : "");
  Object.assign(byId("progress"), { hidden: !budget, max: budget || 1, value: spent ?? 0 });
  byId("link").textContent = trouble ? "Not saved" : outbox.length ? "Saving…" : labels === undefined ? "Connecting…" : "Saved";
  byId("link").hidden = Boolean(trouble) && !outbox.length;
  const kept = stored ? "This browser keeps them until then." : "Do not close this page.";
  const unsent = outbox.length ? ` Answers not yet on the server: ${outbox.length}. ${kept}` : "";
  Object.assign(byId("trouble"), { hidden: !trouble, textContent: trouble + unsent });
  byId("outcome").textContent = finished ? `Done: ${finished}` : trouble ? "No more rows until then" : "Waiting for rows…";
  byId("onward").hidden = !finished;
  const open = doubts.filter(({ id }) => !reviewed.has(id));
  byId("advice").textContent = [advice, open.length ? `Worth a second look: ${open.length}` : ""].filter(Boolean).join(" · ");
  if (doubtsShown === (doubtsShown = JSON.stringify(open))) return;
  byId("doubts").replaceChildren(
    ...open.map((doubt) =>
      choice([`id ${doubt.id}: ${doubt.label}, or ${doubt.suggested}?`], false, () => (reviewed.add(doubt.id), lookAgain(doubt))),
    ),
  );
}

addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());

start({
  row: () => rows.get(trail[at]) ?? null,
  answerOf: (id) => answers.get(id),
  classes() {
    const unsent = outbox.map(({ label }) => label).filter((name) => name !== null && name !== SKIP);
    return sheet.numeric ? [] : [...new Set([...standing.classes, ...unsent])];
  },
  countOf: (name) => standing.counts[standing.classes.indexOf(name)] ?? "",
  answer(name) {
    undos.push({ id: trail[at], before: answers.get(trail[at]) });
    send(trail[at], name);
    goOn();
    show();
  },
  undo() {
    const step = undos.pop();
    if (!step) return;
    send(step.id, step.before);
    at = trail.indexOf(step.id);
    show();
    return step.id;
  },
  move(step) {
    if (step > 0 && at < trail.length && isOpen(trail[at])) passed.push(trail[at]);
    if (step < 0 || at < trail.length - 1) at = Math.max(at + step, 0);
    else goOn();
    show();
  },
  show: showStanding,
});
setInterval(sync, POLL_MS);
sync();
