"""`export` and `predict` write the same bytes on any number of ranks."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from autodal_mpi import api

ROWS = 30_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("shared"), np.random.default_rng(0)
    x, y = random.normal(size=(2, ROWS))
    names = [f'"row", {n} é' for n in range(ROWS)]
    table = pa.table({"name": names, "x": x, "y": y, "note": names[::-1], "label": np.where(x > y, "=a", "b")})
    pyarrow.parquet.write_table(table, folder / "data.parquet")
    options = {"id": "name", "keep": ["note"], "initial": 40, "budget": 0, "evaluations": 2, "quiet": True}
    api.simulate(folder / "data.parquet", folder / "run.h5", **options)
    return folder


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("words", [("export", "run.h5"), ("predict", "run.h5", "data.parquet")], ids=lambda w: w[0])
def test_three_ranks_write_the_bytes_of_one_process(shared_autodal, folder, words, suffix):
    alone, shared = (folder / f"{words[0]}-{how}.{suffix}" for how in ("alone", "shared"))
    getattr(api, words[0])(*(folder / word for word in words[1:]), output=alone, quiet=True)
    assert f"wrote {ROWS:,} rows" in shared_autodal(*words, "-o", shared, ranks=3, cwd=folder).stdout
    assert shared.read_bytes() == alone.read_bytes()
