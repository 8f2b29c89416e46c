"""How many rows a campaign asks about, and whom. It is stored in the run file, as `Run.options`."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from autodal_mpi.errors import InputError
from autodal_mpi.storage.columns import from_fields
from autodal_mpi.storage.run import Run

SELF = "self"
PERSON_BATCH = (100, 100)
PAPER_BATCH = (1, 30)
LARGE_BUDGET = 600  # above it, the default batch keeps a run between 20 and 100 rounds


@dataclass(frozen=True)
class Plan:
    # Fixed for the life of a run.
    simulated: bool = False
    initial: str = "0"  # "N" or "P%"
    noise: float = 0.0
    sampler: str | None = None  # the class of an Optuna sampler that came through the Python API
    label_fingerprint: str = ""  # of the data's label column
    # Any later command may change these.
    budget: int | None = None
    batch: tuple[int, int] | None = None
    settle: float | None = None
    recall: float | None = None
    test: tuple[str, ...] = ()  # labelled files on which a simulation scores each round
    oracle: str | None = None  # a command, or SELF. None: a person, a Python function or the hidden labels
    oracle_jobs: int | None = None
    oracle_timeout: float | None = None
    refill: bool = False  # each of the oracle's jobs gets a new row as it frees
    oracle_directory: str = ""  # where the command was given, so that it means the same on resuming elsewhere
    folder: str = ""  # where the run file last was, to find data that has moved along with it

    @classmethod
    def of(cls, run: Run) -> "Plan":
        return from_fields(cls, run.options)

    def store(self, run: Run) -> None:
        run.options |= dataclasses.asdict(self)

    def changed(self, **changes: Any) -> "Plan":
        plan = dataclasses.replace(self, **changes)
        plan._check()
        return plan

    def without_oracle(self) -> "Plan":
        return dataclasses.replace(self, oracle=None, oracle_jobs=None, oracle_timeout=None, refill=False)

    def batch_range(self, rows: int, by_person: bool) -> tuple[int, int]:
        if self.batch:
            return self.batch[0], self.batch[1]
        if by_person:
            return PERSON_BATCH
        budget = min(self.budget or 0, rows)
        return PAPER_BATCH if budget <= LARGE_BUDGET else (math.ceil(budget / 100), math.ceil(budget / 20))

    def initial_count(self, rows: int) -> int:
        if self.initial.endswith("%"):
            share = float(self.initial[:-1]) / 100
            return max(round(share * rows), int(share > 0))
        if int(self.initial) > rows:
            raise InputError(f"--initial {self.initial} is more than the {rows:,} rows of the data")
        return int(self.initial)

    def room(self, run: Run) -> int:
        """How many more rows the run may ask about."""
        unasked = run.data.rows - len(run.labels) - len(run.excluded)
        return unasked if self.budget is None else max(min(unasked, self.budget - run.spent), 0)

    def _check(self) -> None:
        is_command = self.oracle not in (None, SELF)
        rules = [
            (self.budget is None or self.budget >= 0, "--budget cannot be negative"),
            (0 <= self.noise <= 1, "--noise is the share of wrong answers, from 0 to 1"),
            (self.settle is None or 0 <= self.settle < 1, "--settle is a share of the rows, such as 0.005"),
            (self.recall is None or 0 <= self.recall <= 1, "--recall is a share of the rows sought, such as 0.95"),
            (
                not (self.recall and (self.refill or self.oracle == SELF)),
                "--recall needs whole batches of true answers",
            ),
            (not (self.recall and self.settle), "--settle would stop before --recall holds; turn one off with 0"),
            (self.oracle is None or self.oracle.strip(), "--oracle is empty"),
            (self.oracle is None or self.budget is not None, "--oracle needs --budget, or it would label every row"),
            (not (is_command and self.simulated), "a simulation answers from its own labels, or with --oracle self"),
            (self.oracle_jobs is None or self.oracle_jobs > 0, "--oracle-jobs must be at least 1"),
            (self.oracle_timeout is None or self.oracle_timeout > 0, "--oracle-timeout must be above 0"),
            (is_command or self.oracle_jobs is None, "--oracle-jobs needs --oracle CMD"),
            (self.oracle_jobs or not self.refill, "--refill needs --oracle-jobs"),
            (is_command or self.oracle_timeout is None, "--oracle-timeout needs --oracle CMD"),
        ]
        for holds, message in rules:
            if not holds:
                raise InputError(message)
