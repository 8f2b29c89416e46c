"""Label rows that were not in the pool. Columns are matched by name."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5|MODEL.h5 NEW... -o OUT.csv [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("new", nargs="+", metavar="NEW", help="the rows to label")
    options.add_output(parser, "OUT.csv", "the .csv, .parquet, .h5 or .xlsx file")
    options.add_reading(parser, without=("label", "features", "show", "text", "unknown"))
    options.add_member(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.predict(**keywords)
