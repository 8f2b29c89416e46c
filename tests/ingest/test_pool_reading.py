"""The pool file: its order, its look-ups, its versions, and what happens when it is harmed during a run."""

import os
import pickle
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.ingest import array_reader, first_pass, second_pass
from autodal_mpi.storage.pool import Pool, is_pool

SAMPLES = Path(__file__).parent / "samples"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 5)).astype(np.float32)
Y = np.repeat(["a", "b", "?", "c"], 250)


def splitmix64(row):
    z = (row + 1) * 0x9E3779B97F4A7C15 % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_slots_are_the_rows_in_the_order_of_their_hashes(load, any_blocks, count):
    assert splitmix64(0) == 0xE220A8397B1DCDAF  # the generator's first output for the seed 0
    pool = load({"X": X[:count], "y": Y[:count]})
    rows = pool.rows_in(0, count)
    assert rows.tolist() == sorted(range(count), key=splitmix64)
    assert pool.slots_of(rows).tolist() == list(range(count))
    np.testing.assert_array_equal(pool.features(0, count), X[rows])
    assert np.array([*pool.label_names, "?"])[pool.label_codes(0, count)].tolist() == Y[rows].tolist()


def test_a_slice_of_sorted_input_holds_every_class_alike(load):
    codes = load({"X": X, "y": Y}).label_codes(0, 200)
    assert np.abs(np.bincount(codes + 1) - 50).max() < 20


def test_rows_come_back_in_the_order_asked_for_from_many_threads(load):
    wide = RNG.normal(size=(1000, 300)).astype(np.float32)
    notes = np.array([f"é{'x' * (row % 7) * 50}" if row % 3 else "" for row in range(1000)])
    pool = load({"X": wide, "y": Y, "note": notes})

    def check(size):
        rows = np.random.default_rng(size).integers(1000, size=size)
        np.testing.assert_array_equal(pool.features_at(rows), wide[rows])
        assert pool.kept(rows) == {"note": notes[rows].tolist()}
        assert np.array(["a", "b", "c", "?"])[pool.label_codes_at(rows)].tolist() == Y[rows].tolist()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(check, [0, 1, 2, 5, 20, 100, 3000] * 3))
    assert pool.given_labels()[0].tolist() == [*range(500), *range(750, 1000)]
    assert pickle.loads(pickle.dumps(pool)).fingerprint == pool.fingerprint


def test_small_whole_numbers_stay_small_and_plain_h5py_reads_them(load, any_blocks):
    pixels = RNG.integers(256, size=(300, 4, 4))
    pool = load(pixels)
    assert pool.schema.shape == (4, 4)
    assert pool.features(0, 300).dtype == np.float32
    with h5py.File(pool.path) as file:
        assert (file["features"].dtype, file["features"].chunks) == (np.uint8, None)
        np.testing.assert_array_equal(file["features"][:][file["slot"][:]], pixels.reshape(300, 16))


@pytest.mark.parametrize("last", [255, 256, -1, 40_000, 0.5])
def test_one_late_value_widens_the_type(load, any_blocks, last):
    values = np.append(RNG.integers(2, size=(499, 2)), [[last, 1]], axis=0)
    pool = load(values)
    np.testing.assert_array_equal(pool.features_at(range(500)), values)


def test_the_fingerprint_follows_features_and_ids_alone(load):
    changed, ids = X.copy(), np.arange(1000)
    changed[500, 2] += 1e-3
    pool, relabelled = load({"X": X, "y": Y}), load({"X": X.astype(float), "y": Y[::-1], "extra": ids})
    assert pool.fingerprint == relabelled.fingerprint
    assert pool.label_fingerprint != relabelled.label_fingerprint
    others = [load(changed), load(X[::-1]), load(X[:-1]), *(load({"X": X, "n": ids + i}, id="n") for i in (1, 2))]
    assert len({other.fingerprint for other in [pool, *others]}) == 6


def test_ids_are_found_even_after_a_spreadsheet(load, any_blocks):
    names = ["007", "08", "008", "9", "09", "=x", "é", *(f"r{row}" for row in range(993))]
    pool = load({"X": X, "name": names}, id="name")
    assert pool.ids([2, 0, 6]) == ["008", "007", "é"]
    assert pool.find(names).tolist() == list(range(1000))
    assert pool.find(["7", " 7.0", "8", "9", "r993", "", "R1"]).tolist() == [0, 0, -1, 3, -1, -1, -1]
    assert load(X).find(["0", "999", "1000", "-1", "5.0", "5.5", "x"]).tolist() == [0, 999, -1, -1, 5, -1, -1]


def test_memory_does_not_grow_with_the_rows(load, tmp_path, monkeypatch):
    monkeypatch.setattr(array_reader, "BLOCK_CELLS", 1 << 18)
    monkeypatch.setattr(second_pass, "MERGE_CELLS", 1 << 16)
    monkeypatch.setattr(first_pass, "EXACT_CELLS", 1 << 16)
    np.save(tmp_path / "large.npy", RNG.random((1_500_000, 8), np.float32))  # 48 MB
    tracemalloc.start()
    try:
        pool = load(tmp_path / "large.npy")
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert pool.rows == 1_500_000
    assert peak < 10e6
    assert held < 1e6


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path, other: os.unlink(path), "was deleted"),
        (lambda path, other: os.truncate(path, 9000), "was truncated"),
        (lambda path, other: os.replace(other, path), "was replaced by other data"),
        (lambda path, other: shutil.copyfile(other, path), "was replaced by other data"),
        (lambda path, other: path.write_bytes(b"x" * 10**6), "was overwritten"),
    ],
)
def test_a_pool_harmed_during_a_run_names_the_cause(load, harm, cause):
    pool, other = load(X), load(X + 1)
    os.utime(pool.path, (0, 0))
    pool.features(0, 10)
    harm(pool.path, other.path)
    with pytest.raises(AutodalError, match=f"{pool.path} {cause}"):
        pool.features(0, 10)


def test_importing_the_same_data_again_does_no_harm(load):
    pool = load(X)
    os.replace(load(X).path, pool.path)
    np.testing.assert_array_equal(pool.features_at([3]), X[[3]])


def test_a_newer_or_damaged_pool_is_refused(load):
    newer, cut = load(X).path, load(X).path
    with h5py.File(newer, "r+") as file:
        file.attrs["format_version"] = 3
    os.truncate(cut, 9000)
    assert is_pool(newer)
    with pytest.raises(InputError, match="pool format version 3"):
        Pool(newer)
    with pytest.raises(InputError, match="truncated"):
        Pool(cut)


def test_a_pool_of_version_1_opens_whole_and_its_source_still_gives_it(load):
    pool = Pool(SAMPLES / "pool-1.h5")
    assert pool.label_counts == {"high": 2, "low": 2}
    assert pool.find(["004", "001"]).tolist() == [3, 0]
    assert pool.originals([1]) == {
        "ward": ["B"],
        "dose": [""],
        "seen": ["2024-01-01 00:00:01"],
        "smoker": ["no"],
        "site": ["Lima"],
    }
    assert pool.features_at([1]).tolist() == [[1.5, -1, 0, 1, 0, 0, 1]]
    again = load(SAMPLES / "pool-1.csv", id="name", keep=("ward",))
    assert (again.fingerprint, again.label_fingerprint) == (pool.fingerprint, pool.label_fingerprint)
