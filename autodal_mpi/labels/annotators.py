"""Several people's answers as the user sees them: who agrees with whom, and the disputes to settle."""

import re

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.storage.csv_writing import Cells
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.spellings import folded_name, tidy
from autodal_mpi.storage.text import quoted
from autodal_mpi.storage.votes import standing, weigh

UNNAMED = "(unnamed)"
_LONGEST_NAME = 80


def people_named(run: Run, names: list[str]) -> list[str]:
    """Each name as the run first heard it, so that Ann and ann are one person."""
    known = {folded_name(name): name for name in set(run.votes.who)}
    for name in set(names):
        if len(name) > _LONGEST_NAME or re.search(r"[\0-\x1f\ud800-\udfff]", name):
            raise InputError(
                f"{quoted(name)} is no person's name: it must be one line of at most {_LONGEST_NAME} characters"
            )
    return [known.setdefault(folded_name(tidy(name)), tidy(name)) for name in names]


def disputes(run: Run) -> tuple[Rows, dict[str, Cells]]:
    """The rows on which people differ, the least certain first; and the present label and each one's, as columns."""
    rows = run.labels[run.labels.find(weigh(run).disputed)]
    columns: dict[str, Cells] = {"recorded": run.answers_in(rows)}
    votes = standing(run.votes)
    for person in sorted(set(votes.who)):
        own = votes[votes.who == person]
        columns[f"by {person or UNNAMED}"] = np.append(np.where(own.label == "", "(skip)", own.label), "")[
            own.find(rows.row)
        ]
    return rows, columns
