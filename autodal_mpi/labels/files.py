"""The files that go with a run file, and the rule that no output replaces an input or a label."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import has_unrecorded
from autodal_mpi.storage import runfile
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.run import Run

_HEADER_BYTES = 1 << 20


@dataclass(frozen=True)
class RunFiles:
    run: Path

    @property
    def queries(self) -> Path:
        return self._beside("queries.csv")

    @property
    def page(self) -> Path:
        return self._beside("queries.html")

    @property
    def cache(self) -> Path:
        return self._beside("cache")

    def command(self, name: str, *arguments: object) -> str:
        """A command on this run, ready to paste into a shell."""
        return shlex.join(["autodal", name, str(self.run), *map(str, arguments)])

    def _beside(self, ending: str) -> Path:
        return self.run.parent / f"{self.run.stem}.{ending}"


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def write_text(path: Path, text: str) -> None:
    with writing(path) as stream:
        stream.write(text)


def paths_among(sources: Iterable[Any]) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def refuse_inputs(output: Path, inputs: Iterable[Any]) -> None:
    for path in paths_among(inputs):
        with suppress(OSError):  # one of the two does not exist
            if output.samefile(path):
                raise InputError(f"cannot write {output}: that would replace the input {path}")


def check_output(output: Path, inputs: Iterable[Any], run: Run | None = None) -> None:
    """Refuse a result's path if it is an input, a run file, a batch, or answers that `run` has not recorded."""
    refuse_inputs(output, inputs)
    if Path(os.path.realpath(output)).name.endswith(".queries.csv"):
        raise InputError(f"cannot write {output}: names that end in .queries.csv are kept for a run's batches")
    if not output.is_file():
        return
    if is_run_file(output):
        raise InputError(f"cannot write {output}: it is a run file, which may hold answers")
    if run and _is_answer_table(output) and has_unrecorded(run, output):
        raise InputError(f"cannot write {output}: it holds labels that this run has not recorded. Move it away first.")


def is_run_file(path: Path) -> bool:
    if path.is_file():
        with suppress(InputError), runfile.Reader(path):
            return True
    return False


def _is_answer_table(path: Path) -> bool:
    """It has ids and labels, and is not an earlier export."""
    with path.open("rb") as file:
        header = file.readline(_HEADER_BYTES).lower()
    return {b"id", b"label"} <= set(re.findall(rb"\w+", header)) and not header.startswith(b"id,label,confidence,")
