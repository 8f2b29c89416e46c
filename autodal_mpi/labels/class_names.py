"""Which class a name means, as a person or a program spelled it."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence

from autodal_mpi.errors import InputError
from autodal_mpi.storage import limits
from autodal_mpi.storage.class_names import class_name
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.text import listed

SKIP = "skip"
MAX_NAME_LENGTH = 200
_LONG_NAME = 5  # shorter names differ by one letter on purpose
_MOST_PROBLEMS = 20


def declare_classes(run: Run, names: Iterable[str]) -> None:
    """Allow only these classes and those that the run already has."""
    classes = dict.fromkeys(run.classes)
    for spelling in names:
        name = class_name(spelling)
        if name is None or name.casefold() == SKIP:
            raise InputError(f"--classes: {spelling!r} cannot be a class, as it marks a row that gets no label")
        if problem := _unfit(name):
            raise InputError(f"--classes: {problem}")
        classes[name] = None
    if len(classes) > limits.CLASSES:
        raise InputError(f"--classes: a run can have at most {limits.CLASSES} classes")
    run.classes, run.classes_fixed = list(classes), True


def resolve(run: Run, names: Sequence[str], place: Callable[[int], str]) -> tuple[list[str], list[str]]:
    """The class that each name means ("" for a skip), and notes on new names that resemble others.

    `place(i)` says where name i stands, for messages. The run is not changed.
    """
    known = dict.fromkeys(run.classes)
    meaning: dict[str, str] = {}
    notes, problems = [], []
    for position, spelling in enumerate(names):
        if spelling in meaning:
            continue
        name = meaning[spelling] = class_name(spelling) or ""
        if name in known:
            continue
        if name.casefold() in (SKIP, ""):
            meaning[spelling] = ""
        elif run.classes_fixed:
            matches = [other for other in run.classes if other.casefold() == name.casefold()]
            if len(matches) == 1:
                meaning[spelling] = matches[0]
            elif matches:
                problems.append(f"{place(position)}: {name!r} could be {' or '.join(map(repr, matches))}")
            else:
                allowed = listed(run.classes, 20)
                problems.append(f"{place(position)}: {name!r} is not one of {allowed}; --classes adds a class")
        elif problem := _unfit(name):
            problems.append(f"{place(position)}: {problem}")
        elif len(known) >= limits.CLASSES:
            raise InputError(f"{place(position)}: more than {limits.CLASSES} classes. Is this the right label column?")
        else:
            if other := _lookalike(name, known):
                notes.append(
                    f"{place(position)}: the new class {name!r} looks like {other!r}. They are kept as two classes; "
                    "if they are one, answer those rows again with the right name."
                )
            known[name] = None
    refuse(problems)
    return [meaning[spelling] for spelling in names], notes


def refuse(problems: Sequence[str]) -> None:
    if problems:
        more = [f"and {len(problems) - _MOST_PROBLEMS} more"] if len(problems) > _MOST_PROBLEMS else []
        raise InputError("\n  ".join(["nothing was recorded:", *problems[:_MOST_PROBLEMS], *more]))


def _unfit(name: str) -> str | None:
    if len(name) > MAX_NAME_LENGTH:
        return f"the class name {name[:20]!r}... is longer than {MAX_NAME_LENGTH} characters"
    if re.search(r"[\r\n\ud800-\udfff]", name):
        return f"the class name {name!r} holds a line break or bytes that are not text"
    return None


def _lookalike(name: str, known: Iterable[str]) -> str | None:
    folded, others = name.casefold(), {other.casefold(): other for other in known}
    if folded in others:
        return others[folded]
    if (number := _number(name)) is not None:  # spreadsheets turn 01 into 1
        return next((other for other in others.values() if _number(other) == number), None)
    digits = re.findall(r"\d+", name)  # "grade 1" is no typo of "grade 2"
    candidates = [other for other in others if len(other) >= _LONG_NAME and re.findall(r"\d+", other) == digits]
    return next((others[other] for other in difflib.get_close_matches(folded, candidates, n=1, cutoff=0.8)), None)


def _number(name: str) -> float | None:
    try:
        return float(name)
    except ValueError:
        return None
