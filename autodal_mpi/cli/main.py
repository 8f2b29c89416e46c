"""The `autodal` command. Each command's module has `add_options(parser)` and `execute(**options)`."""

import argparse
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence

from autodal_mpi import __version__
from autodal_mpi.parallel.process import run_command

COMMANDS = {
    "simulate": "replay a campaign on data whose labels are all known",
    "compare": "simulate several settings with several seeds, and draw their curves",
    "run": "start labelling data, with a person or a program as the oracle",
    "label": "label rows in a browser, alone or as a team",
    "answer": "record answers, then do the next round",
    "resume": "continue a run, or raise its budget",
    "audit": "measure the accuracy of the predictions on a random sample",
    "export": "write every row's label, the model, the doubted labels or the search history",
    "predict": "label new rows",
    "score": "measure the predictions against labelled rows",
    "inspect": "show a run's status and results",
    "report": "write an HTML page about a run",
    "import": "turn data files into a pool file",
    "script": "print a SLURM job script",
    "doctor": "check the installation and the launcher",
}
# What the other ranks import while rank 0 starts.
_PRELOADS = dict.fromkeys(
    ("simulate", "compare", "run", "label", "answer", "resume"), ("autodal_mpi.learner.learner",)
) | {
    "export": ("autodal_mpi.commands.export",),
    "predict": ("autodal_mpi.commands.predict", "autodal_mpi.model.fitted"),
}
_SIGNED = {"--level", "--find", "--classes", "--unknown", "--missing"}


def main() -> int:
    words = sys.argv[1:]
    works = words and not {"-h", "--help", "--record-only"} & set(words)
    if re.search(r"--(member|query|search)[ =][\w.]+:", " ".join(words)):
        sys.path.append(os.getcwd())  # last, so that a file there cannot stand in for a library
    # Numba and scikit-learn leave so many lasting objects that searching them for cycles, while they load and again
    # at exit, takes much of a short command.
    gc.set_threshold(20_000, 100, 1000)
    status = run_command(lambda: _dispatch(words), preload=_PRELOADS.get(words[0], []) if works else [])
    gc.freeze()
    return status


def _dispatch(words: Sequence[str]) -> int | None:
    name = words[0] if words and words[0] in COMMANDS else _overview().parse_args(words).command
    command = importlib.import_module(f"autodal_mpi.cli.{'import_' if name == 'import' else name}")
    parser = argparse.ArgumentParser(
        f"autodal {name}",
        getattr(command, "USAGE", None),
        command.__doc__,
        argument_default=argparse.SUPPRESS,  # so that the API's defaults are the only ones
        allow_abbrev=False,
    )
    command.add_options(parser)
    return command.execute(**vars(parser.parse_intermixed_args(_joined(words[1:]))))


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "autodal",
        description="Choose which rows to label, tune a model on the answers, and label all the other rows.",
        epilog="`autodal COMMAND --help` lists a command's options. Any command also runs under mpirun or srun. "
        "Exit status: 0 done or waiting for answers, 2 bad input, 75 stopped early and resumable, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=f"autodal {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _joined(words: Sequence[str]) -> list[str]:
    """argparse would take the value of `--classes -1,1` for an option."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in _SIGNED and not word.startswith("--"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined
