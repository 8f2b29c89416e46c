"""Tables that come from Python: data frames, and a frame or a list of texts with its labels beside it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from autodal_mpi.errors import InputError
from autodal_mpi.ingest import arrow, grid
from autodal_mpi.ingest.reader import name_key
from autodal_mpi.ingest.sources import Source, is_frame, name_of
from autodal_mpi.ingest.table import Roles
from autodal_mpi.storage.text import as_text, quoted


def frame_table(source: Source, index_is_id: bool) -> tuple[pa.Table, Roles]:
    """The source as one table, and the jobs that it gives to columns."""
    beside = dict(source) if isinstance(source, Mapping) else {"X": source}
    data, roles = beside.pop("X"), Roles()
    if not is_frame(data):
        table = pa.table({"text": arrow.from_cells(_cells(data))})
        roles.text.append("text")
    else:
        table = _from_pandas(data) if hasattr(data, "iloc") else pa.table(data)
    for key, values in beside.items():
        if values is None:
            continue
        _check_alongside(str(key), values, data, table)
        name = _free_name(str(key), table)
        table = table.append_column(name, _column(values))
        if key in ("y", "label", "labels"):
            roles.label = name
        else:
            roles.kept.append(name)
    return _with_index(table, data.index, roles, index_is_id) if hasattr(data, "iloc") else table, roles


def _from_pandas(frame: Any) -> pa.Table:
    frame = frame.reset_index(drop=True).rename(columns=str)
    grid.column_names(list(frame.columns), name_of(frame))
    for name, dtype in frame.dtypes.items():
        if hasattr(dtype, "fill_value"):
            frame[name] = frame[name].sparse.to_dense()
        elif dtype == "object":  # Arrow refuses objects of mixed types, and arrays of more than one dimension
            first = next(iter(frame[name].dropna()), None)
            if isinstance(first, np.ndarray) and first.ndim > 1:
                frame[name] = frame[name].map(np.ndarray.tolist, na_action="ignore")
            elif not isinstance(first, list | tuple | np.ndarray):
                frame[name] = frame[name].astype("string")
    return pa.table(frame)


def _with_index(table: pa.Table, index: Any, roles: Roles, index_is_id: bool) -> pa.Table:
    """Named levels of the index become columns. The index is the id, unless it only counts the rows."""
    taken = table.column_names
    for level, name in reversed([*enumerate(index.names)]):
        if name is not None and str(name) not in taken:
            values = index.get_level_values(level).to_frame(index=False)
            table = table.add_column(0, str(name), _from_pandas(values).column(0))
    named = any(name is not None for name in index.names)
    if not index_is_id or (named and not index.is_unique):
        return table
    whole = index.dtype.kind in "iu"
    if whole and not named and np.array_equal(index, np.arange(len(index))):
        return table
    if not index.is_unique:
        raise InputError(
            f"the data frame's index is the id of its rows, but holds {quoted(str(index[index.duplicated()][0]))} "
            "more than once. Pass frame.reset_index(drop=True), or name a column with id=."
        )
    measured = index.dtype.kind in "fMm"  # such an index stays among the features too
    if index.name is not None and not measured and str(index.name) not in taken:
        roles.id = str(index.name)
        return table
    roles.id = _free_name("index", table)
    ids = arrow.from_numbers(np.asarray(index, np.int64)) if whole else arrow.from_cells([*map(str, index)])
    return table.append_column(roles.id, ids)


def _check_alongside(name: str, values: Any, data: Any, table: pa.Table) -> None:
    if len(values) != len(table):
        raise InputError(f"the data: {quoted(name)} has {len(values):,} rows, but 'X' has {len(table):,}")
    if name == "y" and "label" in map(name_key, table.column_names):
        raise InputError("the data frame has a column 'label', and labels are given beside it. Give only one of them.")
    indexed = hasattr(values, "iloc") and hasattr(data, "iloc")
    if indexed and not values.index.equals(data.index) and set(values.index) == set(data.index):
        raise InputError(
            f"the data: {quoted(name)} has the index of the data frame in another order. Pass {name}.loc[X.index] to "
            f"match rows by index, or {name}.to_numpy() to match them by position."
        )


def _column(values: Any) -> pa.Array:
    array = np.asarray(values) if hasattr(values, "dtype") else np.array(values, object)
    if array.size != len(array):
        raise InputError(f"the data: an array of shape {array.shape} stands beside X, and needs one value for each row")
    return arrow.from_numbers(array.ravel()) if array.dtype.kind in "iuf" else arrow.from_cells(as_text(array.ravel()))


def _cells(texts: Any) -> list[str]:
    return as_text(np.array(texts, object).ravel())


def _free_name(name: str, table: pa.Table) -> str:
    while name.casefold() in map(str.casefold, table.column_names):
        name += "*"
    return name
