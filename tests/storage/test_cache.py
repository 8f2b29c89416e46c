import numpy as np

from autodal_mpi.storage.cache import Cache

ARRAYS = {"odd": np.arange(3, dtype=np.int8), "turned": np.arange(6.0).reshape(2, 3).T, "none": np.empty((0, 4))}


def test_arrays_come_back_ready_for_a_kernel(tmp_path):
    cache = Cache(tmp_path / "new" / "folder")
    assert cache.load("shard 1/k=7") is None
    cache.store("shard 1/k=7", ARRAYS)
    loaded = cache.load("shard 1/k=7")
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
        assert loaded[name].flags.carray
    assert cache.load("shard 2/k=7") is None


def test_any_damage_is_a_miss(tmp_path):
    cache = Cache(tmp_path)
    cache.store("key", ARRAYS)
    (entry,) = tmp_path.iterdir()
    good = entry.read_bytes()
    for position in range(len(good)):
        for content in (good[:position], good[:position] + bytes([good[position] ^ 4]) + good[position + 1 :]):
            entry.write_bytes(content)
            assert cache.load("key") is None


def test_a_cache_that_cannot_be_written_only_misses(tmp_path):
    (tmp_path / "file").touch()
    for cache in (Cache(tmp_path / "file" / "cache"), Cache(None)):
        cache.store("key", ARRAYS)
        assert cache.load("key") is None
