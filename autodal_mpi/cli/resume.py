"""Continue a run that was stopped, has new answers, or gets a larger budget."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    options.add_steering(parser)
    options.add_oracle(parser)
    options.add_plugins(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.resume(**keywords)
