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
    options.add_option(parser, "--size", type=int, required=True, metavar="N")
    options.add_option(parser, "--per-class", action="store_true")
    options.add_option(parser, "--per-group", action="store_true")
    options.add_plugins(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.audit(**keywords)
