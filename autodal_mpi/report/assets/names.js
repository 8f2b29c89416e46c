// What a typed name means. The run takes a new name from the page as confirmed, so the page asks in its place.

const foldedName = (name) => name.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").replace(/(.)\.$/, "$1");
const bareName = (name) => name.normalize("NFD").replace(/[ _?\u0300-\u036f]|-(?=.)/g, "");
const numberOf = (name) => (/^[-+]?\d*[.,]?\d+$/.test(name) ? Number(name.replace(",", ".")) : NaN);

function isSlip(name, other) {
  if (bareName(name) === bareName(other) && /^\p{L}/u.test(name)) return true;
  const same = [...name].findIndex((letter, at) => letter !== other[at]);
  const [rest, right] = [name, other].map((each) => each.slice(same < 0 ? name.length : same));
  if (other.length < 5 || !same || /\d/.test(rest + right)) return false;
  const swapped = rest[0] === right[1] && rest[1] === right[0] && rest.slice(2) === right.slice(2);
  return swapped || [right, right.slice(1)].includes(rest.slice(1)) || rest === right.slice(1);
}

// Gives { name } for a class, known or new; with `like` if it may be that class instead; or { problem }.
function readName(typed, classes, { closed, missing, skip }) {
  if (classes.includes(typed)) return { name: typed };
  const folded = foldedName(typed);
  const same = classes.filter((other) => foldedName(other) === folded || numberOf(other) === numberOf(typed));
  if (!same.length && ["skip", skip].includes(folded)) return { name: skip };
  if (!same.length && new RegExp(`^(?:${missing})$`).test(typed)) {
    return { problem: `“${typed}” would be read as no answer. Skip the row, or leave it for later.` };
  }
  if (same.length > 1) return { problem: `“${typed}” could be “${same.join("” or “")}”.` };
  if (closed) return same.length ? { name: same[0] } : { problem: `“${typed}” is not one of this run's classes.` };
  if (!same.length) return { name: typed, like: classes.find((other) => isSlip(folded, foldedName(other))) };
  const mayDiffer = /^[^\p{L}\d]*\p{L}[^\p{L}\d]*$|^((\p{L})\2)+$/u.test(folded);
  const moreZeros = /[.,]\d*0$/.test(typed) && /[.,]/.test(same[0]);
  return mayDiffer || moreZeros ? { name: typed, like: same[0] } : { name: same[0] };
}

function readNumber(typed, { skip }) {
  if (typed.toLowerCase() === "skip") return { name: skip };
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed)) return { problem: `Write “${typed}” with a point, or with no separator.` };
  const number = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(typed) ? Number(typed.replace(",", ".")) : NaN;
  return Number.isFinite(number) ? { name: String(number) } : { problem: `“${typed}” is no number. Write it with no unit.` };
}
