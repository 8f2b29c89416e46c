"""Reading data that comes as arrays: one for the features, and others with a label, an id or more for each row."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.array_blocks import ArrayBlocks, column_names
from autodal_mpi.ingest.array_files import open_arrays
from autodal_mpi.ingest.array_roles import check_readable, choose_roles, for_new_rows
from autodal_mpi.ingest.arrays import Array
from autodal_mpi.ingest.blocks import BLOCK_CELLS, Block, Placement, Places, Portions, Sighting
from autodal_mpi.ingest.reader import DataReader, Names, Purpose, without_lost_columns
from autodal_mpi.ingest.sources import Source, name_of, reading
from autodal_mpi.storage import limits
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import CATEGORY, DATE, KEPT, NUMBER, Column, Schema
from autodal_mpi.storage.text import listed, quoted

_SEEKABLE = ("hdf5", "npy")  # any rank can read any rows of these
_BLOCK_ROWS = 1 << 19
_LONGEST_CHUNK_BYTES = 128 << 20


class ArrayReader(DataReader):
    def __init__(
        self, sources: list[tuple[Source, str]], options: DataOptions, schema: Schema | None, purpose: Purpose
    ) -> None:
        super().__init__(purpose)
        self._sources, file = sources, name_of(sources[0][0])
        self.is_divisible = sources[0][1] in _SEEKABLE
        self._missing = (*options.missing, *(schema.options.missing if schema else ()))
        with open_arrays(*sources[0]) as arrays, reading(file):
            if schema and purpose.new_rows:
                options = for_new_rows(arrays, file, options, schema, purpose)
            self._roles = roles = choose_roles(arrays, file, options, purpose)
            self._first = arrays
        # Rows are sparse or dense as the pool's were, whichever way they come.
        self._sparse = [name for name in roles.features if arrays[name].sparse]
        if schema:
            self._sparse = (self._sparse or roles.features[:1]) if schema.matrix_columns else []
        self._dense = [name for name in roles.features if name not in self._sparse]
        width, matrix_columns = (sum(arrays[name].width for name in names) for names in (self._dense, self._sparse))
        limits.check_columns(width + sum(arrays[name].width for name in roles.kept), file)
        limits.check_columns(matrix_columns, file, limits.SPARSE_COLUMNS)
        kept = [name for dataset in roles.kept for name in column_names(dataset, arrays[dataset].width)]
        if not schema:
            self.schema = self._new_schema(options, width, matrix_columns, kept, file)
        elif purpose.new_rows:
            self.schema = replace(schema, label=roles.label, notes=[])
        else:
            self.schema = without_lost_columns(schema, Names(kept, file))
        self.inputs = _by_position(self.schema, width, matrix_columns, file)

    def files(self) -> Iterator[Portions]:
        maker = ArrayBlocks(self._roles, self._dense, self._sparse, self._missing, self.schema.options, self.purpose)
        for source, form in self._sources:
            file = name_of(source)
            with open_arrays(source, form) as arrays:
                names = self._used(arrays, file)
                features = arrays[names[self._roles.features[0]]]
                rows, width = features.shape[0], 0
                for name, array in ((name, arrays[own]) for name, own in names.items()):
                    stays_sparse = array.non_zeros is not None and name in self._sparse
                    width += 4 * (array.non_zeros or 0) // rows + 1 if stays_sparse else array.width
                where = os.path.abspath(source) if form in _SEEKABLE else source
                recipe = _ArrayRecipe(where, form, file, names, _block_rows(features, width), maker)
                yield _ArrayPortions(recipe, arrays, rows, self.places)

    def _new_schema(self, options: DataOptions, width: int, matrix_columns: int, kept: list[str], file: str) -> Schema:
        roles, arrays = self._roles, self._first
        names = [f"x{index}" for index in range(width)]
        if len(roles.features) > 1:
            names = [name for dataset in self._dense for name in column_names(dataset, arrays[dataset].width)]
        if len({*names, *kept}) < len(names) + len(kept):
            raise InputError(f"{file}: a dataset has the name of another's column. Choose among them with --keep.")
        columns = [*map(Column, names), *(Column(name, KEPT, "the group" * (name == roles.group)) for name in kept)]
        shape = arrays[self._dense[0]].shape[1:] if len(self._dense) == len(roles.features) == 1 else None
        schema = Schema(columns, options, roles.label, roles.id, roles.features, shape or None)
        schema.matrix_columns, schema.group = matrix_columns, roles.group
        if unused := [name for name in arrays if name not in roles.names]:
            schema.notes.append(f"{listed(unused)}: not used")
        return schema

    def _used(self, arrays: dict[str, Array], file: str) -> dict[str, str]:
        """This file's own name for each array that is needed."""
        names, lead = Names(arrays, file, "dataset"), self._roles.features[0]
        own_names = {name: names.require(name, "the first file has it") for name in self._roles.names}
        used = {name: arrays[own] for name, own in own_names.items()}
        with reading(file):
            check_readable(used, file)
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
        return own_names


