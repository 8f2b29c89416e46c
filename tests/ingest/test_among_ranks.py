"""However ranks, threads and slices divide the work, the pool and the messages are those of one thread."""

import csv
import io
import json

import h5py
import numpy as np
import pandas as pd
import pytest

from autodal_mpi.ingest import dealing, delimited, words

RNG = np.random.default_rng(7)
ROWS = np.arange(600)
WORDS = ["the", "card", "was", 'not "working",', "refund\nplease", "late"]
TABLE = pd.DataFrame(
    {
        "name": [f"{row:04}" for row in ROWS],
        "x": RNG.normal(size=600).round(3),
        "late": np.where(ROWS > 300, ROWS % 7 / 2, None),
        "turns": [f"{row % 9}%" if row > 400 else row % 9 for row in ROWS],
        "born": [f"22/6/{(40 + row // 9) % 100:02}" for row in ROWS],
        "shop": [f"s{row * 7 % (1 + row // 3)}" for row in ROWS],
        "code": [RNG.bytes(4).hex() for _ in ROWS],
        "message": [" ".join(RNG.choice(WORDS, 6)) for _ in ROWS],
        "pair": [f"[{row % 5}.5, 1.5]" for row in ROWS],
        "label": np.where(ROWS % 4, None, np.where(ROWS > 500, "rare", "usual")),
    }
)
SCRIPT = """
import hashlib, json, os
from pathlib import Path
from autodal_mpi.errors import InputError
from autodal_mpi.ingest import array_reader, dealing, delimited, fingerprints, importing, new_rows, second_pass, words
from autodal_mpi.parallel.team import lead
from autodal_mpi.progress import Progress
from autodal_mpi.storage.options import DataOptions

delimited.FIRST_CHUNK_BYTES, delimited.CHUNK_BYTES, delimited.VERBATIM_BYTES = 1500, 2500, 0
array_reader.BLOCK_CELLS, second_pass.MERGE_CELLS, fingerprints.SEGMENT_BYTES = 300, 2000, 100
dealing.SHARED_BYTES, words._MOST_COUNTED = 0, 300

def described(rows):
    return os.getpid(), repr((rows.ids, rows.inputs.dense.tolist(), rows.kept, rows.notes))

def job(team):
    found = {}
    for name in ("a.csv", "a.csv.gz", "a.h5", "stray.csv", "word.csv", "endless.csv", "twice.csv"):
        options = DataOptions(id="name") if "csv" in name else DataOptions()
        before = team.bytes_exchanged
        try:
            pool = importing.import_pool([name], "pool.h5", options, Progress(quiet=True), team=team)
        except InputError as error:
            found[name] = str(error)
            continue
        assert team.size == 1 or team.bytes_exchanged > before + 10_000
        holders, blocks = zip(*new_rows.map_new_rows(team, [name], pool.schema, DataOptions(), described, 20, 3))
        found[name] = hashlib.sha256(Path("pool.h5").read_bytes() + repr(blocks).encode()).hexdigest()
        assert len(set(holders)) == team.size or name in ("stray.csv", "a.csv.gz")
    print(json.dumps([found, sorted(name for name in os.listdir() if name.endswith("tmp"))]))

lead(job)
"""


def test_any_number_of_ranks_gives_the_same_bytes_and_messages(python, tmp_path, save):
    for name in ("a.csv", "a.csv.gz"):
        TABLE.to_csv(tmp_path / name, index=False)
    plain = TABLE.drop(columns=["message", "pair"]).to_csv(index=False)
    save(plain.replace(",s7,", ',5" disk,', 1), "stray.csv")
    save(plain.replace("\n0250,", "\n\n\n0250,x").replace("\n0260,", "\n0260,x"), "word.csv")
    save(plain.replace(f"\n0250,{TABLE.x[250]}", "\n\n0250,inf"), "endless.csv")
    save(plain.replace("\n0450,", "\n0020,"), "twice.csv")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X"], file["y"], file["site"] = RNG.normal(size=(600, 5)), ROWS // 250, ROWS % 3
    alone, among = (json.loads(python("-c", SCRIPT, **ranks).stdout) for ranks in ({}, {"ranks": 3}))
    assert among == alone
    found, left_behind = among
    assert [len(found[name]) for name in ("a.csv", "a.csv.gz", "a.h5", "stray.csv")] == [64] * 4
    assert found["word.csv"].startswith("word.csv, row 254, column 'x': 'x")
    assert found["endless.csv"].startswith("endless.csv, row 253, column 'x': inf is infinite")
    assert "row 452, column 'name': the id '0020' is repeated from twice.csv, row 22" in found["twice.csv"]
    assert left_behind == []


def test_slices_read_out_of_turn_give_what_one_block_gives(load, save, shrink_blocks, monkeypatch):
    monkeypatch.setattr(words, "_MOST_COUNTED", 300)
    path = save(TABLE.to_csv(index=False))
    whole = load(path, id="name")
    shrink_blocks()
    monkeypatch.setattr(dealing, "threads_while_alone", lambda: 4)
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2000)
    pool = load(path, id="name")
    assert (pool.fingerprint, pool.label_fingerprint) == (whole.fingerprint, whole.label_fingerprint)
    assert (pool.summary(), pool.kept(ROWS)) == (whole.summary(), whole.kept(ROWS))


@pytest.mark.parametrize("seed", range(8))
def test_no_cut_ever_splits_a_quoted_cell(load, save, shrink_blocks, monkeypatch, seed):
    """Cells that begin and end with separators make the guess at a cut fail, and then the file is read in order."""
    random, stream = np.random.default_rng(seed), io.StringIO()
    edge = ["", "\n", ",", '"'][seed % 4]
    notes = [edge + "".join(random.choice([*'ab,"\n1'], random.integers(40))) + edge for _ in range(200)]
    csv.writer(stream, lineterminator="\n").writerows([["x", "note"], *([n % 9, note] for n, note in enumerate(notes))])
    shrink_blocks()
    monkeypatch.setattr(delimited, "_LOOK_BYTES", 30 if seed > 3 else 1000)
    assert load(save(stream.getvalue()), keep=("note",)).kept(range(200)) == {"note": notes}
