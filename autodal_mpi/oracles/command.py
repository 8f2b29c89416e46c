"""A program as the oracle: what to run for some rows, and where."""

import hashlib
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from autodal_mpi.oracles.runner import Order
from autodal_mpi.storage.run import Questions, Run

_SCRIPTS = (".py", ".sh", ".bash", ".sbatch", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".awk", ".jar")
_SHELL_WORD = re.compile(r"""(>\s*)?(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\;&|<>()])+""", re.DOTALL)


@dataclass(frozen=True)
class CommandOracle:
    command: str  # for sh -c; no data is ever put into it
    jobs: int | None  # None: one call for the whole batch
    seconds: float | None  # time limit of one call
    directory: str  # where the command was given

    def order(self, key: int, run: Run, run_path: Path, questions: Questions, csv: str) -> Order:
        directory = Path(self.directory)
        if self.jobs:
            command, name = _anchored(self.command, directory), f"row-{questions.row[0]}"
        else:
            command, name = self.command, f"round-{questions.round[0]}"
        purpose = repr((run.created, self.command, questions.row.tolist(), questions.round.tolist()))
        return Order(
            key,
            command,
            csv,
            run_path.absolute().with_suffix(".oracle") / name,
            None if self.jobs else directory,
            {"AUTODAL_DIRECTORY": str(directory)},
            self.seconds,
            hashlib.sha256(purpose.encode()).hexdigest(),
        )


def _anchored(command: str, directory: Path) -> str:
    """Let `python sim.py` work from a row's own folder, by giving the programs that it names their full paths.

    Other files keep their names: one left by a trial of the command would be shared by all rows as their output.
    """

    def anchor(word: re.Match[str]) -> str:
        name = word[0].strip("'\"")
        path = directory / name
        program = path.suffix.lower() in _SCRIPTS or ("/" in name and os.access(path, os.X_OK))
        return shlex.quote(str(path)) if program and os.path.isfile(path) else word[0]

    return _SHELL_WORD.sub(anchor, command)
