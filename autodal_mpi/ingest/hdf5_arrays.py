"""The datasets of an HDF5 file as arrays. HDF5 reads what it cannot find as zeros, so all that it needs is checked."""

import importlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.arrays import Array
from autodal_mpi.storage import limits
from autodal_mpi.storage.pool_file import open_hdf5
from autodal_mpi.storage.text import quoted


def arrays_in(file: h5py.File) -> dict[str, Array]:
    if "PYTABLES_FORMAT_VERSION" in file.attrs and any("pandas_type" in item.attrs for item in file.values()):
        raise InputError(f"{file.filename} was written by pandas, which pickles parts of it. Use to_parquet or to_csv.")
    arrays = {}
    for name, link in _links(file).items():
        dataset = file.get(name)
        if dataset is None:
            target = f"{getattr(link, 'filename', '')}{link.path}"
            fault = f"is a link to {target}, which cannot be found. Put that back, or delete the link."
            arrays[name] = Array((0,), np.dtype(object), lambda start, stop: np.empty(0), fault=lambda f=fault: f)  # type: ignore[misc]
        elif isinstance(dataset, h5py.Dataset) and dataset.shape and not name.startswith("#"):
            arrays[name] = _matlab_dataset(dataset) if "MATLAB_class" in dataset.attrs else _dataset(dataset)
    return arrays


def linked_files(path: str | Path) -> list[Path]:
    """The other files that an HDF5 file takes data from, as far as they exist. Any other file has none."""
    found: set[Path | None] = set()
    with suppress(OSError), open_hdf5(path) as file:
        for name in _links(file):
            if isinstance(dataset := file.get(name), h5py.Dataset):
                found.add(Path(dataset.file.filename))
                found.update(_source_file(dataset, source.file_name) for source in _sources(dataset))
    return sorted(other.absolute() for other in found if other and not other.samefile(path))


def _links(file: h5py.File) -> dict[str, Any]:
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    return links


def _dataset(dataset: h5py.Dataset, transposed: bool = False) -> Array:
    def read(start: int, stop: int) -> np.ndarray:
        _unknown_filter(dataset)  # each rank must load the filters for itself
        if not (dataset.is_virtual or dataset.external):
            limits.check_unpacked(
                dataset.nbytes, dataset.id.get_storage_size(), f"{dataset.file.filename}{dataset.name}"
            )
        return dataset[..., start:stop].T if transposed else dataset[start:stop]

    order = -1 if transposed else 1
    return Array(
        dataset.shape[::order], dataset.dtype, read, (dataset.chunks or (1,))[::order][0], lambda: _fault(dataset)
    )


def _matlab_dataset(dataset: h5py.Dataset) -> Array:
    """MATLAB stores arrays transposed, text as UTF-16 codes, and the cells of a cell array as references."""
    array, kind = _dataset(dataset, transposed=True), np.bytes_(dataset.attrs["MATLAB_class"]).decode()
    if len(array.shape) == 2 and array.shape[0] == 1:
        array = Array(array.shape[::-1], array.dtype, lambda start, stop: dataset[start:stop])
    if kind not in ("char", "cell"):
        return array

    def text(cell: Any) -> str:
        if kind == "cell":
            target = dataset.file[cell[0]]
            cell = np.empty(0, np.uint16) if "MATLAB_empty" in target.attrs else target[()].ravel()
        return cell.astype("<u2").tobytes().decode("utf-16-le") if cell.dtype == np.uint16 else str(cell[0])

    return Array(array.shape[:1], np.dtype(object), lambda *span: np.array([*map(text, array.read(*span))], object))


def _fault(dataset: h5py.Dataset, depth: int = 0) -> str | None:
    """Why the dataset cannot be read rightly, if it cannot."""
    if unknown := _unknown_filter(dataset):
        return (
            f"is compressed with {unknown}, which h5py alone cannot unpack. Install the filters with "
            "`pip install hdf5plugin`, or save the file with gzip."
        )
    mapped = 0.0
    for source in _sources(dataset):
        where, path = f"{quoted(source.dset_name)} in {source.file_name}", _source_file(dataset, source.file_name)
        if "%b" in source.file_name + source.dset_name:  # a pattern: HDF5 ends the dataset at the first one missing
            return None
        if path is None or not h5py.is_hdf5(path):
            return f"is a virtual dataset, and its source {where} cannot be found. Put that file back."
        with open_hdf5(path) as file:
            part, cells = file.get(source.dset_name), _selected(source.vspace)
            if not isinstance(part, h5py.Dataset) or _falls_short(part, source.src_space, cells):
                return f"is a virtual dataset, and its source {where} is missing or too small. Put that data back."
            if depth < 8 and (fault := _fault(part, depth + 1)):
                return f"takes its data from {where}, which {fault}"
        mapped += cells
    marked = dataset.dtype.kind == "f" and np.isnan(dataset.fillvalue)
    if dataset.is_virtual and mapped < dataset.size and not marked:
        return "is a virtual dataset, and part of it has no source. Map all of it, or give it NaN as its fill value."
    return None


def _sources(dataset: h5py.Dataset) -> list[Any]:
    return dataset.virtual_sources() if dataset.is_virtual else []


def _source_file(dataset: h5py.Dataset, name: str) -> Path | None:
    """Where HDF5 finds a virtual dataset's source."""
    own = Path(dataset.file.filename)
    if name == ".":
        return own
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(own.parent)).split(":")
    tail = Path(name).name if os.path.isabs(name) else name
    places = [
        Path(folder, tail) for folder in (*map(Path, filter(None, prefixes)), own.parent, Path(), own.resolve().parent)
    ]
    return next((path for path in [Path(name)] * os.path.isabs(name) + places if path.is_file()), None)


def _selected(space: h5py.h5s.SpaceID) -> float:
    """The cells in a selection, which may grow without end."""
    regular = space.get_select_type() == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab()
    endless = regular and any(h5py.h5s.UNLIMITED in sizes for sizes in space.get_regular_hyperslab())
    return np.inf if endless else space.get_select_npoints()


def _falls_short(part: h5py.Dataset, space: h5py.h5s.SpaceID, cells: float) -> bool:
    if cells == np.inf:
        return False
    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS:
        return bool(part.size < cells)
    return any(last >= size for last, size in zip(space.get_select_bounds()[1], part.shape, strict=False))


def _unknown_filter(dataset: h5py.Dataset) -> str | None:
    properties = dataset.id.get_create_plist()
    for code, _, _, name in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            with suppress(ImportError):
                importlib.import_module("hdf5plugin")  # which registers Blosc, Zstandard, LZ4 and others
        if not h5py.h5z.filter_avail(code):
            return str(name.decode(errors="replace").partition(";")[0]) or f"the filter {code}"
    return None
