"""A run's classes: declaring them, and reading answers and the data's labels as one of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from autodal_mpi.errors import InputError
from autodal_mpi.labels.lines import Line
from autodal_mpi.labels.numbers import read_numbers
from autodal_mpi.storage import limits
from autodal_mpi.storage.class_names import KnownClasses, LabelOrigin, joined, read_labels, unfit
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import folded_name, tidy

SKIP = "(skip)"  # the plain word does too, unless it is a class


def declare_classes(run: Run, names: Iterable[str]) -> None:
    """Allow only these classes, as they are written, and those that the run already has."""
    if run.numeric:
        raise InputError("--classes does not go with --task number")
    classes, names = dict.fromkeys(run.classes), list(map(tidy, names))
    others = KnownClasses({name: 1 for name in run.classes if name not in names})  # which a name may just respell
    for name in names:
        if name.casefold() in ("", SKIP):
            raise InputError(f"--classes: {name!r} cannot be a class, as it marks a row that gets no label")
        if problem := unfit(name):
            raise InputError(f"--classes: {problem}")
        if read_labels({name: 1}, others, LabelOrigin(sure=[name]), lambda _: "--classes")[name] not in others.counts:
            classes[name] = None
    if len(classes) > limits.CLASSES:
        raise InputError(f"--classes: a run can have at most {limits.CLASSES} classes")
    run.classes, run.classes_fixed = list(classes), True


def skip_word(run: Run) -> str:
    return SKIP if "skip" in map(folded_name, run.classes) else "skip"


def data_classes(run: Run, pool: Pool) -> list[str]:
    """The run's name for each of the pool's label names."""
    if not run.classes_fixed:
        return list(pool.label_names)
    known = KnownClasses(dict.fromkeys(run.classes, 0), declared=True, closed=True)
    origin = LabelOrigin(rows=pool.rows, sure=pool.label_counts)
    return list(read_labels(pool.label_counts, known, origin, lambda _: "the data's labels").values())


def resolve(
    run: Run, lines: Sequence[Line], *, typed: bool = False, exact: bool = True, sure: Collection[str] = ()
) -> list[str | None]:
    """The class or number that each line's label means: "" for a skip, and None if the row stays open.

    The run is not changed. The keywords are as in `LabelOrigin`.
    """
    skips = {SKIP, skip_word(run)}
    cells = Counter(line.label for line in lines if line.label)
    cells = Counter(
        {cell: count for cell, count in cells.items() if folded_name(cell) not in skips or cell in run.classes}
    )
    if run.numeric:
        numbers, problems = read_numbers(run, [line for line in lines if line.label in cells], exact)
        refuse(problems)
        numbers.reverse()
        return [numbers.pop() if line.label in cells else "" if line.label else None for line in lines]
    counts = dict(zip(run.classes, run.class_counts.tolist(), strict=True))
    options = run.data.schema.get("options", {})
    known = KnownClasses(counts, run.classes_fixed, run.classes_fixed, options.get("unknown"))
    places = {line.label: line.place for line in reversed(lines)}
    try:
        meanings = read_labels(cells, known, LabelOrigin(None, typed, not exact, sure), places.__getitem__)
    except InputError as error:
        raise type(error)(_refusal([str(error)])) from None
    return [meanings[line.label] or None if line.label in cells else "" if line.label else None for line in lines]


def refuse(problems: Sequence[str]) -> None:
    if problems:
        raise InputError(_refusal(problems))


def _refusal(problems: Sequence[str]) -> str:
    return f"nothing was recorded:\n  {joined(problems)}"
