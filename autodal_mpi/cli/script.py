"""Print one of the job scripts that come with autodal, or with no NAME list them."""

from argparse import ArgumentParser
from pathlib import Path

SCRIPTS = {path.name: path for path in sorted((Path(__file__).parents[1] / "jobs").glob("[a-z]*.*"))}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", type=_full_name, choices=SCRIPTS, default=None, metavar="NAME")


def execute(name: str | None) -> None:
    if name:
        print(SCRIPTS[name].read_text(), end="")
        return
    width = max(map(len, SCRIPTS))
    for each, path in SCRIPTS.items():
        summary = path.read_text().splitlines()[1].strip('#" ')  # the line after `#!`
        print(f"{each:{width}}  {summary}")


def _full_name(word: str) -> str:
    return next((name for name, path in SCRIPTS.items() if path.stem == word), word)
