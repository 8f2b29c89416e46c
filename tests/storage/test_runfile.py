import dataclasses
import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.settings import Settings
from autodal_mpi.storage import atomic, hdf5, row_features, runfile, stored_predictions
from autodal_mpi.storage.columns import Records
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.run import Audit, DataSource, LastFit, Map, Predictions, Questions, Rows, Run

ROWS = 11
PROBABILITY = np.random.default_rng(0).dirichlet([1, 1], ROWS).astype(np.float32)
PREDICTIONS = Predictions(PROBABILITY.argmax(1), PROBABILITY, np.arange(ROWS) == 3)


def arrays_of(block):
    return block.classes, block.probability, block.unreached


def add_round(run, params, terms):
    evaluations = [SimpleNamespace(params=params, loss=0.25, terms=terms)]
    fit = LastFit(len(run.history), params, {"before": [1]}, {"after": 0.1 + 0.2})
    sample = np.arange(4, dtype=np.int32) % len(run.classes)
    run.add_round(fit, {"seconds": 1.5, "batch": 0}, evaluations, sample)
    run.doubts.doubt[:], run.doubts.suggested[:] = 0.5, run.classes[0]


@pytest.fixture
def run():
    run = Run(Settings(seed=7, overrides={"k": "3:9"}), DataSource("f" * 32, ROWS, 2, ["dâta.csv"]), {"budget": 5})
    run.record(Rows.of([4], id=["007"], features=[[1, 2]], source="given"), ["猫"], "me", "in the data")
    add_round(run, {"k": 3, "kernel": "knn"}, {"C1": 1.0})
    run.ask(
        Questions.of([9, 2, 5], id=["a", "b", "é"], features=np.eye(3, 2), source="oracle", chosen=True, guess="猫")
    )
    run.rounds.amend({"batch": 3})
    run.record(run.pending[:2], ["-1", ""], "you", "asked")
    add_round(run, {"sigma": 0.5, "kernel": "rbf"}, {"brier": 2.0})
    run.ask(Questions.of([1], id=["z"], features=[[5, 6]], source="audit", round=1))
    run.audits.append(Audit(1, 3, False, {"猫": 8}, [1], ["猫"], {"accuracy": None}))
    run.overview = Map.of([0, 1], position=np.eye(2), class_=[1, 0])
    run.truth = {"confusion": np.eye(2, dtype=int), "names": np.array(["x", "ü"], object)}
    return run


@pytest.fixture
def lease(tmp_path, run):
    with Lease(tmp_path / "run.h5") as lease:
        blocks = [
            Predictions(*(part[start : start + 4] for part in arrays_of(PREDICTIONS))) for start in range(0, ROWS, 4)
        ]
        runfile.save(lease, run, blocks)
        yield lease


def plain(value):
    if isinstance(value, Rows):
        return plain(vars(value) | {"feature_source": value.features})
    if dataclasses.is_dataclass(value) or isinstance(value, Records):
        return plain(vars(value))
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return (str(value.dtype), repr(value.tolist())) if isinstance(value, np.ndarray) else value


def read_predictions(path):
    with runfile.Reader(path) as stored:
        return [np.concatenate(parts) for parts in zip(*map(arrays_of, stored.predictions()), strict=True)]


def test_a_run_comes_back_whole(run, lease, monkeypatch):
    monkeypatch.setattr(stored_predictions, "BLOCK_CELLS", 12)
    assert plain(runfile.load(lease.path)) == plain(run)
    for stored, given in zip(read_predictions(lease.path), arrays_of(PREDICTIONS), strict=True):
        assert np.array_equal(stored, given)
    assert run.predicted.counts == {"猫": sum(PREDICTIONS.classes == 0), "-1": sum(PREDICTIONS.classes == 1)}


def test_a_run_with_nothing_in_it_comes_back(tmp_path):
    run = Run(Settings(), DataSource("f", 3, 2))
    with Lease(tmp_path / "run.h5") as lease:
        runfile.save(lease, run)
        assert plain(runfile.load(lease.path)) == plain(run)
        add_round(run := dataclasses.replace(run, classes=["a"]), {}, {})
        run.classes = []
        runfile.save(lease, run, [Predictions(np.full(3, -1), np.empty((3, 0)), np.ones(3, bool))])
    with runfile.Reader(lease.path) as stored:
        assert next(stored.predictions()).classes.tolist() == [-1, -1, -1]


