import itertools
import json

import pytest

from autodal_mpi.ingest import array_reader, delimited, first_pass, importing, second_pass, table_files
from autodal_mpi.ingest.new_rows import encode_rows
from autodal_mpi.progress import Progress
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Schema


@pytest.fixture
def load(tmp_path):
    """`load(source, ..., label="Class")` imports paths or objects, and gives the pool."""
    numbers = itertools.count()

    def load(*sources, **options):
        path = tmp_path / f"pool{next(numbers)}.h5"
        return importing.import_pool(sources, path, DataOptions(**options), Progress(quiet=True))

    return load


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def shrink_blocks(monkeypatch):
    """Call it to send small inputs down the paths that large ones take."""

    def shrink():
        monkeypatch.setattr(delimited, "FIRST_CHUNK_BYTES", 300)
        monkeypatch.setattr(delimited, "CHUNK_BYTES", 700)
        monkeypatch.setattr(delimited, "VERBATIM_BYTES", 0)
        monkeypatch.setattr(array_reader, "BLOCK_CELLS", 200)
        monkeypatch.setattr(table_files, "BLOCK_CELLS", 200)
        monkeypatch.setattr(second_pass, "MERGE_CELLS", 800)
        monkeypatch.setattr(first_pass, "EXACT_CELLS", 0)

    return shrink


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, shrink_blocks):
    if request.param == "many blocks":
        shrink_blocks()


@pytest.fixture
def new_inputs():
    """`new_inputs(source, pool)` encodes new rows by the pool's schema, as a run file gives that back."""

    def new_inputs(source, pool, **options):
        schema = Schema.from_json(json.loads(json.dumps(pool.schema.to_json())))
        return Inputs.joined([block.inputs for block in encode_rows([source], schema, DataOptions(**options))])

    return new_inputs
