"""How the files beside this script were made, by autodal 0.1.0 from synthetic rows.

Once version 1 is released they must never be made again: they stand for the files that users already have.
"""

import contextlib
import os
import shutil
import socket
import tempfile
from pathlib import Path

import numpy as np

from autodal_mpi import api

CLASSES = ["-1", "007", "été"]


def write_table(path, labelled):
    random = np.random.default_rng(0)
    lines = ["name,x,y,time,colour,note,label"]
    for row in range(90):
        x, y = (random.normal(size=2) + 2 * (row % 3)).round(2)
        colour, label = random.choice(["red", "green", "blue"]), CLASSES[row % 3] * (row < labelled)
        lines.append(f"{row:03},{x},{y if row % 11 else ''},{1_700_000_000 + 7 * row},{colour},n° {row},{label}")
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def truth(ids):
    return {id: CLASSES[int(id) % 3] for id in ids}


def make():
    reading = {"id": "name", "keep": "note", "unknown": ""}
    write_table("all.csv", labelled=90)
    api.simulate("all.csv", "simulation.h5", budget=12, batch=6, initial=6, evaluations=4, **reading)

    write_table("table.csv", labelled=6)
    api.import_data("table.csv", "pool.h5", **reading)
    first = api.run("pool.h5", "run.h5", batch=6, seed=3, evaluations=4).waiting
    api.answer("run.h5", truth(first[:3]) | {first[3]: "skip", "000": "007"})
    api.answer("run.h5", {"000": "-1"})
    sample = api.audit("run.h5", 6, per_class=True).waiting
    api.answer("run.h5", truth(sample))


if __name__ == "__main__":
    here = Path(__file__).absolute().parent
    os.environ["LOGNAME"], socket.gethostname = "user", lambda: "host"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
        for name in ("table.csv", "pool.h5", "run.h5", "simulation.h5"):
            shutil.copy(name, here)
