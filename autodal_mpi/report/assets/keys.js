// Gives each class a key: its own character if it is one, else an initial, else whatever is free.

const LETTERS = "abcdefghijklmnopqrstuvwxyz";
const SPARE = [...LETTERS, ..."1234567890", ...LETTERS.toUpperCase()];

const wordsOf = (name) => name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function wishes(name, names) {
  if (name.length === 1) return [name];
  // In tested_negative and tested_positive, the word that tells them apart is the one to remember.
  const shared = new Set(names.filter((other) => other !== name).flatMap(wordsOf));
  const words = wordsOf(name).toSorted((a, b) => shared.has(a) - shared.has(b));
  // The key 1 for the class 10 or -1 would invite mistakes.
  const initials = words.filter((word) => /^\D/.test(word) || name.match(/^\p{L}/u) && word.length === 1).map((word) => word[0]);
  return [...initials, ...[...words.join("")].filter((character) => LETTERS.includes(character))];
}

// Classes added on the page come last, so that no key changes its meaning in the middle of a batch.
function assignKeys(known, added) {
  const keys = new Map();
  const give = (name, names) => {
    const small = name.length === 1 && !names.includes(name.toLowerCase()) ? [name.toLowerCase()] : [];
    const key = [...small, ...wishes(name, names), ...SPARE].find((key) => SPARE.includes(key) && !keys.has(key));
    if (key) keys.set(key, name);
  };
  for (const name of known.toSorted((a, b) => (a.length > 1) - (b.length > 1))) give(name, known);
  added.forEach((name, index) => give(name, [...known, ...added.slice(0, index)]));
  return keys;
}