def test_plain_h5py_finds_the_documented_names(lease):
    with h5py.File(lease.path) as file:
        assert file.attrs["format_version"] == 1
        assert json.loads(file["settings"][()])["seed"] == file.attrs["seed"] == 7
        assert file["classes"].asstr()[:].tolist() == ["猫", "-1"]
        assert [file["labels"][name][:].tolist() for name in ("row", "class")] == [[4, 9], [0, 1]]
        assert file["labels/source"].asstr()[:].tolist() == ["given", "oracle"]
        assert file["history/action"].asstr()[:].tolist() == ["label", "label", "skip"]
        assert [file["rounds"][name][:].tolist() for name in ("labels", "batch")] == [[1, 2], [3, 0]]
        assert file["rounds/best/kernel"].asstr()[:].tolist() == ["knn", "rbf"]
        np.testing.assert_array_equal(file["search/params/k"], [3, np.nan])
        np.testing.assert_array_equal(file["search/brier"], [np.nan, 2])
        np.testing.assert_array_equal(file["rounds/moved"], [np.nan, 0.5])
        assert file["predictions"].attrs["round"] == 1


def test_h5dump_reads_all_of_it(lease, need):
    dump = subprocess.run([need("h5dump"), lease.path], capture_output=True, text=True, check=True)
    assert '"oracle"' in dump.stdout
    assert not dump.stderr


def test_readers_and_saves_do_not_disturb_each_other(run, lease):
    with h5py.File(lease.path) as locked, runfile.Reader(lease.path) as stored:
        run.record(run.pending, ["new"], "me", "")
        runfile.save(lease, run)
        assert len(locked["labels/row"]) == len(stored.load().labels) == 2
        assert len(runfile.load(lease.path).labels) == 3


def test_predictions_outlast_an_answer_but_not_a_fit(run, lease):
    run.record(run.pending, ["new"], "me", "")
    runfile.save(lease, run)
    assert np.array_equal(read_predictions(lease.path)[1], np.c_[PROBABILITY, np.zeros(ROWS)])
    add_round(run, {}, {})
    runfile.save(lease, run)
    with pytest.raises(InputError, match="no predictions"):
        read_predictions(lease.path)


def test_damaged_predictions_do_not_keep_a_label_off_the_disk(run, lease):
    with h5py.File(lease.path, "r+") as file:
        file["predictions/probability"][0, 0] = 9
    with pytest.raises(InputError, match=r"predictions .* are damaged"):
        read_predictions(lease.path)
    run.record(run.pending, ["-1"], "me", "")
    runfile.save(lease, run)
    saved = runfile.load(lease.path)
    assert (len(saved.labels), saved.predicted) == (3, None)


