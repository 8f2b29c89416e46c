"""Show whether a run is waiting, ready, running or done, and what it has learnt. It needs only the run file."""

from argparse import ArgumentParser

from autodal_mpi import api
from autodal_mpi.cli import options
from autodal_mpi.cli.printing import add_json, print_result
from autodal_mpi.report.text import summary_text


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    add_json(parser)


def execute(run: str, json: bool = False) -> None:
    print_result(api.inspect(run), summary_text, json)
