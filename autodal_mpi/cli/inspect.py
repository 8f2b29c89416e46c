"""Show whether a run is waiting, ready, running or done, and what it has learnt. It needs only the run file."""

from argparse import ArgumentParser
from contextlib import suppress
from json import dumps

from autodal_mpi import api
from autodal_mpi.cli import options
from autodal_mpi.report.text import summary_text


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")


def execute(run: str, json: bool = False) -> None:
    summary = api.inspect(run)
    with suppress(BrokenPipeError):  # as when `head` has seen enough
        print(dumps(summary, indent=2) if json else summary_text(summary), flush=True)
