"""Options that several commands share. Each is stored under the name of its keyword in the Python API."""

import argparse
from argparse import ArgumentParser
from collections.abc import Container
from functools import partial
from typing import Any

from autodal_mpi.catalogue import Catalogue
from autodal_mpi.commands.option_help import HELP
from autodal_mpi.commands.parsing import names_of
from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.search.catalogue import SEARCHES

NAMES: dict[str, Any] = {"type": names_of, "action": "extend", "metavar": "NAMES"}
_READING: dict[str, dict[str, Any]] = {
    "id": {"metavar": "NAME"},
    "keep": NAMES,
    "label": {"metavar": "NAME"},
    "features": NAMES,
    "show": {"metavar": "NAME"},
    "text": NAMES,
    "unknown": NAMES,
    "missing": NAMES | {"metavar": "VALUES"},
    "no-header": {"action": "store_true"},
    "decimal": {"choices": [".", ","], "metavar": ".|,"},
    "dates": {"choices": ["dmy", "mdy"], "metavar": "dmy|mdy"},
    "encoding": {"metavar": "NAME"},
    "sheet": {"metavar": "NAME"},
}


def add_option(group: Any, *flags: str, installed: Catalogue | None = None, **settings: Any) -> None:
    """Add an argument to a parser or a group, with the help that its keyword has in the Python API."""
    action = group.add_argument(*flags, **settings)
    repeats = "; may be repeated" if settings.get("action") in ("append", Assignments) else ""
    others = [name for name in installed.names() if name not in installed.built_in] if installed else []
    text = HELP[action.dest] + repeats + f"; installed packages add {', '.join(others)}" * bool(others)
    action.help = text.replace("%", "%%")


def add_run(parser: ArgumentParser) -> None:
    add_option(parser, "run", metavar="RUN.h5")


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN.h5|MODEL.h5", help="a run file, or a model file from `export --model`")


def add_output(parser: ArgumentParser, name: str, what: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=name, help=f"{what} to write")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="CSV, TSV, xlsx, Parquet, ARFF, HDF5, MAT, NPY or NPZ files, or a pool"
    )


def add_start(parser: ArgumentParser) -> None:
    add_data(parser)
    add_option(parser, "-o", "--output", dest="run", required=True, metavar="RUN.h5")
    add_option(parser, "--force", action="store_true")


def add_steering(parser: ArgumentParser, budget_required: bool = False) -> None:
    add = partial(add_option, parser.add_argument_group("asking"))
    add("--budget", type=int, required=budget_required, metavar="N")
    add("--batch", metavar="H|LO:HI")
    add("--settle", type=float, metavar="SHARE")
    add("--recall", type=float, metavar="SHARE")
    add("--classes", **NAMES)


def add_oracle(parser: ArgumentParser) -> None:
    add = partial(add_option, parser.add_argument_group("a program as the oracle"))
    add("--oracle", metavar="CMD|self")
    add("--oracle-jobs", type=int, metavar="N")
    add("--oracle-timeout", type=float, metavar="SECONDS")
    add("--refill", action=argparse.BooleanOptionalAction)


def add_task(group: Any) -> None:
    add_option(group, "--task", choices=["classes", "number"], metavar="classes|number")
    add_option(group, "--group", metavar="NAME")


def add_goals(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the goal (fixed for the life of a run)")
    add = partial(add_option, group)
    add_task(group)
    add("--level", type=float, metavar="T")
    add("--minimise", "--minimize", action="store_true")
    add("--maximise", "--maximize", action="store_true")
    add("--find", metavar="CLASS")


def add_learning(parser: ArgumentParser, seeded: bool = True) -> None:
    group = parser.add_argument_group("learning (fixed for the life of a run)")
    add = partial(add_option, group)
    if seeded:
        add("--seed", type=int, metavar="S")
    add("--method", metavar="auto|paper")
    add("--metric", metavar="error|balanced")
    add_member(group)
    for option, catalogue in {"query": STRATEGIES, "search": SEARCHES}.items():
        add(f"--{option}", metavar="NAME", installed=catalogue)
    add("--evaluations", metavar="N[,N...]")
    add("--search-seconds", type=float, metavar="SECONDS")
    add("--warm-start", action="append", metavar="RUN.h5|builtin")
    add("--set", action=Assignments, dest="overrides", metavar="NAME=VALUE")
    shards = group.add_mutually_exclusive_group()
    add_option(shards, "--shard-rows", type=int, metavar="N")
    add_option(shards, "--shards", type=int, metavar="M")


def add_member(group: Any) -> None:
    add_option(group, "--member", dest="members", action="append", metavar="MODULE:NAME")


def add_plugins(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("your own plug-ins, if the run was started with any")
    add_member(group)
    for option in ("query", "search"):
        group.add_argument(f"--{option}", metavar="MODULE:NAME", help=f"the run's own {option}, again")


def add_reading(parser: ArgumentParser, without: Container[str] = ()) -> None:
    group = parser.add_argument_group("reading the data (NAMES and VALUES are separated by commas)")
    for name, settings in _READING.items():
        if name not in without:
            add_option(group, f"--{name}", **settings)


def add_working(parser: ArgumentParser, moved: bool = True) -> None:
    if moved:
        add_option(parser, "--data", action="append", metavar="PATH")
    add_option(parser, "--memory", metavar="SIZE")
    add_quiet(parser)


def add_quiet(parser: ArgumentParser) -> None:
    add_option(parser, "-q", "--quiet", action="store_true")


class Assignments(argparse.Action):
    def __call__(self, parser: ArgumentParser, namespace: argparse.Namespace, text: Any, flag: Any = None) -> None:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            parser.error(f"{flag} takes NAME=VALUE or NAME=A,B, not {text!r}")
        setattr(namespace, self.dest, {**getattr(namespace, self.dest, {}), name: value})
