"""Choosing the reader for the user's files or objects. A format's library is imported only when it is needed."""

import os
from collections.abc import Mapping, Sequence

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.reader import DataReader, Purpose
from autodal_mpi.ingest.sources import Source, format_of
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.schema import Schema

_ARRAY_FORMATS = ("hdf5", "matlab", "npy", "npz", "mapping", "sparse pool")


def open_reader(sources: Sequence[Source], options: DataOptions, schema: Schema | None, purpose: Purpose) -> DataReader:
    formats = [format_of(source) for source in sources]
    if schema and schema.datasets:  # whatever stands for X, the pool took it as an array
        formats = [
            "mapping" if isinstance(item, Mapping) else form for item, form in zip(sources, formats, strict=True)
        ]
    formats = [
        "sparse pool" if form == "pool" and Pool(source).schema.matrix_columns else form
        for source, form in zip(sources, formats, strict=True)
    ]
    paths = [os.path.realpath(path) for path in paths_in(sources)]
    if len(set(paths)) < len(paths):
        raise InputError("name each data file exactly once")
    if all(form in _ARRAY_FORMATS for form in formats):
        from autodal_mpi.ingest.array_reader import ArrayReader

        return ArrayReader(list(zip(sources, formats, strict=True)), options, schema, purpose)
    if any(form in _ARRAY_FORMATS for form in formats):
        raise InputError("files of arrays (HDF5, MATLAB, NumPy) and tables cannot make one pool together")
    from autodal_mpi.ingest.table_reader import TableReader

    return TableReader(list(zip(sources, formats, strict=True)), options, schema, purpose)


def paths_in(sources: Sequence[Source]) -> list[str | os.PathLike]:
    return [source for source in sources if isinstance(source, str | os.PathLike)]


def reader_module(sources: Sequence[Source]) -> str:
    """What a rank must import to help with reading these sources."""
    return f"{__package__}.{'array' if format_of(sources[0]) in _ARRAY_FORMATS else 'table'}_reader"
