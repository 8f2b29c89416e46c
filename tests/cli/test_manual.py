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
    type(autodal)(["bash", "-euc"])(
        examples("tutorial.md", "sh") + examples("answers.md", "sh") + examples("oracles.md", "sh")
    )

    truth, summary = np.load("labelled.npz")["y"].astype(str), api.inspect("run.h5")
    assert (summary["state"], summary["spent"], summary["audits"][0]["answered"]) == ("done", 100, 100)
    assert np.mean([line["label"] for line in files.read("labels.csv")] == truth[:1700]) > 0.9
    assert np.mean([line["label"] for line in files.read("later.csv")] == truth[1700:]) > 0.85
    assert api.inspect("trial.h5")["truth"]["error"] < 0.1
    assert api.inspect("auto.h5")["labels"] == 20


def test_the_python_examples():
    pytest.importorskip("optuna")
    names = {}
    exec(examples("python.md", "python"), names)
    assert np.mean(names["table"]["label"] == names["y"].astype(str)) > 0.9
    assert api.inspect("steps.h5")["labels"] == 20 and names["standing"].error < 0.15


def test_the_examples_of_estimators():
    names = {}
    exec(examples("estimators.md", "python"), names)
    assert np.mean(names["model"].transduction_ == names["truth"]) > 0.9 and names["accuracy"] > 0.9
    assert np.count_nonzero(~np.isnan(names["y"])) == 25


def help_of(command):
    parser = ArgumentParser()
    importlib.import_module(f"autodal_mpi.cli.{command.replace('import', 'import_')}").add_options(parser)
    return parser.format_help()


def test_the_reference_names_every_option_and_no_other():
    flags = {"--version", *re.findall(r"--[a-z][a-z-]*", "\n".join(map(help_of, COMMANDS)))}
    assert set(re.findall(r"--[a-z][a-z-]*", (DOCS / "commands.md").read_text())) == flags


def test_the_help_names_every_query_strategy(monkeypatch):
    from autodal_mpi.query.catalogue import STRATEGIES

    monkeypatch.setenv("COLUMNS", "1000")
    line = next(line for line in help_of("run").splitlines() if line.startswith("  --query"))
    assert set(STRATEGIES.names()) <= set(re.findall(r"[\w-]+", line))


def test_the_reference_names_every_key_of_inspect():
    summary = api.inspect(DOCS.parent / "tests/storage/version_1/run.h5")
    table = (DOCS / "report.md").read_text().partition("## `inspect --json`")[2]
    assert set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M)))) == set(summary)


def test_links_lead_to_a_file_and_a_heading():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
