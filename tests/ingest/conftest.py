import itertools

import pytest

from autodal_mpi.ingest import array_reader, delimited, importing, table_files
from autodal_mpi.progress import Progress
from autodal_mpi.storage.options import DataOptions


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
        monkeypatch.setattr(array_reader, "BLOCK_CELLS", 200)
        monkeypatch.setattr(table_files, "BLOCK_CELLS", 200)
        monkeypatch.setattr(importing, "MERGE_CELLS", 800)
        monkeypatch.setattr(importing, "EXACT_CELLS", 0)

    return shrink


@pytest.fixture(params=["one block", "many blocks"])
def any_blocks(request, shrink_blocks):
    if request.param == "many blocks":
        shrink_blocks()
