"""Start labelling DATA, or continue if RUN.h5 was started in the same way. Blank labels are unknown.

Without --oracle, it writes a batch to RUN.queries.csv and RUN.queries.html for a person, and exits.
"""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s DATA... -o RUN.h5 [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_start(parser)
    options.add_option(parser, "--labels", metavar="OLD.h5|FILE.csv")
    options.add_steering(parser)
    options.add_oracle(parser)
    options.add_goals(parser)
    options.add_learning(parser)
    options.add_reading(parser)
    options.add_working(parser, moved=False)


def execute(**keywords: Any) -> None:
    api.run(**keywords)
