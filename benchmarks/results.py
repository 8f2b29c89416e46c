"""Results on disk: one small JSON file for each measurement, so that an interrupted benchmark carries on."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from autodal_mpi.storage.atomic import replacing


def absolute(text: str) -> Path:
    return Path(text).resolve()


def add_results_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--results", type=absolute, default="results", help="where results go (default: results/)")


def add_again_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--again", action="store_true", help="run autodal again, though its results are stored")


def stored(path: Path, compute: Callable[[], Any], again: bool = False) -> Any:
    if again or not path.exists():
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_text(text)
    return json.loads(path.read_text())


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def publish(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(f"{text}\nWritten to {path}")
