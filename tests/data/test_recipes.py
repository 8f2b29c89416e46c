import hashlib
import json
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import wfdb

from data import noisy, pools
from data.__main__ import main
from data.arrays import read_arrays, write_arrays
from data.openml import SMALL_SETS
from data.tables import table_arrays

ARFF = """@relation example
@attribute age numeric
@attribute Class {ill, well}
@attribute 'on drug' {f, t}
@data
41,ill,t
?,well,f
"""


@pytest.fixture
def server(tmp_path):
    """A folder, and the loopback address that serves it."""
    folder = tmp_path / "served"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def make(recipe, folder, *options):
    main([recipe, str(folder), *map(str, options)])


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        make(*arguments)
    return capsys.readouterr().err


def serve_openml(folder, url):
    (folder / "api/v1/json/data").mkdir(parents=True)
    for name, number in SMALL_SETS.items():
        (folder / f"{name}.arff").write_text(ARFF)
        checksum = hashlib.md5(ARFF.encode()).hexdigest()
        description = {"url": f"{url}/{name}.arff", "md5_checksum": checksum, "default_target_attribute": "Class"}
        (folder / f"api/v1/json/data/{number}").write_text(json.dumps({"data_set_description": description}))


def write_record(folder, name):
    """A beat a second on MLII, the second lead: a spike that falls back to the baseline."""
    peaks = 360 * np.arange(1, 25)
    spikes = np.exp(-0.5 * ((np.arange(360 * 25)[:, None] - peaks) / 8) ** 2).sum(axis=1)
    signals = np.column_stack([-spikes, spikes])
    wfdb.wrsamp(name, 360, ["mV"] * 2, ["V5", "MLII"], signals, fmt=["212"] * 2, write_dir=str(folder))
    wfdb.wrann(name, "atr", np.array([5, *peaks]), ["+", *"NAEF/L" * 4], write_dir=str(folder))
    with (folder / "SHA256SUMS.txt").open("a") as listing:
        for path in folder.glob(f"{name}.*"):
            print(hashlib.sha256(path.read_bytes()).hexdigest(), path.name, file=listing)
        print("0" * 64, f"x_mitdb/x_{name}.hea", file=listing)


def test_small_sets_are_fetched_with_the_label_last(server, tmp_path):
    serve_openml(*server)
    make("small", tmp_path / "out", "--openml", server[1])
    for name in SMALL_SETS:
        assert (tmp_path / f"out/{name}.csv").read_text() == "age,on drug,label\n41.0,t,ill\n?,f,well\n"


def test_a_small_set_with_another_checksum_is_refused(server, tmp_path, capsys):
    serve_openml(*server)
    (server[0] / "diabetes.arff").write_text(ARFF.replace("41", "42"))
    assert "diabetes.arff: its md5 checksum" in refusal(capsys, "small", tmp_path / "out", "--openml", server[1])
    assert not (tmp_path / "out/diabetes.csv").exists()


def test_small_sets_are_read_from_a_folder(tmp_path, capsys):
    assert "neither banana.arff nor banana.csv" in refusal(capsys, "small", tmp_path / "out", "--source", tmp_path)
    for name in SMALL_SETS:
        (tmp_path / f"{name}.csv").write_text("x,class\n?,-1\n2,None\n")
    (tmp_path / "image.arff").write_text(ARFF)
    make("small", tmp_path / "out", "--source", tmp_path)
    assert (tmp_path / "out/banana.csv").read_text() == "x,label\n?,-1\n2,None\n"
    assert (tmp_path / "out/image.csv").read_text() == "age,Class,label\n41.0,ill,t\n?,well,f\n"


def test_records_are_fetched_and_cut_into_beats(server, tmp_path):
    for name in ("100", "207"):
        write_record(server[0], name)
    make("heartbeats", tmp_path / "out", "--physionet", server[1])
    with h5py.File(tmp_path / "out/heartbeats.h5") as file:
        assert "".join(file["y"].asstr()) == ("NSVFQN" * 4)[:-1] * 2
        assert file["record"][:].tolist() == [100] * 23 + [207] * 23
        beats = file["X"][:]
    assert (beats[:, [0, 125]] == 255).all()  # its own peak, and the next one a second later
    assert beats[:, 20:105].max() <= 1
    assert not beats[:, 150:].any()


