"""The manual's examples run, and do what it says."""

import importlib
import re
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.cli.main import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S))


def test_the_tutorial(autodal, files):
    type(autodal)(["bash", "-euc"])(examples("tutorial.md", "sh"))

    truth, summary = np.load("labelled.npz")["y"].astype(str), api.inspect("run.h5")
    assert (summary["state"], summary["spent"], summary["audits"][0]["answered"]) == ("done", 100, 100)
    assert np.mean([line["label"] for line in files.read("labels.csv")] == truth[:1700]) > 0.9
    assert np.mean([line["label"] for line in files.read("later.csv")] == truth[1700:]) > 0.85
    assert api.inspect("trial.h5")["truth"]["error"] < 0.1


def test_the_python_examples():
    pytest.importorskip("optuna")
    names = {}
    exec(examples("python.md", "python"), names)
    assert np.mean(names["table"]["label"] == names["y"].astype(str)) > 0.9
    assert api.inspect("steps.h5")["labels"] == 20 and names["standing"].error < 0.15


def test_the_reference_names_every_option_and_no_other():
    flags = {"--version"}
    for name in COMMANDS:
        parser = ArgumentParser()
        importlib.import_module(f"autodal_mpi.cli.{name.replace('import', 'import_')}").add_options(parser)
        flags.update(re.findall(r"--[a-z-]+", parser.format_help()))
    assert set(re.findall(r"--[a-z][a-z-]*", (DOCS / "commands.md").read_text())) == flags - {"--output"}
