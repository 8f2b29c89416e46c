"""Turn data files into one pool file that many runs can share, and say what became of each column."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s DATA... -o POOL.h5 [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "POOL.h5", "the pool")
    parser.add_argument("--classes", **options.NAMES, help="labels that are classes, whatever they look like")
    options.add_task(parser)
    options.add_reading(parser)
    options.add_quiet(parser)


def execute(**keywords: Any) -> None:
    api.import_data(**keywords)
