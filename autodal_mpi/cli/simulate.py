"""Hide the labels of DATA and replay a campaign, printing the error after each round."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s DATA... -o RUN.h5 --budget N [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_start(parser)
    options.add_steering(parser, budget_required=True)
    group = parser.add_argument_group("the simulated oracle")
    options.add_option(group, "--initial", metavar="N|P%")
    options.add_option(group, "--noise", type=float, metavar="SHARE")
    group.add_argument("--oracle", choices=["self"], metavar="self", help="take the model's own guesses as the answers")
    options.add_option(parser, "--test", action="append", metavar="FILE")
    options.add_goals(parser)
    options.add_learning(parser)
    options.add_reading(parser)
    options.add_working(parser, moved=False)


def execute(**keywords: Any) -> None:
    api.simulate(**keywords)
