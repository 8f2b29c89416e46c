"""The files that go with a run file."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from autodal_mpi.storage.atomic import replacing


@dataclass(frozen=True)
class RunFiles:
    run: Path
    plugin_options: tuple[str, ...] = ()  # that every command which advances the run has to be given again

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
        again = self.plugin_options if name in ("answer", "resume", "audit") else ()
        return shlex.join(["autodal", name, str(self.run), *map(str, arguments), *again])

    def _beside(self, ending: str) -> Path:
        return self.run.parent / f"{self.run.stem}.{ending}"


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def write_text(path: Path, text: str) -> None:
    with writing(path) as stream:
        stream.write(text)
