"""How messy.csv and messy-0.2.0.h5 were made, by autodal 0.2.0. They stand for users' files: never make them again."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from autodal_mpi import api

random, rows = np.random.default_rng(0), np.arange(150)
x, known = random.normal(size=150).round(2), rows % 10 == 0
table = pd.DataFrame(
    {
        "x": x,
        "store_id": random.choice([11, 12, 13], 150),
        "Reynolds number": random.choice(10**5, 150, replace=False),
        "born": [f"22/{row % 12 + 1}/{30 + row % 60}" for row in rows],
        "shop": [f"s{row % 70}" for row in rows],
        "price": [f"USD {row % 4}" for row in rows],
        "message": [" ".join(random.choice(["my", "card", "is", "not", "here"], 5)) for _ in rows],
        "pair": [f"[0.{row % 3}, 1.5]" for row in rows],
        "annotator": np.where(known, "p", None),
        "label": np.where(known, np.where(x > 0, "high", "low"), None),
    }
)
here = Path(__file__).resolve().parent
socket.gethostname = lambda: "example"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    Path("messy.csv").write_text(table.to_csv(index=False) + f"{x.sum():.2f},,,,,,Total,,,low\n")
    api.run("messy.csv", "messy-0.2.0.h5", batch=5, evaluations=1)
    for name in ("messy.csv", "messy-0.2.0.h5"):
        shutil.copyfile(name, here / name)
