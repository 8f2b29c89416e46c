"""The choices that decide what a run learns and asks. They are stored in the run file."""

from dataclasses import dataclass, field
from typing import Any

CLASSES, NUMBERS = "classes", "number"  # the tasks


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    task: str = CLASSES
    level: float | None = None  # ask where the number crosses this
    goal: str | None = None  # "minimise" or "maximise"
    find: str | None = None  # the class whose rows are sought
    method: str = "auto"
    query: str | None = None  # None: the method's own rule
    search: str = "ga-gss"
    metric: str = "error"  # or "balanced"
    overrides: dict[str, str] = field(default_factory=dict)  # --set NAME=VALUE, NAME=LO:HI or NAME=A,B
    evaluations: int | list[int] | None = None  # for each search, or for each in turn; None: the method's own budget
    search_seconds: float | None = None
    warm_starts: list[dict[str, float | int | str]] = field(default_factory=list)  # winners of other runs
    builtin_starts: bool = False  # also start from the winners on the most similar data sets
    members: list[dict[str, Any]] = field(default_factory=list)  # the user's own: name, type and params of each
    shard_rows: int | None = None
    shards: int | None = None


def range_text(value: object) -> str:
    """A Python argument as the command line has it: a tuple is LO:HI, and a list is A,B."""
    if isinstance(value, tuple | list):
        return (":" if isinstance(value, tuple) else ",").join(map(str, value))
    return str(value)