def test_damage_anywhere_is_named_or_harmless(run, lease, tmp_path):
    good, path, random = lease.path.read_bytes(), tmp_path / "damaged.h5", np.random.default_rng(1)
    versions = [b"", b"id,label\n", good[: len(good) // 2], good[:-1]]
    for position in random.integers(len(good), size=200):
        versions.append(good[:position] + bytes([good[position] ^ 1 << random.integers(8)]) + good[position + 1 :])
    noticed = 0
    for content in versions:
        path.write_bytes(content)
        try:
            assert plain(runfile.load(path)) == plain(run)
            assert np.array_equal(read_predictions(path)[1], PROBABILITY)
        except InputError as error:
            assert "damaged" in str(error)
            noticed += 1
        assert path.read_bytes() == content
    assert noticed > 100


def test_other_files_are_refused_by_name(lease, tmp_path):
    with h5py.File(lease.path, "r+") as file:
        file.attrs["format_version"] = 3
        del file["checksums"]
    with pytest.raises(InputError, match="format version 3, newer than version 2"):
        runfile.load(lease.path)
    h5py.File(tmp_path / "pool.h5", "w").close()
    with pytest.raises(InputError, match="not an autodal run file"):
        runfile.load(tmp_path / "pool.h5")
    with pytest.raises(InputError, match="No such file"):
        runfile.load(tmp_path / "none.h5")


def test_fields_may_come_and_go_within_a_version(run, lease):
    later = {"labels/weight": np.ones(2), "notes": np.ones(1), "settings": np.array(b'{"seed": 7, "new": 1}')}
    with h5py.File(lease.path, "r+") as file:
        checksums = json.loads(file["checksums"][()])
        del checksums["history/why"], file["history/why"], file["settings"], file["checksums"]
        file["checksums"] = np.bytes_(json.dumps(checksums | hdf5.write_arrays(file, later)))
    loaded = runfile.load(lease.path)
    assert loaded.settings == Settings(seed=7)
    assert loaded.history.why.tolist() == ["", "", ""]
    assert plain(loaded.labels) == plain(run.labels)


def test_a_failed_write_leaves_the_last_good_file(lease, python, tmp_path):
    good = lease.path.read_bytes()
    lease.__exit__()
    script = """
import resource
from autodal_mpi.storage import lease
from autodal_mpi.storage import runfile
with lease.Lease("run.h5") as owned:
    run = runfile.load("run.h5")
    for limit in range(0, 12000, 500):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
        try:
            runfile.save(owned, run)
        except Exception as error:
            print(error)
"""
    result = python("-c", script)
    message = "cannot write run.h5: it would pass the file size limit. The last good version is untouched."
    assert (result.stdout.splitlines(), result.stderr) == ([message] * 24, "")
    assert lease.path.read_bytes() == good
    assert os.listdir(tmp_path) == ["run.h5"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_named(tmp_path):
    with (
        pytest.raises(AutodalError, match="the disk is full"),
        atomic.replacing(tmp_path / "run.h5"),
        hdf5.creating(Path("/dev/full")) as file,
    ):
        file["x"] = np.ones(100_000)
    assert not os.listdir(tmp_path)


def test_setting_aside_never_overwrites(run, lease, tmp_path):
    first = runfile.set_aside(lease)
    runfile.save(lease, Run(run.settings, run.data))
    second = runfile.set_aside(lease)
    assert (first.name, second.name) == ("run.old-1.h5", "run.old-2.h5")
    assert len(runfile.load(first).labels) == 2


def test_a_link_and_the_files_mode_survive_a_save(run, lease, tmp_path):
    lease.__exit__()
    lease.path.chmod(0o640)
    (tmp_path / "link.h5").symlink_to("run.h5")
    run.finished = "enough"
    with Lease(tmp_path / "link.h5") as linked:
        runfile.save(linked, run)
    assert runfile.load(lease.path).finished == "enough"
    assert lease.path.stat().st_mode & 0o777 == 0o640


def test_loading_imports_nothing_heavy(lease, python):
    script = "import sys; from autodal_mpi.storage import runfile; runfile.load('run.h5'); print(*sys.modules)"
    assert not {"scipy", "numba", "sklearn", "pyarrow", "mpi4py"} & set(python("-c", script).stdout.split())


def test_a_column_may_turn_from_numbers_to_text():
    records = Records({})
    for entry in ({"a": 1}, {"p": 24}, {"p": "none"}, {"p": 0.5}):
        records.extend([entry])
    assert records["p"].tolist() == ["", "24", "none", "0.5"]
    assert records.entry(0) == {"a": 1}


def test_dropping_an_unused_class_keeps_the_others_true(run):
    run.record(Rows.of([4], id=["007"], features=[[1, 2]], source="oracle"), ["dog"], "me", "")
    run.drop_unused_classes()
    assert run.classes == ["-1", "dog"]
    assert run.names(run.labels.class_).tolist() == ["dog", "-1"]
    assert run.names(run.overview.class_).tolist() == ["-1", ""]


def test_a_models_arrays_come_back_as_they_were(run, lease):
    run.model = {
        "bytes": np.array([b"\xff\x00\xfe", b"ok"]),
        "one": np.array(b"\x80 not text"),
        "text": np.array([["é", "ab"]]),
        "names": np.array(["猫"], object),
        "tree/nodes": np.array([(1, 0.5)], [("left", "i4"), ("cut", "f2")]),
        "when": np.array(["2024-01-02"], "M8[D]"),
        "none": np.empty((0, 3), np.float16),
        **{kind: np.array([1, 0], kind) for kind in ("bool", "uint8", "uint64", "complex64")},
    }
    runfile.save(lease, run)
    loaded = runfile.load(lease.path).model
    assert plain(loaded) == plain(run.model) and loaded["none"].shape == (0, 3)


def test_a_model_goes_with_the_fit_and_the_numbering_that_it_belongs_to(run):
    run.model = {"weights": np.ones(2)}
    run.set_classes([*run.classes, "later"])
    assert run.model
    run.set_classes(run.classes[::-1])
    assert not run.model
    run.model = {"weights": np.ones(2)}
    add_round(run, {}, {})
    assert not run.model


def test_the_features_of_many_labels_stay_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(row_features, "BLOCK_CELLS", 10_000)
    monkeypatch.setattr(runfile, "FEATURE_CELLS", 10_000)
    features = np.random.default_rng(0).random((2000, 1000), np.float32)
    rows, run = np.random.default_rng(1).permutation(2000), Run(Settings(), DataSource("f", *features.shape))
    labels = Rows.of(rows, id=rows.astype(str), features=features[rows], source="given")
    run.record(labels[1:], ["a"] * 1999, "me", "")
    with Lease(tmp_path / "run.h5") as lease:
        runfile.save(lease, run)
        tracemalloc.start()
        run = runfile.load(lease.path)
        for changed, name in ((labels[:1], "b"), (labels[5:6], "")):
            run.record(changed, [name], "me", "")
            runfile.save(lease, run)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < features.nbytes / 2
    with h5py.File(lease.path, "r+") as file:
        assert np.array_equal(file["labels/features"], features[file["labels/row"][:]])
        assert np.array_equal(file["unlabelled/features"], features[rows[5:6]])
        file["labels/features"][1500, 3] = 7
    with pytest.raises(InputError, match="/labels/features does not match"):
        runfile.load(lease.path)


def test_a_process_that_keeps_the_error_of_a_failed_opening_ends_cleanly(tmp_path):
    (tmp_path / "text").write_text("not HDF5")
    program = """
import gc
from autodal_mpi.storage import hdf5
def fail():
    try:
        hdf5.reading("text").__enter__()
    except OSError as error:
        kept = error
fail()
gc.freeze()
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0
