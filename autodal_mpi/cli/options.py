"""Options that several commands share. Each is stored under the name of its keyword in the Python API."""

import argparse
from argparse import ArgumentParser
from typing import Any

from autodal_mpi.campaign.keywords import names_of
from autodal_mpi.search.catalogue import NAMES as SEARCHES

NAMES: dict[str, Any] = {"type": names_of, "action": "extend", "metavar": "NAMES"}


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN.h5", help="the run file")


def add_output(parser: ArgumentParser, name: str, what: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=name, help=f"{what} to write")


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="CSV, TSV, xlsx, Parquet, ARFF, HDF5, MAT, NPY or NPZ files, or a pool"
    )


def add_start(parser: ArgumentParser) -> None:
    add_data(parser)
    parser.add_argument("-o", "--output", dest="run", required=True, metavar="RUN.h5", help="the run file")
    parser.add_argument("--force", action="store_true", help="start afresh; an earlier run file is renamed")


def add_steering(parser: ArgumentParser, budget_required: bool = False) -> None:
    add = parser.add_argument_group("asking").add_argument
    add("--budget", type=int, required=budget_required, metavar="N", help="rows that the run may ask about, in all")
    add(
        "--batch",
        metavar="H|LO:HI",
        help="rows per round, or a range to choose in (default 100 for a person, else 1:30, or 1%% to 5%% of a "
        "budget above 600)",
    )
    add("--settle", type=float, metavar="SHARE", help="stop once less than this share of predictions moves per round")
    add("--classes", **NAMES, help="accept only these classes, such as N,S,V; more can be added later")


def add_oracle(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a program as the oracle").add_argument
    add(
        "--oracle",
        metavar="CMD|self",
        help="a shell command that reads the queries CSV on standard input and prints id,label, or self for the "
        "model's own guesses; needs --budget",
    )
    add("--oracle-jobs", type=int, metavar="N", help="run the command once per row, N at a time")
    add("--oracle-timeout", type=float, metavar="SECONDS", help="time limit of one call (default none)")


def add_learning(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("learning (fixed for the life of a run)")
    add = group.add_argument
    add("--seed", type=int, metavar="S", help="decides every random choice (default 0)")
    add("--method", metavar="auto|paper", help="paper is the published algorithm as written (default auto)")
    add("--metric", metavar="error|balanced", help="balanced gives rare classes equal weight (default error)")
    add("--query", metavar="NAME", help="how rows are chosen: cover (auto's default), paper, margin, entropy, random")
    add("--search", metavar="NAME", help=f"how hyperparameters are tuned: {', '.join(SEARCHES)} (default ga-gss)")
    add(
        "--evaluations",
        metavar="N[,N...]",
        help="settings to try in a search, or in each search in turn (default 16,8, or 50 under --method paper)",
    )
    add("--search-seconds", type=float, metavar="SECONDS", help="time limit of a search (default none)")
    add(
        "--warm-start",
        action="append",
        metavar="RUN.h5|builtin",
        help="also try the hyperparameters that won in that run, or on similar public data; may be repeated",
    )
    add(
        "--set",
        action=_Set,
        dest="overrides",
        metavar="NAME=VALUE",
        help="fix or bound a hyperparameter, as in k=10, k=5:50 or scaling=none,rank; may be repeated",
    )
    shards = group.add_mutually_exclusive_group()
    shards.add_argument(
        "--shard-rows", type=int, metavar="N", help="the most rows in a shard, which is one graph (default 65536)"
    )
    shards.add_argument("--shards", type=int, metavar="M", help="the number of shards, instead")


def add_reading(parser: ArgumentParser, new_rows: bool = False) -> None:
    add = parser.add_argument_group("reading the data (NAMES are separated by commas)").add_argument
    add("--id", metavar="NAME", help="the column of row ids (default: a row's position, from 0)")
    add("--keep", **NAMES, help="columns to carry into the outputs without learning from them")
    if not new_rows:
        add("--label", metavar="NAME", help="the column or dataset of labels (default label, or y; '' for none)")
        add("--features", **NAMES, help="columns, FIRST:LAST ranges or datasets to learn from (default all usable)")
        add("--show", metavar="NAME", help="a dataset, or FIRST:LAST columns, for the labelling page to draw")
        add("--text", **NAMES, help="columns that hold categories, even if they look like numbers")
        add("--unknown", **NAMES, help="labels that mean unknown, such as -1; '' if every label is a class")
    columns = "the columns are x0, x1, ..." if new_rows else "the last column is the label"
    add("--no-header", action="store_true", help=f"the first row is data, and {columns}")
    add("--decimal", choices=[".", ","], metavar=".|,", help="the decimal mark, where it is ambiguous")
    add("--dates", choices=["dmy", "mdy"], metavar="dmy|mdy", help="the order of day and month, where it is ambiguous")
    add("--encoding", metavar="NAME", help="the encoding of a text file (default utf-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read")


def add_working(parser: ArgumentParser, moved: bool = True) -> None:
    if moved:
        parser.add_argument("--data", action="append", metavar="PATH", help="where the data has moved; once per file")
    parser.add_argument("--memory", metavar="SIZE", help="limit per rank, such as 2G; shards past it stay on disk")
    add_quiet(parser)


def add_quiet(parser: ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print only errors")


class _Set(argparse.Action):
    def __call__(self, parser: ArgumentParser, namespace: argparse.Namespace, text: Any, flag: Any = None) -> None:
        name, _, value = map(str.strip, text.partition("="))
        if not name or not value:
            parser.error(f"--set takes NAME=VALUE, NAME=LO:HI or NAME=A,B, not {text!r}")
        namespace.overrides = {**getattr(namespace, "overrides", {}), name: value}
