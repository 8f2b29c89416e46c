"""How to read the user's data. The options are stored in the run file, so that the data can be read again."""

from dataclasses import asdict, dataclass
from typing import Any

from autodal_mpi.errors import InputError


@dataclass(frozen=True)
class DataOptions:
    label: str | None = None  # None: `label`, or `y` among arrays, if there is one. "": there is none
    id: str | None = None
    features: tuple[str, ...] = ()  # columns (or FIRST:LAST), or datasets; empty: all that are fit to learn from
    keep: tuple[str, ...] = ()
    show: str | None = None  # a dataset for the labelling page to draw in place of the features
    text: tuple[str, ...] = ()  # columns that hold categories or free text, however much they look like numbers
    unknown: tuple[str, ...] | None = None  # further labels that mean unknown; None: ask if one looks like it
    no_header: bool = False  # the columns are x0, x1, ... and the last is the label
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    encoding: str = "utf-8"
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # further cells that mean missing, such as -9999
    classes: tuple[str, ...] = ()  # labels that are classes, whatever they look like
    task: str = "classes"  # or "number": the label column holds measurements
    group: str | None = None  # marks rows that belong together; kept, and not learnt from

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"dates must be 'dmy' or 'mdy', not {self.dates!r}")
        if self.task not in ("classes", "number"):
            raise InputError(f"task must be 'classes' or 'number', not {self.task!r}")

    def to_json(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        given = {name: value for name, value in asdict(self).items() if value != getattr(DataOptions, name)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "DataOptions":
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        return cls(**values)
