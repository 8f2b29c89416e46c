"""Which class a label means. Data, answers, oracles and Python all go through this one reading."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from autodal_mpi.errors import InputError
from autodal_mpi.storage import limits, spellings
from autodal_mpi.storage.class_doubts import (
    DECIMAL,
    FEW_CLASSES,
    are_measurements,
    holds_several,
    is_out_of_place,
    is_slip,
    lookalikes,
    may_differ,
    quantity_of,
)
from autodal_mpi.storage.spellings import folded_name, number_of, plain_number
from autodal_mpi.storage.text import listed, quoted

MAX_NAME_LENGTH = 200
# 1.0, 1,0, +1 and 1.000e+00, but not 007 or 2E1, which are names.
RESPELT_NUMBER = re.compile(r"[-+]?(\d{1,30}(\.\d{0,30}|,0{1,2})(e[-+]?\d\d?)?|\d{1,30}e[-+]\d\d?)|\+\d{1,3}", re.I)
_MINUS_MARK = re.compile(r"-(1|99+)")
_MOST_PROBLEMS = 20


class ClassQuestion(InputError):
    """A label could mean two things, and only the user can say which."""


@dataclass(frozen=True)
class KnownClasses:
    counts: Mapping[str, int]  # of labels
    declared: bool = False  # by --classes, which settles every doubt about them
    closed: bool = False  # there may be no other
    unknown: Sequence[str] | None = None  # --unknown


@dataclass(frozen=True)
class LabelOrigin:
    rows: int | None = None  # of the data; None for answers
    typed: bool = False  # perhaps by a person, who makes slips
    respelt: bool = False  # it may have passed through a spreadsheet, or a number type
    sure: Collection[str] = ()  # cells that the user has confirmed


def read_labels(
    cells: Mapping[str, int], known: KnownClasses, origin: LabelOrigin, place: Callable[[str], str]
) -> dict[str, str]:
    """The class that each cell means, or "" if it is missing. `cells` holds how often each occurs.

    Raises ClassQuestion or InputError, with `place(cell)` for each cell at fault.
    """
    return _Reading(cells, known, origin, place).classes()


def known_classes(cells: Iterable[str], classes: Sequence[str]) -> list[str]:
    """Each cell as one of `classes`, else under its own name, or "" if it is missing."""
    cells = list(cells)
    known = KnownClasses(dict.fromkeys(classes, 1), declared=True)
    meanings = read_labels(Counter(cells), known, LabelOrigin(rows=len(cells)), lambda _: "the labels")
    return [meanings[cell] for cell in cells]


def unfit(name: str) -> str | None:
    if len(name) > MAX_NAME_LENGTH:
        return f"the class name {name[:20]!r}... is longer than {MAX_NAME_LENGTH} characters"
    if re.search(r"[\0-\x08\n-\x1f\ud800-\udfff]", name):
        return f"the class name {quoted(name)} holds a line break, a control code or bytes that are not text"
    return None


def joined(problems: Sequence[str]) -> str:
    more = [f"and {len(problems) - _MOST_PROBLEMS} more"] if len(problems) > _MOST_PROBLEMS else []
    return "\n  ".join([*problems[:_MOST_PROBLEMS], *more])


class _Reading:
    def __init__(
        self, cells: Mapping[str, int], known: KnownClasses, origin: LabelOrigin, place: Callable[[str], str]
    ) -> None:
        self.known, self.origin, self.is_data = known, origin, origin.rows is not None
        self.names: dict[str, str] = {}  # of each cell
        self.counts: Counter[str] = Counter()
        self.sure: set[str] = set()
        for cell, count in cells.items():
            name = spellings.tidy(cell)
            items = () if name in known.counts else spellings.list_items(name) or ()
            name = self.names[cell] = items[0] if len(items) == 1 else name
            self.counts[name] += count
            if cell in origin.sure or (len(items) == 1 and not self.is_data):
                self.sure.add(name)
        self.place = lambda name: place(next(cell for cell, own in self.names.items() if own == name))
        self.questions: dict[str, str] = {}
        self.by_fold, self.by_number = _grouped(known.counts, folded_name), _grouped(known.counts, number_of)

    def classes(self) -> dict[str, str]:
        meanings = {name: "" for name in self.counts if self._is_unknown(name)}
        present = [name for name in self.counts if name not in meanings]
        if len(present) > 4 * limits.CLASSES:
            raise self._too_many(present[-1])
        meanings |= {name: meaning for name in present if (meaning := self._known_class(name))}
        new = [name for name in present if name not in meanings]
        self._refuse_unfit([name for name in new if name not in self.questions])
        meanings |= self._merged(new)
        totals = Counter(self.known.counts)
        for name in present:
            totals[meanings[name]] += self.counts[name]
        if len(totals) > limits.CLASSES:
            raise self._too_many(new[-1])
        self._question(
            {name: meanings[name] for name in new if name not in self.sure and name not in self.questions}, totals
        )
        if self.questions:
            raise ClassQuestion(joined([f"{self.place(name)}: {text}" for name, text in self.questions.items()]))
        return {cell: meanings[name] for cell, name in self.names.items()}

    def _is_unknown(self, name: str) -> bool:
        known = self.known
        marks = [mark for mark in map(spellings.tidy, known.unknown or ()) if mark]
        if any(folded_name(name) == folded_name(mark) or spellings.could_be_saved_as(mark, name) for mark in marks):
            return name in marks or name not in known.counts
        if name in known.counts or (name and name in self.sure):
            return False
        if spellings.MISSING.fullmatch(name):
            return True
        if not self._may_be_mark(name) or (self.is_data and self._marks_are_classes()):
            return False
        if self.is_data and not known.declared:
            self.questions[name] = (
                f"does the label {name} mean unknown, or is it a class? The labels are "
                f"{listed(sorted(filter(None, self.counts)))}. Pass --unknown={','.join([*marks, name])} if it means "
                f"unknown, or --unknown='{''.join(f'{mark},' for mark in marks)}' if it is a class."
            )
        return True

    def _marks_are_classes(self) -> bool:
        return self.known.unknown is not None and (not self.known.unknown or "" in self.known.unknown)

    def _may_be_mark(self, name: str) -> bool:
        """A minus is a class beside a plus, and -1 beside 1 alone or beside other negative numbers."""
        if spellings.MAYBE_MISSING.fullmatch(name):
            signed = name == "-" and ("+" in self.counts or "+" in self.known.counts)
            return not signed and folded_name(name) not in self.by_fold
        number = number_of(name)
        if not self.is_data or number is None or not _MINUS_MARK.fullmatch(plain_number(number)):
            return False
        others = {number_of(other) for other in self.counts if not spellings.is_missing(other)} - {number}
        signed = (number, others) == (-1, {1}) or any(o and o < 0 and not _MINUS_MARK.fullmatch(str(o)) for o in others)
        return number not in self.by_number and (self.known.declared or not signed)

    def _known_class(self, name: str) -> str | None:
        known, number = self.known.counts, number_of(name)
        if name in known:
            lost_zeros = self.origin.respelt and number is not None and name == plain_number(number)
            matches = self.by_number[number] if lost_zeros and name not in self.sure else [name]
        else:
            respelt = number is not None or spellings.is_saved_date(name)
            matches = self.by_fold.get(folded_name(name)) or self.by_number.get(number) or []
            matches = matches or [other for other in known if respelt and spellings.could_be_saved_as(other, name)]
            matches = matches or spellings.same_truth(name, known)
        if len(matches) > 1 and (name not in self.sure or self.known.closed):
            self.questions[name] = (
                f"{quoted(name)} could be {' or '.join(map(quoted, matches))}. A spreadsheet changes such names "
                f"unless their column is text. Write the one that you mean as ['{matches[0]}']."
            )
        if len(matches) != 1:
            return None
        if self.known.declared or not may_differ(name, matches[0]):
            return matches[0]
        self._ask_whether_one(name, matches[0])
        return None

    def _merged(self, new: list[str]) -> dict[str, str]:
        """The class of each new name. Spellings of one word take the commonest, and of one number the plainest."""
        numbers = [name for name in new if RESPELT_NUMBER.fullmatch(name) or re.fullmatch(r"0|-?[1-9]\d*", name)]
        # Beside 401.9, 250.0 is a code and no way to write 250.
        coded = any(
            DECIMAL.fullmatch(name) and name.rstrip("0")[-1].isdigit() for name in (*numbers, *self.known.counts)
        )
        meanings: dict[str, str] = {}
        for number, group in _grouped(numbers, number_of).items():
            codes = [name for name in group if DECIMAL.fullmatch(name)]
            bare = next((name for name in group if name.lstrip("-").isdigit()), None)
            if coded and codes and bare:
                self._ask_whether_one(codes[0], bare)
            elif len({name.replace(",", ".") for name in codes}) > 1 and not coded and not bare:
                self._ask_whether_one(codes[1], codes[0])
            as_written = self.sure.union(codes if coded else ())
            meanings |= {name: name if name in as_written else plain_number(number) for name in group}
        for group in _grouped([name for name in new if name not in meanings], folded_name).values():
            usual, *others = sorted(group, key=lambda name: (-self.counts[name], len(name), name))
            apart = self.sure if usual in self.sure else ()
            meanings |= {name: name if name in apart or may_differ(name, usual) else usual for name in group}
            for name in others:
                if meanings[name] != usual and usual not in self.sure:
                    self._ask_whether_one(name, usual)
        return meanings

    def _question(self, new: Mapping[str, str], totals: Mapping[str, int]) -> None:
        """Ask about new names that are probably no classes."""
        numbers = [name for name in new if quantity_of(name) is not None]
        if numbers and are_measurements(totals, self.origin.rows):
            raise self._no_classes(numbers[0], f"{sum(quantity_of(name) is not None for name in totals)} such numbers")
        if new and len(totals) == self.origin.rows and len(totals) > FEW_CLASSES and not self.known.declared:
            raise self._no_classes(next(iter(new)), "another value in every row")
        folded = {folded_name(name): name for name in totals}
        alike = lookalikes(sorted(totals, key=lambda name: (name not in self.known.counts, -totals[name])))
        for name, meaning in new.items():
            if holds_several(name, folded):
                self.questions[name] = (
                    f"{quoted(name)} holds several labels, and a row has one class. Keep one, or make a run for each. "
                    f"If it is one class, {self._how_to_confirm(name)}."
                )
            elif not self.is_data and spellings.is_saved_date(name):
                self.questions[name] = (
                    f"{quoted(name)} looks like a date that a spreadsheet made of a name such as 1-2. Make the label "
                    f"column text. If it is a class, {self._how_to_confirm(name)}."
                )
            elif meaning in alike and folded_name(meaning) != folded_name(alike[meaning]):
                self._ask_whether_one(name, alike[meaning])
            elif self.origin.typed and not self.is_data and is_out_of_place(name, self.known.counts):
                self.questions[name] = (
                    f"{quoted(name)} is unlike the run's classes, which are {listed(self.known.counts)}. If it is a "
                    f"new class, {self._how_to_confirm(name)}."
                )
            elif self.origin.typed and totals[meaning] <= 2:
                own, least = folded_name(name), totals[meaning] * (10 if self.is_data else 1)
                for other in (other for fold, other in folded.items() if other != meaning and is_slip(own, fold)):
                    if totals[other] > least or (other in self.known.counts and not self.is_data):
                        self._ask_whether_one(name, other)

    def _refuse_unfit(self, new: list[str]) -> None:
        closed = f"is not one of {listed(self.known.counts, 20)}; --classes adds a class"
        problems = {name: f"{quoted(name)} {closed}" if self.known.closed else unfit(name) for name in new}
        if found := [f"{self.place(name)}: {problem}" for name, problem in problems.items() if problem]:
            raise InputError(joined(found))

    def _ask_whether_one(self, name: str, other: str) -> None:
        if name not in self.sure:
            self.questions[name] = (
                f"are {quoted(name)} and {quoted(other)} one class or two? If one, spell them alike. If two, "
                f"{self._how_to_confirm(name)}."
            )

    def _how_to_confirm(self, name: str) -> str:
        return "list all the classes with --classes" + ("" if self.is_data else f", or write it as [{name!r}]")

    def _too_many(self, name: str) -> ClassQuestion:
        return self._no_classes(name, f"more than {limits.CLASSES:,} different values, which is the limit")

    def _no_classes(self, name: str, found: str) -> ClassQuestion:
        remedy = "Name the column of classes with --label, or pass --label='' if there is none. " * self.is_data
        return ClassQuestion(
            f"{self.place(name)}: {quoted(name)} looks like a measurement or an id, not a class: the labels hold "
            f"{found}. {remedy}To learn numbers, start a run with --task number. If they are codes for classes, "
            "list them with --classes."
        )


def _grouped(names: Iterable[str], key: Callable[[str], object]) -> dict:
    groups = defaultdict(list)
    for name in names:
        if (own := key(name)) is not None:
            groups[own].append(name)
    return dict(groups)
