"""Measure the predictions against labelled rows that the run has not seen. Columns are matched by name."""

from argparse import ArgumentParser
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options
from autodal_mpi.cli.printing import add_json, print_result
from autodal_mpi.report.number_scores import number_score_text
from autodal_mpi.report.scores import score_text

USAGE = "%(prog)s RUN.h5|MODEL.h5 LABELLED... [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("labelled", nargs="+", metavar="LABELLED", help="rows with their true labels")
    options.add_option(parser, "--by", metavar="NAME")
    add_json(parser)
    options.add_member(parser)
    options.add_reading(parser, without=("keep", "features", "show", "text"))
    options.add_option(parser, "--data", action="append", metavar="PATH")
    options.add_option(parser, "--memory", metavar="SIZE")


def execute(json: bool = False, **keywords: Any) -> None:
    score = api.score(**keywords, quiet=True)
    print_result(score, number_score_text if "rmse" in score else score_text, json)
