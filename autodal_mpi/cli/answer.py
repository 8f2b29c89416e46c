"""Record answers, then do the next round. A label may be a class, `skip`, or blank to be asked again."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 [ANSWERS] [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("answers", nargs="?", metavar="ANSWERS", help="a table of id,label (default RUN.queries.csv)")
    options.add_option(parser, "--record-only", action="store_true")
    options.add_option(parser, "--prefer", choices=["file", "run"], metavar="file|run")
    parser.add_argument("--by", metavar="NAME", help="the person who gave these answers, where several label the run")
    options.add_steering(parser)
    options.add_plugins(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.answer(**keywords)
