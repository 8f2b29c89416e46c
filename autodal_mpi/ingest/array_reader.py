"""Reading data that comes as arrays: one for the features, and others with a label, an id or more for each row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.array_files import Array, open_arrays
from autodal_mpi.ingest.reader import BLOCK_CELLS, Block, DataReader, Names, check_roles
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import KEPT, NUMBER, Column, Schema
from autodal_mpi.storage.text import Text, as_text, listed, quoted

_KEPT_WIDTH = 16  # a wider dataset is a signal or an image, and is carried only on request
_BLOCK_ROWS = 1 << 19
_LONGEST_CHUNK_BYTES = 128 << 20


@dataclass(frozen=True)
class _Roles:
    features: list[str]
    label: str | None
    id: str | None
    kept: list[str]
    shown: str | None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.features, self.label, self.id, *self.kept, self.shown])))


class ArrayReader(DataReader):
    def __init__(self, sources: list[tuple[Source, str]], options: DataOptions, schema: Schema | None) -> None:
        super().__init__()
        self._sources, file = sources, name_of(sources[0][0])
        with open_arrays(*sources[0]) as arrays:
            self._roles = roles = _choose(arrays, file, _for_new_rows(arrays, options, schema) if schema else options)
            self._first = arrays
        width = sum(arrays[name].width for name in roles.features)
        limits.check_columns(width + sum(arrays[name].width for name in roles.kept), file)
        if schema:
            self.schema, self.inputs = replace(schema, notes=[]), _by_position(schema, width, file)
            return
        names = [f"x{index}" for index in range(width)]
        if len(roles.features) > 1:
            names = [name for dataset in roles.features for name in _column_names(dataset, arrays[dataset])]
        self.inputs = [Column(name) for name in names]
        kept = [Column(name, KEPT) for dataset in roles.kept for name in _column_names(dataset, arrays[dataset])]
        shape = arrays[roles.features[0]].shape[1:] if len(roles.features) == 1 else None
        self.schema = Schema(self.inputs + kept, options, roles.label, roles.id, roles.features, shape or None)
        if len({column.name for column in self.schema.columns}) < len(self.schema.columns):
            raise InputError(f"{file}: a dataset has the name of another's column. Choose among them with --keep.")
        if unused := [name for name in arrays if name not in roles.names]:
            self.schema.notes.append(f"{listed(unused)}: not used")

    def blocks(self) -> Iterator[Block]:
        for source, form in self._sources:
            file = name_of(source)
            with open_arrays(source, form) as arrays:
                used = self._used(arrays, file)
                features = used[self._roles.features[0]]
                rows, step = features.shape[0], _block_rows(features, sum(array.width for array in used.values()))
                for start in range(0, rows, step):
                    stop = min(start + step, rows)
                    self.count(f"{file}, index", np.arange(start, stop))
                    with reading(file):
                        block = self._block({name: array.read(start, stop) for name, array in used.items()})
                    block.share = (stop - start) / rows / len(self._sources)
                    yield block

    def _used(self, arrays: dict[str, Array], file: str) -> dict[str, Array]:
        names, lead = Names(arrays, file, "dataset"), self._roles.features[0]
        used = {name: arrays[names.require(name, "the first file has it")] for name in self._roles.names}
        if not used[lead].shape[0] * used[lead].width:
            raise InputError(f"{file}: {quoted(lead)} is empty")
        for name, array in used.items():
            if array.shape[0] != used[lead].shape[0]:
                raise InputError(
                    f"{file}: {quoted(name)} has {array.shape[0]:,} rows, but {quoted(lead)} has "
                    f"{used[lead].shape[0]:,}. Each row of {quoted(lead)} must be one example."
                )
            first = self._first[name]
            if array.shape[1:] != first.shape[1:] or (array.numeric != first.numeric and name != self._roles.label):
                raise InputError(
                    f"{file}: {quoted(name)} holds {array.dtype} rows of shape {array.shape[1:]}, but in the first "
                    f"file {first.dtype} rows of shape {first.shape[1:]}"
                )
        return used

    def _block(self, slices: dict[str, np.ndarray]) -> Block:
        roles = self._roles
        flat = {name: values.reshape(len(values), -1) for name, values in slices.items()}
        parts = [flat[name] for name in roles.features]
        block = Block(parts[0] if len(parts) == 1 else np.hstack(parts, dtype=float))
        if block.values.dtype.kind == "b":
            block.values = block.values.view(np.uint8)
        if roles.label:
            cells = flat[roles.label][:, 0]
            spellings, indices = np.unique(as_text(cells) if cells.dtype == object else cells, return_inverse=True)
            block.labels = as_text(spellings), indices
        if roles.id:
            block.ids = Text.of(cell.strip() for cell in as_text(flat[roles.id][:, 0]))
        for dataset in roles.kept:
            for name, cells in zip(_column_names(dataset, self._first[dataset]), flat[dataset].T, strict=True):
                block.carried[name] = cells if cells.dtype.kind in "biuf" else Text.of(as_text(cells))
        if roles.shown:
            block.shown = slices[roles.shown]
        return block


def _choose(arrays: dict[str, Array], file: str, options: DataOptions) -> _Roles:
    arrays = dict(sorted(arrays.items()))
    names = Names(arrays, file, "dataset")

    def named(name: str | None, option: str) -> str | None:
        return names.require(name.lstrip("/"), f"named by {option}") if name else None

    label = names.label(replace(options, label=options.label and options.label.lstrip("/")), "y", "label", "labels")
    id, shown = named(options.id, "--id"), named(options.show, "--show")
    kept = names.select([name.lstrip("/") for name in options.keep], "--keep")
    features = names.select([name.lstrip("/") for name in options.features], "--features")
    if not features:
        spare = [name for name, array in arrays.items() if array.numeric and name not in (label, id, shown, *kept)]
        features = [x] if (x := names.get("X")) else [name for name in spare if arrays[name].width > 1]
        if len(features) != 1:
            found = listed((f"{name} {array.shape}" for name, array in arrays.items()), 20) or "no arrays"
            raise InputError(f"{file} has no dataset 'X'. Name the features with --features. It holds {found}.")
    check_roles(label, id, features, kept, [shown] if shown else [])
    for name in filter(None, [*features, shown]):
        if not arrays[name].numeric:
            raise InputError(
                f"{file}: {quoted(name)} must hold numbers, not {arrays[name].dtype}. Use a table for mixed columns."
            )
    for name in filter(None, [label, id]):
        if arrays[name].width != 1:
            raise InputError(f"{file}: {quoted(name)} has shape {arrays[name].shape}, and needs one value for each row")
    if not options.keep:
        rows = arrays[features[0]].shape[0]
        kept = [name for name, array in arrays.items() if array.shape[0] == rows and _is_column(array)]
    return _Roles(features, label, id, [name for name in kept if name not in (label, id, shown, *features)], shown)


def _is_column(array: Array) -> bool:
    plain = array.dtype.kind in "biufSUM" or "vlen" in (array.dtype.metadata or ())
    return plain and 0 < array.width <= _KEPT_WIDTH


def _column_names(dataset: str, array: Array) -> list[str]:
    return [dataset] if array.width == 1 else [f"{dataset}{index}" for index in range(array.width)]


def _block_rows(features: Array, width: int) -> int:
    rows = min(_BLOCK_ROWS, max(1, BLOCK_CELLS * max(1, 4 // features.dtype.itemsize) // width))
    if features.chunk_rows * width * features.dtype.itemsize > _LONGEST_CHUNK_BYTES:
        return max(rows, _LONGEST_CHUNK_BYTES // (width * features.dtype.itemsize))
    return max(1, rows // features.chunk_rows) * features.chunk_rows


def _for_new_rows(arrays: dict[str, Array], options: DataOptions, schema: Schema) -> DataOptions:
    """New rows need not have a label, nor the id that the pool had."""
    features = options.features or (schema.datasets if set(schema.datasets) <= set(arrays) else ())
    label = next((name for name in (schema.label, "y") if name in arrays and arrays[name].width == 1), "")
    id = options.id or (schema.id if schema.id in arrays else None)
    return replace(options, features=tuple(features), label=label, id=id, show=None)


def _by_position(schema: Schema, width: int, file: str) -> list[Column]:
    """An array has no column names, so it must have exactly the columns that were learnt from."""
    if any(column.kind != NUMBER for column in schema.learnt):
        raise InputError(f"{file} is an array, but the run learnt from text or dates. Give the new rows as a table.")
    for columns in ([column for column in schema.columns if column.kind != KEPT], schema.learnt):
        if len(columns) == width:
            return columns
    raise InputError(f"{file} has {width:,} columns, but the run learnt from {len(schema.learnt):,}")
