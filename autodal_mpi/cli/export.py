"""Write id, label, confidence, source and class probabilities for every row, in input order."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 -o OUT.csv [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    options.add_output(parser, "OUT.csv", "the .csv, .parquet, .h5 or .xlsx file")
    instead = parser.add_argument_group("to write instead").add_mutually_exclusive_group()
    for what, text in {
        "ranked": "the same table with the likeliest rows of the class sought, or the best values, first",
        "model": "the fitted model, as an HDF5 file that predicts without the data or the run",
        "doubts": "the labels that the model doubts, as a file to fill in and give to `answer`",
        "disputes": "the rows on which people differ, as a file to fill in and give to `answer`",
        "search": "every evaluation of the hyperparameter search",
        "optuna": "the search history as an Optuna study, in an SQLite file",
    }.items():
        instead.add_argument(f"--{what}", dest="what", action="store_const", const=what, help=text)
    options.add_member(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.export(**keywords)
