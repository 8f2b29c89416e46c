"""The keywords of the Python API, which are the command line's options, and the records that they become."""

import csv
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypedDict

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.plan import SELF

FilePath = str | os.PathLike[str]
NameList = str | Iterable[object]  # "a,b" or ["a", "b"]
Data = Any  # a path, a list of paths, an array, (X, y), {"X": ..., "y": ...} or a data frame


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...
    def __getitem__(self, name: str, /) -> Any: ...


Answers = FilePath | Mapping[Any, Any] | Frame  # the last has the columns id and label


class Queries(NamedTuple):
    """What a Python function is asked about."""

    rows: np.ndarray  # positions in the data
    ids: list[str]
    features: np.ndarray  # float32, as the model sees them
    guesses: list[str]  # "" where there is none, and in an audit


OracleFunction = Callable[[Queries], Iterable[object] | Mapping[Any, object]]


class Reading(TypedDict, total=False):
    """How to read DATA."""

    label: str
    id: str
    features: NameList
    keep: NameList
    show: str
    text: NameList
    unknown: NameList
    no_header: bool
    decimal: str
    dates: str
    encoding: str
    sheet: str


class Learning(TypedDict, total=False):
    """What the run learns and asks. It cannot change later."""

    seed: int
    method: str
    query: str
    search: str
    metric: str
    overrides: Mapping[str, object]  # --set: a value, (low, high), or a list of choices
    evaluations: int | str | Sequence[int]
    search_seconds: float
    warm_start: Sequence[FilePath]
    shard_rows: int
    shards: int


class Working(TypedDict, total=False):
    """For this call alone."""

    memory: int | str
    quiet: bool


class Steering(Working, total=False):
    """What any call that advances a run may change."""

    batch: int | str | tuple[int, int]
    settle: float
    classes: NameList
    oracle: str | OracleFunction
    oracle_jobs: int
    oracle_timeout: float
    sampler: Any  # an optuna.samplers.BaseSampler; pass it again to continue


class Predicting(Reading, Working):
    """How the new rows' files differ from the pool's."""


class Starting(Reading, Learning, Steering, total=False):
    force: bool


def checked(keywords: Mapping[str, Any], kind: Any, **named: Any) -> dict[str, Any]:
    """All the keywords that have a value. Python itself does not hold a call to its TypedDict."""
    if unknown := keywords.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return {name: value for name, value in {**keywords, **named}.items() if value is not None}


def sources_of(data: Data) -> list[Any]:
    if isinstance(data, tuple | list) and data and all(isinstance(each, str | os.PathLike) for each in data):
        return list(data)
    if isinstance(data, tuple) and len(data) == 2:
        return [{name: array for name, array in zip("Xy", data, strict=True) if array is not None}]
    return [np.asarray(data) if isinstance(data, list) else data]


def moved_data(keywords: Mapping[str, Any]) -> list[Any]:
    return sources_of(keywords["data"]) if "data" in keywords else []


def answers_of(answers: Answers) -> Path | Mapping[Any, Any]:
    if isinstance(answers, str | os.PathLike):
        return Path(answers)
    if isinstance(answers, Mapping):
        return answers
    if not {"id", "label"} <= set(answers.columns):
        raise InputError("a data frame of answers needs the columns id and label")
    labels: dict[Any, str] = {}
    for id, label in zip(answers["id"], answers["label"], strict=True):
        if label is None or str(label) in ("", "nan", "<NA>"):
            continue
        if labels.setdefault(id, str(label)) != str(label):
            raise InputError(f"two answers for id {id}: {labels[id]!r} and {str(label)!r}; nothing was recorded")
    return labels


def names_of(names: NameList) -> tuple[str, ...]:
    parts = next(csv.reader([names], skipinitialspace=True), []) if isinstance(names, str) else names
    return tuple(str(part).strip() for part in parts)


