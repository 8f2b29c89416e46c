"""The page on extending, as a user would try it: saved to a file, run, and named on the command line."""

import os
import sys

import numpy as np
import pytest
from test_manual import examples

from autodal_mpi import api


@pytest.fixture
def mine(tmp_path, blobs):
    """The page's plug-ins, without the lines that try them."""
    lines = examples("extending.md", "python").splitlines()
    kept = [line for line in lines if not line.startswith(("api.", "print", "standing"))]
    (tmp_path / "mine.py").write_text("\n".join(kept))
    np.savez("data.npz", X=blobs.X, y=blobs.y)


def test_the_script_runs(python, tmp_path):
    (tmp_path / "script.py").write_text(examples("extending.md", "python"))
    python("script.py", ranks=2)
    boosted, own = api.inspect("boosted.h5"), api.inspect("own.h5")
    assert 2 <= boosted["best"]["boosting.num_leaves"] <= 16 and "weight_boosting" in boosted["best"]
    assert len(set(api.export("boosted.h5", what="search")["params/boosting.num_leaves"])) > 1
    assert own["truth"]["error"] < 0.1 and "weight_Nearest" in own["best"] and own["searches"][0] == 16


def test_entry_points_give_the_bits_of_paths_on_other_ranks(autodal, mine, files, tmp_path):
    package = tmp_path / "mine-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    declared = examples("extending.md", "toml").replace("project.entry-points.", "").replace('"', "")
    (package / "entry_points.txt").write_text("\n".join(line.partition("#")[0] for line in declared.splitlines()))
    start = ("simulate", "data.npz", "--budget", 20, "--batch", 10, "--shards", 2, "--evaluations", 6)
    paths = ("--member", "mine:Nearest", "--query", "mine:LEAST_SURE", "--search", "mine:Nearby")
    autodal(*start, "-o", "paths.h5", *paths, ranks=2)
    installed = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    names = ("--set", "members=+nearest", "--query", "least-sure", "--search", "nearby")
    autodal(*start, "-o", "names.h5", *names, env=installed)
    assert files.bits("names.h5") == files.bits("paths.h5")
    autodal("predict", "names.h5", "data.npz", "-o", "labels.csv", env=installed)
    assert np.mean([line["label"] for line in files.read("labels.csv")] == np.load("data.npz")["y"]) > 0.8
