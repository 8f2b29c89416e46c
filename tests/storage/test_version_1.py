"""Files written by the first release open whole, and their run goes on."""

import csv
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from autodal_mpi import api
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.pool import Pool

KEPT = Path(__file__).parent / "version_1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(KEPT, tmp_path / "moved"))


def datasets(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def includes(new, old):
    if isinstance(old, dict):
        return all(includes(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return repr(new) == repr(old)


@pytest.mark.parametrize(("name", "group"), [("run.h5", "pending/row"), ("simulation.h5", "truth/confusion")])
def test_everything_in_a_run_file_survives_loading_and_saving(folder, name, group):
    with Lease(folder / name) as lease:
        runfile.save(lease, runfile.load(lease.path))
    old, new = datasets(KEPT / name), datasets(folder / name)
    assert {group, "predictions/probability", "search/loss"} < old.keys()
    for dataset in old.keys() - {"checksums"}:
        if old[dataset].ndim:
            np.testing.assert_array_equal(new[dataset], old[dataset], dataset)
        else:
            fields = json.loads(old[dataset])
            if dataset == "campaign":
                del fields["autodal"]
            assert includes(json.loads(new[dataset]), fields), dataset
    api.report(folder / name, folder / "report.html")
    assert "été" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_pool_gives_back_its_table_and_a_new_import_agrees(folder):
    with open(KEPT / "table.csv", encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    pool, rows = Pool(folder / "pool.h5"), np.arange(90)
    assert pool.ids(rows) == [line["name"] for line in table]
    assert pool.find(["089", "7"]).tolist() == [89, 7]
    assert [[*pool.label_names, ""][code] for code in pool.label_codes_at(rows)] == [line["label"] for line in table]
    for column in ("x", "y", "time", "colour", "note"):
        assert pool.originals(rows)[column] == [line[column].removesuffix(".0") for line in table]
    run = runfile.load(folder / "run.h5")
    assert np.array_equal(pool.features_at(run.labels.row), run.labels.features)
    # Runs that were started on a table find it again by this fingerprint.
    api.import_data(folder / "table.csv", folder / "again.h5", id="name", keep="note", unknown="")
    assert Pool(folder / "again.h5").fingerprint == pool.fingerprint == run.data.fingerprint


def test_the_run_goes_on(folder):
    old = runfile.load(folder / "run.h5")
    assert set(old.history.action) == {"label", "correct", "skip"}
    assert (old.audits[0].result["answered"], old.status) == (6, "waiting")
    assert api.predict(folder / "run.h5", folder / "table.csv")["id"].tolist() == [f"{row:03}" for row in range(90)]
    standing = api.answer(folder / "run.h5", dict.fromkeys(old.waiting.id, "new"))
    assert (standing.labels, standing.rounds) == (len(old.labels) + len(old.waiting), len(old.rounds) + 1)
    exported = api.export(folder / "run.h5")["label"]
    assert exported[old.labels.row].tolist() == old.names(old.labels.class_).tolist()