def data_options(keywords: Mapping[str, Any]) -> DataOptions:
    given = _among(keywords, Reading)
    given |= {name: names_of(given[name]) for name in ("features", "keep", "text", "unknown") if name in given}
    if "classes" in keywords:
        given.setdefault("unknown", ())  # the list says whether -1 is a class
    return DataOptions(**given)


def settings_of(keywords: Mapping[str, Any]) -> Settings:
    given = _among(keywords, Learning)
    given |= {name: _whole(given, name) for name in ("seed", "shard_rows", "shards") if name in given}
    if "evaluations" in given:
        given["evaluations"] = _evaluations(given["evaluations"])
    given["overrides"] = {name: _range_text(value) for name, value in given.get("overrides", {}).items()}
    if not given.get("search_seconds", 1) > 0:
        raise InputError("--search-seconds must be above 0")
    paths = given.pop("warm_start", ())
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    winners = [_winner(path) for path in paths if path != "builtin"]
    if "builtin" in paths and given.get("method") == "paper":
        raise InputError("--warm-start builtin holds settings of --method auto only")
    return Settings(**given, warm_starts=winners, builtin_starts="builtin" in paths)


def plan_changes(keywords: Mapping[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if "oracle" in keywords:
        command = None if callable(keywords["oracle"]) else keywords["oracle"]
        changes = {"oracle": command, "oracle_directory": os.getcwd()}
        if command in (None, SELF):
            changes |= {"oracle_jobs": None, "oracle_timeout": None}
    changes |= {name: _whole(keywords, name) for name in ("budget", "oracle_jobs") if name in keywords}
    changes |= {name: float(keywords[name]) for name in ("noise", "settle", "oracle_timeout") if name in keywords}
    if "batch" in keywords:
        changes["batch"] = _batch(_range_text(keywords["batch"]))
    if "initial" in keywords:
        changes["initial"] = _initial(str(keywords["initial"]))
    return changes


def sampler_name(keywords: Mapping[str, Any]) -> str | None:
    return type(keywords["sampler"]).__name__ if "sampler" in keywords else None


def memory_of(keywords: Mapping[str, Any]) -> int | None:
    if "memory" not in keywords:
        return None
    size = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])I?)?B?", str(keywords["memory"]).upper())
    if not size or not float(size[1]):
        raise InputError(f"--memory takes a size such as 512M or 4G, not {keywords['memory']!r}")
    return int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))


def _among(keywords: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    return {name: keywords[name] for name in kind.__annotations__ if name in keywords}


def _whole(keywords: Mapping[str, Any], name: str) -> int:
    try:
        return operator.index(keywords[name])
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {keywords[name]!r}") from None


def _range_text(value: object) -> str:
    if isinstance(value, tuple | list):
        return (":" if isinstance(value, tuple) else ",").join(map(str, value))
    return str(value)


def _batch(text: str) -> tuple[int, int]:
    if sizes := re.fullmatch(r"(\d+)(?:[:,](\d+))?", text):
        low, high = int(sizes[1]), int(sizes[2] or sizes[1])
        if 0 < low <= high:
            return low, high
    raise InputError(f"--batch takes a number of rows or a range, such as 50 or 1:30, not {text!r}")


def _evaluations(value: object) -> int | list[int]:
    text = _range_text(list(value) if isinstance(value, tuple) else value)
    if not re.fullmatch(r"0*[1-9]\d*(,0*[1-9]\d*)*", text):
        raise InputError(f"--evaluations must be at least 1, or a list such as 40,31,25, not {text}")
    return [*map(int, text.split(","))] if "," in text else int(text)


def _initial(text: str) -> str:
    if text.isdecimal():
        return str(int(text))
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text) and float(text[:-1]) <= 100:
        return f"{float(text[:-1]):.12g}%"
    raise InputError(f"--initial takes a number of rows or a share, such as 50 or 1%, not {text!r}")


def _winner(path: FilePath) -> dict[str, Any]:
    fit = runfile.load(os.fspath(path)).fit
    if fit is None:
        raise InputError(f"--warm-start: {path} has not been fitted yet")
    return fit.best
