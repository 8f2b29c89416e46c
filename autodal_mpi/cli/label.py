"""Label rows in a browser, alone or as a team, while the model refits in the background."""

from argparse import ArgumentParser
from functools import partial
from typing import Any

from autodal_mpi import api
from autodal_mpi.cli import options

USAGE = "%(prog)s RUN.h5 [--port N] [options]"


def add_options(parser: ArgumentParser) -> None:
    options.add_run(parser)
    group = parser.add_argument_group("the server")
    add = partial(options.add_option, group)
    add("--port", type=int, metavar="N")
    add("--host", metavar="ADDRESS")
    group.add_argument("--by", help="the people who answer; each gets a link", **options.NAMES)
    add("--overlap", type=float, metavar="SHARE")
    add = partial(options.add_option, parser.add_argument_group("asking"))
    add("--budget", type=int, metavar="N")
    add("--settle", type=float, metavar="SHARE")
    add("--recall", type=float, metavar="SHARE")
    add("--classes", **options.NAMES)
    options.add_plugins(parser)
    options.add_working(parser)


def execute(**keywords: Any) -> None:
    api.label(**keywords)
