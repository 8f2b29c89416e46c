// Gives each class a key: its own character if it is one, else an initial, else whatever is free.

const LETTERS = "abcdefghijklmnopqrstuvwxyz";
const SPARE = [...LETTERS, ..."1234567890", ...LETTERS.toUpperCase()];

const wordsOf = (name) => name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function wishes(name, names) {
  if (name.length === 1) return names.includes(name.toLowerCase()) ? [name, name.toUpperCase()] : [name.toLowerCase(), name];
  // In tested_negative and tested_positive, the word that tells them apart is the one to remember.
  const shared = new Set(names.filter((other) => other !== name).flatMap(wordsOf));
  const words = wordsOf(name).toSorted((a, b) => shared.has(a) - shared.has(b));
  // The key 1 suits "grade 1", but would invite mistakes for 10 or -1.
  const initials = words.filter((word) => /^\D/.test(word) || (word.length === 1 && /^\p{L}/u.test(name)));
  return [...initials.map((word) => word[0]), ...[...words.join("")].filter((letter) => LETTERS.includes(letter))];
}

// A map from key to class. A class keeps its earlier key, because fingers remember it.
function assignKeys(names, earlier) {
  const keys = new Map([...earlier].filter(([, name]) => names.includes(name)));
  const served = new Set(keys.values());
  for (const name of names.toSorted((a, b) => (a.length > 1) - (b.length > 1))) {
    if (served.has(name) || keys.size === SPARE.length) continue;
    keys.set([...wishes(name, names), ...SPARE].find((key) => SPARE.includes(key) && !keys.has(key)), name);
  }
  return keys;
}
