"""Simulate every combination of the varied settings with several seeds. Write a page of curves, and a CSV beside it.

Ranks share out the simulations. The same command continues a comparison that was stopped.
"""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s DATA... -o OUT.html --budget N --vary NAME=A,B [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_data(parser)
    options.add_output(parser, "OUT.html", "the page")
    options.add_option(parser, "--budget", type=int, required=True, metavar="N")
    options.add_option(parser, "--vary", action=options.Assignments, metavar="NAME=A,B")
    options.add_option(parser, "--seeds", type=int, metavar="N")
    parser.add_argument("--batch", metavar="H", help="rows per round (default a twentieth of the budget)")
    options.add_option(parser, "--initial", metavar="N|P%")
    options.add_option(parser, "--noise", type=float, metavar="SHARE")
    options.add_goals(parser)
    options.add_learning(parser, seeded=False)
    options.add_reading(parser, without=("keep", "show"))
    options.add_working(parser, moved=False)


def execute(**keywords: Any) -> None:
    api.compare(**keywords)
