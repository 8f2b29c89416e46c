"""What one command works with and the run file does not keep."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autodal_mpi.labels.files import RunFiles
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage.plan import Plan


class Queries(NamedTuple):
    """What a Python function is asked about."""

    rows: np.ndarray  # positions in the data
    ids: list[str]
    features: np.ndarray  # float32, as the model sees them
    guesses: list[str]  # "" where there is none, and in an audit


OracleFunction = Callable[[Queries], Iterable[object] | Mapping[Any, object]]


@dataclass(frozen=True)
class Job:
    team: Team
    files: RunFiles
    progress: Progress
    memory: int | None  # bytes per rank
    function: OracleFunction | None
    plugins: Plugins
    test: Sequence[Any] = ()  # the sources of `simulate --test`

    def asks_person(self, plan: Plan) -> bool:
        return not (plan.simulated or plan.oracle or self.function)

    def say(self, *lines: str) -> None:
        for line in lines:
            self.progress.line(line)
