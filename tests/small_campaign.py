"""A campaign of a few seconds whose oracle can be watched and held, for tests that interrupt it."""

from pathlib import Path

import h5py
import numpy as np

BUDGET, BATCH, ORACLE_JOBS = 24, 4, 2
LEARNING = ("--budget", BUDGET, "--batch", BATCH, "--shards", 3, "--evaluations", 6, "--seed", 5)
ORACLE = ("--oracle", "./oracle.sh", "--oracle-jobs", ORACLE_JOBS)
RUN = ("run", "data.csv", "-o", "run.h5", *LEARNING, *ORACLE)

_ORACLE_SCRIPT = """#!/bin/sh
id=$(tail -n 1 | cut -d , -f 1)
cd "$AUTODAL_DIRECTORY"
echo $id >>asked
while [ -e hold ] && [ $(wc -l <asked) -gt $(cat hold) ]; do
    touch held-$$
    sleep 0.05
done
printf 'id,label\\n%s,%s\\n' $id $(echo abc | cut -c $((id % 3 + 1)))
"""


def true_label(row):
    return "abc"[row % 3]


def lay_out(folder: Path):
    """data.csv has no labels, and labelled.csv has all."""
    folder.mkdir(exist_ok=True)
    features = np.random.default_rng(0).normal(size=(300, 3)) + 2.5 * np.eye(3)[np.arange(300) % 3]
    lines = [",".join(f"{value:.4f}" for value in row) for row in features]
    (folder / "data.csv").write_text("x,y,z,label\n" + "".join(f"{line},\n" for line in lines))
    (folder / "labelled.csv").write_text(
        "x,y,z,label\n" + "".join(f"{line},{true_label(row)}\n" for row, line in enumerate(lines))
    )
    (folder / "oracle.sh").write_text(_ORACLE_SCRIPT)
    (folder / "oracle.sh").chmod(0o755)
    (folder / "asked").touch()
    return folder


def hold_after(folder, calls):
    (folder / "hold").write_text(str(calls))


def held(folder):
    """Process ids of the oracle calls that have been held."""
    return [int(path.name.removeprefix("held-")) for path in folder.glob("held-*")]


def release(folder):
    (folder / "hold").unlink()


def asked(folder):
    return {int(word) for word in (folder / "asked").read_text().split()}


def labels(path):
    with h5py.File(path) as run:
        return dict(zip(run["labels/row"][:].tolist(), run["classes"].asstr()[:][run["labels/class"][:]], strict=True))


def bits(path):
    """All that must not depend on ranks, threads or interruptions."""
    names = ["labels/row", "labels/round", "rounds/labels", "search/round", "search/loss"]
    with h5py.File(path) as run:
        if "predictions/value" in run:
            names += ["labels/value", "predictions/value"]
        else:
            names += ["classes", "labels/class", "predictions/class", "predictions/probability"]
        return {name: run[name][:].tobytes() for name in names}


def leftovers(folder):
    return [path for pattern in (".*.tmp", ".*.lease") for path in folder.rglob(pattern)]
