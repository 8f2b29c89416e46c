"""Printing a result as text or as JSON."""

import json
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of text")


def print_result(result: dict[str, Any], as_text: Callable[[dict[str, Any]], str], as_json: bool) -> None:
    with suppress(BrokenPipeError):  # as when `head` has seen enough
        print(json.dumps(result, indent=2) if as_json else as_text(result), flush=True)