@pytest.mark.parametrize("option", ["--physionet", "--source"])
def test_a_damaged_record_is_refused(server, tmp_path, capsys, option):
    folder, url = server
    write_record(folder, "100")
    (folder / "100.dat").write_bytes((folder / "100.dat").read_bytes()[::-1])
    origin = url if option == "--physionet" else folder
    assert "100.dat: its sha256 checksum" in refusal(capsys, "heartbeats", tmp_path / "out", option, origin)
    assert not (tmp_path / "out/heartbeats.h5").exists()


def test_kaggle_codes_become_letters(tmp_path):
    rows = np.column_stack([np.random.default_rng(0).random((5, 187)), [4, 3, 2, 1, 0]])
    np.savetxt(tmp_path / "mitbih_train.csv", rows[:3], delimiter=",")
    np.savetxt(tmp_path / "mitbih_test.csv", rows[3:], delimiter=",")
    make("heartbeats", tmp_path / "out", "--source", tmp_path)
    features, labels = read_arrays(tmp_path / "out/heartbeats.h5")
    assert "".join(labels) == "QFVSN"
    np.testing.assert_allclose(features, rows[:, :-1], rtol=1e-6)


@pytest.mark.skipif("AUTODAL_TEST_DATA" not in os.environ, reason="names a folder with heartbeats.h5 and mitdb/")
def test_real_records_give_the_matching_rows(tmp_path):
    folder = Path(os.environ["AUTODAL_TEST_DATA"])
    make("heartbeats", tmp_path, "--source", folder / "mitdb")
    with h5py.File(tmp_path / "heartbeats.h5") as built, h5py.File(folder / "heartbeats.h5") as reference:
        rows = np.isin(reference["record"], built["record"])
        assert rows.any()
        for name in ("X", "y", "record"):
            np.testing.assert_array_equal(built[name], reference[name][:][rows])


def test_noisy_variants_have_the_papers_variances(tmp_path, monkeypatch):
    monkeypatch.setattr(noisy, "BLOCK", 16)
    beats = np.random.default_rng(0).integers(256, size=(50, 187), dtype=np.uint8)
    write_arrays(tmp_path / "heartbeats.h5", beats, np.array(list("NV" * 25)), record=np.arange(50))
    make("noisy", tmp_path)
    with h5py.File(tmp_path / "noisy-heartbeats.h5") as file:
        noise = file["X"][:].reshape(50, 5, 4, 187) - beats[:, None, None] / 255
        assert "".join(file["y"].asstr()) == ("N" * 20 + "V" * 20) * 25
        assert (file["record"][:] == np.arange(1000) // 20).all()
    np.testing.assert_allclose(noise.var(axis=(0, 2, 3)), [0.1, 0.2, 0.3, 0.4, 0.5], rtol=0.03)
    assert abs(noise.mean()) < 0.005
    assert abs(np.corrcoef(noise[:16].ravel(), noise[16:32].ravel())[0, 1]) < 0.02  # each block draws its own


def test_tables_become_numbers(tmp_path):
    table = {"age": [1, "?", 5], "empty": "?", "drug": list("ftf"), "site": list("abc"), "label": [-1, 1, 1]}
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    features, labels = table_arrays(tmp_path / "table.csv")
    assert features.tolist() == [[1, 0, 1, 0, 0], [3, 1, 0, 1, 0], [5, 0, 0, 0, 1]]
    assert labels.tolist() == ["-1", "1", "1"]


def test_a_pool_is_a_shuffled_sample_that_keeps_rows_with_their_labels(tmp_path):
    numbers = np.arange(5000)
    pools.build({"counted": lambda: (numbers[:, None], numbers)}, tmp_path)
    features, labels = read_arrays(tmp_path / "counted.h5")
    assert len(set(labels)) == len(labels) == 3000
    assert features[:, 0].tolist() == labels.astype(int).tolist() != sorted(labels.astype(int))
