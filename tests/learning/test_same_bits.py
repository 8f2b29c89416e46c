"""One seed gives the same queries and predictions whatever the ranks, threads and memory."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import small_campaign
from learner_rig import blobs

from autodal_mpi import api

# One launch runs them all. The first has shards large enough for the approximate search.
SCRIPT = """
from autodal_mpi import api
common = dict(budget=45, batch=15, seed=7, quiet=True)
api.simulate("{data}/large.npz", "auto.h5", shards=2, evaluations=8, **common)
api.simulate("{data}/small.npz", "balanced.h5", shards=7, evaluations=8, metric="balanced", **common)
api.simulate("{data}/small.npz", "paper.h5", shards=4, evaluations=12, method="paper", **common)
"""
RUNS = ("auto.h5", "balanced.h5", "paper.h5")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sorted-by-class")
    for name, sizes in {"large": [9000, 6000, 2000], "small": [300, 200, 100]}.items():
        features, classes = blobs(sizes, columns=6, spread=3.5)
        np.savez(folder / f"{name}.npz", X=features, y=classes)
    return folder


@pytest.fixture(scope="module")
def alone(data):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(data)
        patch.setenv("AUTODAL_THREADS", "1")
        exec(SCRIPT.format(data=data))
    return {name: small_campaign.bits(data / name) for name in RUNS}


def differences(expected, path):
    return [name for name, found in small_campaign.bits(path).items() if found != expected[name]]


SOAK = pytest.mark.skipif("SOAK" not in os.environ, reason="slow; `make soak` runs it")


@pytest.mark.parametrize(("ranks", "threads"), [(1, 2), (2, 2), (3, 1), (5, 1), pytest.param(32, 1, marks=SOAK)])
def test_ranks_and_threads_change_nothing(python, tmp_path, data, alone, ranks, threads):
    python("-c", SCRIPT.format(data=data), ranks=ranks, env={"AUTODAL_THREADS": str(threads)})
    assert {name: differences(alone[name], tmp_path / name) for name in RUNS} == {name: [] for name in RUNS}


def test_input_sorted_by_class_is_learnt(data, alone):
    classes = np.frombuffer(alone["auto.h5"]["predictions/class"], np.int32)
    blocks = np.split(classes, [9000, 15000])
    assert len({np.bincount(block).argmax() for block in blocks}) == 3
    assert min(np.bincount(block).max() / len(block) for block in blocks) > 0.85


@pytest.mark.parametrize(("method", "rows"), [("auto", 8000), ("paper", 1000)])
def test_streaming_from_disk_changes_nothing(autodal, tmp_path, monkeypatch, method, rows):
    monkeypatch.chdir(tmp_path)
    features, classes = blobs([rows] * 3, columns=6, spread=3.5)
    np.savez("data.npz", X=features, y=classes)
    options = {"budget": 30, "batch": 15, "shards": 6, "evaluations": 3, "method": method}
    api.simulate("data.npz", "roomy.h5", quiet=True, **options)
    with pytest.raises(api.InputError, match="MiB per rank") as refusal:
        api.simulate("data.npz", "refused.h5", quiet=True, memory="64M", **options)
    least = int(re.search(r"([\d,]+) MiB", str(refusal.value))[1].replace(",", "")) + 1
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    autodal("simulate", "data.npz", "-o", "tight.h5", "--memory", f"{least}M", *words, ranks=2)
    assert not differences(small_campaign.bits("roomy.h5"), "tight.h5")
    assert len(list(Path().glob("tight*cache/*"))) > len(list(Path().glob("roomy*cache/*")))


KINDS = """
from autodal_mpi import api
common = dict(budget=40, batch=20, shards=3, evaluations=4, quiet=True)
api.simulate("signals.npz", "signals-{tag}.h5", **common)
api.simulate("numbers.npz", "numbers-{tag}.h5", task="number", **common)
api.simulate("text.csv", "text-{tag}.h5", group="site", **common)
"""


def test_signals_numbers_text_and_groups_have_the_same_bits_on_three_ranks(python, tmp_path):
    random, classes = np.random.default_rng(0), np.arange(450) % 3
    waves = np.sin(np.arange(64) * (1 + classes[:, None]) / 6 + 6 * random.random((450, 1)))
    np.savez(tmp_path / "signals.npz", X=waves + 0.3 * random.normal(size=waves.shape), y=classes)
    points = random.random((450, 4))
    np.savez(tmp_path / "numbers.npz", X=points, y=np.sin(5 * points[:, 0]) + points[:, 1])
    words = [first + last for first in ("ka", "lo", "mi") for last in ("ban", "dor", "fel", "gum", "pit", "sat")]
    lines = [
        f"{' '.join(random.choice(words[3 * kind : 3 * kind + 12], 9))},{random.normal():.3f},s{row % 7},kind {kind}"
        for row, kind in enumerate(classes)
    ]
    (tmp_path / "text.csv").write_text("\n".join(["note,size,site,label", *lines]))
    for ranks in (1, 3):
        python("-c", KINDS.format(tag=ranks), ranks=ranks)
    for kind in ("signals", "numbers", "text"):
        assert not differences(small_campaign.bits(tmp_path / f"{kind}-1.h5"), tmp_path / f"{kind}-3.h5")
