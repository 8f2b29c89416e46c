"""What the user has asked of a command, once parsed. `Settings` and `DataOptions` hold the rest."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autodal_mpi.settings import Settings
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.plan import SELF, Plan


@dataclass(frozen=True)
class Start:
    """What `simulate` and `run` begin a run from."""

    sources: list[Any]
    reading: DataOptions
    settings: Settings
    plan: Plan  # only its fixed part
    labels: Path | None  # to carry over
    force: bool


@dataclass(frozen=True)
class Steering:
    """What any command that advances a run may change. None leaves a value as it is."""

    budget: int | None
    batch: tuple[int, int] | None
    settle: float | None
    recall: float | None
    oracle: str | None  # a command, or SELF
    oracle_jobs: int | None
    oracle_timeout: float | None
    refill: bool | None
    by_function: bool  # a Python function takes the place of the stored oracle
    classes: tuple[str, ...] | None

    @property
    def changes_nothing(self) -> bool:
        return not self.by_function and all(
            value is None for name, value in vars(self).items() if name != "by_function"
        )

    def applied_to(self, plan: Plan) -> Plan:
        if self.by_function or self.oracle == SELF:
            plan = plan.without_oracle()
        if self.oracle is not None:
            plan = dataclasses.replace(plan, oracle_directory=os.getcwd())
        stored = {field.name: getattr(self, field.name, None) for field in dataclasses.fields(Plan)}
        return plan.changed(**{name: value for name, value in stored.items() if value is not None})
