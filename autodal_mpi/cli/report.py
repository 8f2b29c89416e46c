"""Write one self-contained HTML page about a run."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 -o OUT.html"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    options.add_output(parser, "OUT.html", "the page")
    options.add_quiet(parser)


def execute(**keywords: Any) -> None:
    api.report(**keywords)
