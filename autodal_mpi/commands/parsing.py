"""From the arguments of an API function, which are the command line's options too, to the records they stand for."""

import csv
import dataclasses
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from autodal_mpi.commands.options import Start, Steering
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings, range_text
from autodal_mpi.storage import runfile
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.plan import Plan

FilePath = str | os.PathLike[str]
NameList = str | float | Iterable[object]  # "a,b", ["a", "b"] or -9999
Data = Any  # a path, a list of paths, an array, (X, y), {"X": ..., "y": ...} or a data frame
Members = Any  # an estimator, its class or package.module:name; a list of those; or {name: one of those}
T = TypeVar("T")

# The options that `compare` can vary, and how each value is read from text.
VARIABLE: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("query", "search", "method", "metric", "evaluations", "initial", "batch"), str),
    **dict.fromkeys(("seed", "shards", "shard_rows"), int),
    "noise": float,
}
NAME_LISTS = ("features", "keep", "text", "unknown", "missing", "classes")


class Arguments:
    """The arguments of one call, by name. None means not given. Only rank 0 parses them."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    @cached_property
    def _given(self) -> dict[str, Any]:
        given = {name: value for name, value in self._values.items() if value is not None}
        goals = [name for name in ("minimise", "maximise") if given.get(name)] + sorted(
            given.keys() & {"level", "find"}
        )
        if len(goals) > 1:
            raise InputError(f"a run has one goal, so --{goals[0]} does not go with --{goals[1]}")
        needed = "classes" if goals == ["find"] else "number"
        if goals and given.setdefault("task", needed) != needed:
            raise InputError(f"--{goals[0]} does not go with --task {given['task']}")
        return given | {name: names_of(given[name]) for name in NAME_LISTS if name in given}

    def changed(self, changes: Mapping[str, Any]) -> "Arguments":
        """With some values replaced. A name that is no option's is a hyperparameter's."""
        options = {name: value for name, value in changes.items() if name in VARIABLE}
        overrides = {**self._given.get("overrides", {}), **{name: changes[name] for name in changes.keys() - options}}
        try:
            options = {name: VARIABLE[name](value) for name, value in options.items()}
        except ValueError as error:
            raise InputError(f"--vary: {error}") from None
        return Arguments(self._given | options | {"overrides": dict(sorted(overrides.items()))})

    def varied(self) -> dict[str, list[str]]:
        varied = {name.replace("-", "_"): names_of(values) for name, values in self._given.get("vary", {}).items()}
        for name, values in varied.items():
            if not values or name == "seed":
                raise InputError("--vary takes an option or a hyperparameter and its values; for seeds, use --seeds N")
        return {name: list(dict.fromkeys(values)) for name, values in varied.items()}

    def seeds(self) -> int:
        if (seeds := self._whole("seeds") or 0) < 1:
            raise InputError("--seeds must be at least 1")
        return seeds

    def job(self, team: Team, run: FilePath) -> Job:
        oracle, progress = self._given.get("oracle"), Progress(quiet=self._given.get("quiet", False))
        function = oracle if callable(oracle) else None
        files = RunFiles(Path(run), self._plugin_options())
        return Job(
            team,
            files,
            progress,
            self._parsed("memory", size_of),
            function,
            self.plugins,
            self._parsed("test", sources_of) or (),
        )

    def data(self) -> list[Any]:
        return self._parsed("data", sources_of) or []

    def output(self) -> Path | None:
        return self._parsed("output", Path)

    def start(self, simulated: bool) -> Start:
        initial, noise = self._parsed("initial", _initial) or "0", self._parsed("noise", float) or 0.0
        plan = Plan(simulated).changed(initial=initial, noise=noise, sampler=sampler_name(self._given.get("sampler")))
        sources, labels = sources_of(self._given.get("data")), self._parsed("labels", Path)
        return Start(sources, self.reading(), self._settings(), plan, labels, bool(self._given.get("force")))

    def steering(self) -> Steering:
        oracle = self._given.get("oracle")
        return Steering(
            budget=self._whole("budget"),
            batch=self._parsed("batch", _batch),
            settle=self._parsed("settle", float),
            recall=self._parsed("recall", float),
            oracle=None if callable(oracle) else oracle,
            oracle_jobs=self._whole("oracle_jobs"),
            oracle_timeout=self._parsed("oracle_timeout", float),
            refill=self._parsed("refill", bool),
            by_function=callable(oracle),
            classes=self._given.get("classes"),
        )

    def reading(self) -> DataOptions:
        return DataOptions(**self._fields_of(DataOptions))

    @cached_property
    def plugins(self) -> Plugins:
        return Plugins.of(*map(self._given.get, ("members", "query", "search", "sampler")))

    def _plugin_options(self) -> tuple[str, ...]:
        """The plug-ins that were named as package.module:name, as words of a command."""
        members = self._given.get("members")
        named = [("--member", each) for each in (members if isinstance(members, list | tuple) else [members])]
        named += [(f"--{option}", self._given.get(option)) for option in ("query", "search")]
        return tuple(word for flag, path in named if isinstance(path, str) and ":" in path for word in (flag, path))

    def _settings(self) -> Settings:
        given = self._fields_of(Settings) | self.plugins.stored()
        given |= {name: self._whole(name) for name in ("seed", "shard_rows", "shards") if name in given}
        given["goal"] = next((name for name in ("minimise", "maximise") if self._given.get(name)), None)
        given["level"] = self._parsed("level", float)
        if not math.isfinite(given["level"] or 0):
            raise InputError("--level must be a finite number")
        if given.get("task") == "number" and given.get("metric") == "balanced":
            raise InputError("--metric balanced weighs classes, so it does not go with --task number")
        given["find"] = self._parsed("find", lambda name: str(name).strip())
        given["evaluations"] = self._parsed("evaluations", _evaluations)
        given["overrides"] = {name: range_text(value) for name, value in given.get("overrides", {}).items()}
        if not given.get("search_seconds", 1) > 0:
            raise InputError("--search-seconds must be above 0")
        paths = self._given.get("warm_start", ())
        paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        winners = [_winner(path) for path in paths if path != "builtin"]
        if "builtin" in paths and given.get("method") == "paper":
            raise InputError("--warm-start builtin holds settings of --method auto only")
        return Settings(**given, warm_starts=winners, builtin_starts="builtin" in paths)

    def _fields_of(self, record: Any) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(record))
        return {name: self._given[name] for name in names if name in self._given}

    def _parsed(self, name: str, parse: Callable[[Any], T]) -> T | None:
        return parse(self._given[name]) if name in self._given else None

    def _whole(self, name: str) -> int | None:
        try:
            return self._parsed(name, operator.index)
        except TypeError:
            raise InputError(f"{name} must be a whole number, not {self._given[name]!r}") from None


def sources_of(data: Data) -> list[Any]:
    if isinstance(data, tuple | list) and data and all(isinstance(each, str | os.PathLike) for each in data):
        return list(data) if _are_paths(data) else [{"X": list(data)}]
    if isinstance(data, tuple) and len(data) == 2:
        return [{name: array for name, array in zip("Xy", data, strict=True) if array is not None}]
    return [np.asarray(data) if isinstance(data, list) else data]


def _are_paths(names: Sequence[FilePath]) -> bool:
    """Rather than texts to classify. A misspelt file name must end in an error, not in a run on a few short texts."""
    return any(not isinstance(name, str) or os.path.isfile(name) for name in names[:100]) or all(
        re.search(r"\w\.\w{1,7}$", str(name)) for name in names
    )


def names_of(names: NameList) -> tuple[str, ...]:
    if isinstance(names, str):
        names = next(csv.reader([names], skipinitialspace=True), [])
    parts = names if isinstance(names, Iterable) else [names]
    return tuple(str(part).strip() for part in parts)


def sampler_name(sampler: object) -> str | None:
    return None if sampler is None else type(sampler).__name__


def size_of(value: object) -> int:
    size = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])I?)?B?", str(value).upper())
    if not size or not float(size[1]):
        raise InputError(f"--memory takes a size such as 512M or 4G, not {value!r}")
    return int(float(size[1]) * 1024 ** " KMGT".index(size[2] or " "))


def _batch(value: object) -> tuple[int, int]:
    text = range_text(value)
    if sizes := re.fullmatch(r"(\d+)(?:[:,](\d+))?", text):
        low, high = int(sizes[1]), int(sizes[2] or sizes[1])
        if 0 < low <= high:
            return low, high
    raise InputError(f"--batch takes a number of rows or a range, such as 50 or 1:30, not {text!r}")


def _evaluations(value: object) -> int | list[int]:
    text = range_text(list(value) if isinstance(value, tuple) else value)
    if not re.fullmatch(r"0*[1-9]\d*(,0*[1-9]\d*)*", text):
        raise InputError(f"--evaluations must be at least 1, or a list such as 40,31,25, not {text}")
    return [*map(int, text.split(","))] if "," in text else int(text)


def _initial(value: object) -> str:
    text = str(value)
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
