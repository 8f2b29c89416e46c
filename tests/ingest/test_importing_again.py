"""A run's data, imported again to the run's schema, gives the same pool, whatever the rules have become."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.schema import Schema

SAMPLES = Path(__file__).parent / "samples"
MESSY = pd.read_csv(SAMPLES / "messy.csv")[:-1]


@pytest.fixture
def again(tmp_path):
    def again(source, stored):
        schema = Schema.from_json(stored)
        return import_pool([source], tmp_path / "again.h5", schema.options, Progress(quiet=True), schema)

    return again


def test_the_data_of_a_run_from_release_0_2_0(load, again, save, any_blocks):
    run = runfile.load(SAMPLES / "messy-0.2.0.h5")
    pool = again(SAMPLES / "messy.csv", run.data.schema)
    assert (pool.fingerprint, pool.label_fingerprint) == (run.data.fingerprint, Plan.of(run).label_fingerprint)
    assert pool.kept([0]).keys() == {"store_id", "Reynolds number", "message"}
    assert load(MESSY).schema.feature_names != pool.schema.feature_names
    changed = save((SAMPLES / "messy.csv").read_text().replace("USD 1", "USD 2", 1))
    assert again(changed, run.data.schema).fingerprint != pool.fingerprint


def test_a_waiting_run_from_release_0_2_0_takes_its_answers(tmp_path):
    data, path = (shutil.copy(SAMPLES / name, tmp_path) for name in ("messy.csv", "messy-0.2.0.h5"))
    before = runfile.load(path)
    api.answer(path, dict.fromkeys(before.waiting.id.tolist(), "low"), data=data, quiet=True)
    after = runfile.load(path)
    assert (len(after.labels), after.data.fingerprint) == (len(before.labels) + 5, before.data.fingerprint)
    assert len(after.waiting) == 5


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (MESSY, {}),
        (MESSY.sample(frac=1, random_state=0), {"group": "shop", "missing": ("11",), "show": "x"}),
        (MESSY.drop(columns="label"), {"label": "x", "task": "number"}),
        ({"X": MESSY.message, "y": MESSY.label}, {}),
        ({"X": scipy.sparse.eye_array(9), "y": np.arange(9) % 2, "site": np.arange(9)}, {}),
    ],
)
def test_todays_pools(load, again, any_blocks, source, options):
    first = load(source, **options)
    second = again(source, first.schema.to_json())
    assert (second.fingerprint, second.label_fingerprint) == (first.fingerprint, first.label_fingerprint)
    assert (second.originals([3]), second.summary()) == (first.originals([3]), first.summary())


def test_a_column_that_was_only_kept_may_be_gone(load, again):
    pool = load(MESSY, keep=("shop",))
    assert again(MESSY.drop(columns="shop"), pool.schema.to_json()).fingerprint == pool.fingerprint
    with pytest.raises(InputError, match="no column 'x'"):
        again(MESSY.drop(columns="x"), pool.schema.to_json())