@dataclass(frozen=True)
class _ArrayRecipe:
    source: Source
    form: str
    file: str
    names: dict[str, str]  # the first file's name for each array, and this one's
    step: int
    maker: ArrayBlocks

    def read(self, index: int) -> tuple[Block, Sighting]:
        with open_arrays(self.source, self.form) as arrays:
            return self.read_from(arrays, index)

    def read_from(self, arrays: dict[str, Array], index: int) -> tuple[Block, Sighting]:
        start, places = index * self.step, Places()
        stop = min(start + self.step, arrays[next(iter(self.names.values()))].shape[0])
        places.count(f"{self.file}, index", np.arange(start, stop))
        with reading(self.file):
            block = self.maker.make({name: arrays[own].read(start, stop) for name, own in self.names.items()}, places)
        return block, Sighting(places, block.labels)


class _ArrayPortions(Portions):
    def __init__(self, recipe: _ArrayRecipe, arrays: dict[str, Array], rows: int, places: Places) -> None:
        self._recipe, self._arrays, self._places = recipe, arrays, places
        self._blocks = -(-rows // recipe.step)
        self.count = self._blocks if recipe.form in _SEEKABLE else 1

    def is_free(self, index: int) -> bool:
        return True

    def recipe(self) -> _ArrayRecipe:
        return self._recipe

    def accept(self, sighting: Sighting) -> Placement:
        first_row, self.next = self._places.rows, self.next + 1
        self._places.extend(sighting.places)
        return Placement(first_row, self._places.since(first_row), 1 / self._blocks, {})

    def read_here(self) -> Iterator[tuple[Block, Placement]]:
        for index in range(self.next, self._blocks):
            block, sighting = self._recipe.read_from(self._arrays, index)
            yield block, self.accept(sighting)


def _block_rows(features: Array, width: int) -> int:
    rows = min(_BLOCK_ROWS, max(1, BLOCK_CELLS * max(1, 4 // features.dtype.itemsize) // width))
    if features.chunk_rows * width * features.dtype.itemsize > _LONGEST_CHUNK_BYTES:
        return max(rows, _LONGEST_CHUNK_BYTES // (width * features.dtype.itemsize))
    return max(1, rows // features.chunk_rows) * features.chunk_rows


def _by_position(schema: Schema, width: int, matrix_columns: int, file: str) -> list[Column]:
    """An array has no column names, so it must have exactly the columns that were learnt from."""
    columns = [column for column in schema.columns if column.kind != KEPT]
    numbers = [column for column in columns if column.kind == NUMBER]
    if schema.wide or schema.texts or any(column.kind in (CATEGORY, DATE) or column.cycles for column in columns):
        raise InputError(f"{file} is an array, but the run learnt from text or dates. Give the new rows as a table.")
    for candidates in (columns, numbers, schema.columns) if matrix_columns == schema.matrix_columns else ():
        if len(candidates) == width:
            return candidates
    learnt = len(numbers) + schema.matrix_columns
    raise InputError(f"{file} has {width + matrix_columns:,} columns, but the run learnt from {learnt:,}")
