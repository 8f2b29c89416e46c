"""Report the predictions' accuracy on a random sample, with an exact 95% interval.

The run's oracle labels the sample. If it has none, the sample becomes the next batch for a person.
"""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 --size N [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--size", type=int, required=True, metavar="N", help="rows to ask about, outside the budget")
    parser.add_argument("--per-class", action="store_true", help="split the sample evenly over the predicted classes")
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.audit(**keywords)
