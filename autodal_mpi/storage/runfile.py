"""Saving and loading a run. docs/run-file.md describes the layout.

Loading gives a default to what a file lacks and ignores what it does not know, so a new field needs no new version.
"""

import dataclasses
import errno
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import h5py
import numpy as np

from autodal_mpi import __version__
from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.settings import Settings
from autodal_mpi.storage import hdf5, journal, stored_predictions
from autodal_mpi.storage.atomic import replacing, write_failure
from autodal_mpi.storage.columns import Records, from_fields
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.row_features import BLOCK_CELLS as FEATURE_CELLS
from autodal_mpi.storage.row_features import FeatureCopy, blocks_of
from autodal_mpi.storage.run import (
    Audit,
    DataSource,
    Doubts,
    Estimates,
    History,
    Labels,
    LastFit,
    Map,
    Outputs,
    Predicted,
    Predictions,
    Questions,
    Readings,
    Rows,
    Run,
    VoteTable,
)
from autodal_mpi.storage.sorting import Stored

FORMAT = "autodal run"
FORMAT_VERSION = 2  # only a run whose outcomes are numbers needs more than 1

_TABLES: dict[str, Any] = {
    "labels": Labels,
    "history": History,
    "readings": Readings,
    "votes": VoteTable,
    "outputs": Outputs,
    "pending": Questions,
    "unlabelled": Questions,
    "doubts": Doubts,
    "overview": Map,
}
_FEATURES = {name: f"{name}/features" for name, table in _TABLES.items() if issubclass(table, Rows)}
_ARRAYS = ("truth", "evidence", "model")
_PLAIN = ("options", "versions", "created", "finished", "classes_fixed", "journalled")
# By whether outcomes are numbers.
_ONLY_FOR = {False: ("labels/class", "overview/class"), True: ("labels/value", "overview/value", "overview/deviation")}


class Reader:
    """`with Reader(path) as stored:` one version of a run file, however often a job replaces it meanwhile."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        with ExitStack() as stack:
            try:
                stream = stack.enter_context(open(path, "rb"))
            except OSError as error:
                raise InputError(f"cannot read the run file {path}: {error.strerror}") from error
            with self._noticing_damage():
                self._file = stack.enter_context(hdf5.reading(stream.fileno()))
                self._descriptor = stream.fileno()
                self._check_format()
                self._checksums = json.loads(self._file["checksums"][()])
            self._close = stack.pop_all().close

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def load(self) -> Run:
        with self._noticing_damage():
            names = self._checksums.keys() - self._prediction_names() - set(_FEATURES.values())
            run = _from_arrays({name: hdf5.read_array(self._file, name, self._checksums[name]) for name in names})
            for table, name in _FEATURES.items():
                if rows := getattr(run, table):
                    rows.feature_source[:] = FeatureCopy(rows.row, self._checked_features(name))
        journal.catch_up(self.path, run)
        return run

    def lend_features(self, run: Run) -> None:
        """Make the long tables of `run`, which was just saved here, read their features from this file."""
        for table, name in _FEATURES.items():
            if len(rows := getattr(run, table)) * run.data.columns > FEATURE_CELLS:
                rows.feature_source[:] = FeatureCopy(rows.row, self._on_disk(name))

    def blocks(self) -> Iterator[Predictions | Estimates]:
        """All rows' predictions, in input order. Raises in place of the last block if any was damaged."""
        if not self._prediction_names():
            raise InputError(f"{self.path} holds no predictions yet; `autodal resume {self.path}` makes them")
        with self._noticing_damage():
            for block in stored_predictions.read_blocks(self._file, self._checksums):
                if block is None:
                    raise InputError(
                        f"the predictions in {self.path} are damaged. Its labels are intact, and "
                        f"`autodal resume {self.path}` predicts again."
                    )
                yield block

    def predictions(self) -> Iterator[Predictions]:
        """The `blocks` of a run with classes."""
        return cast(Iterator[Predictions], self.blocks())

    def estimates(self) -> Iterator[Estimates]:
        """The `blocks` of a run with numbers."""
        return cast(Iterator[Estimates], self.blocks())

    def _prediction_names(self) -> set[str]:
        return {name for name in self._checksums if name.startswith(stored_predictions.GROUP)}

    def _checked_features(self, name: str) -> np.ndarray | Stored:
        if self._file[name].size <= FEATURE_CELLS:
            return hdf5.read_array(self._file, name, self._checksums[name])
        features, checksum = self._on_disk(name), 0
        for block in blocks_of(*features.shape):
            checksum = hdf5.checksum(features.read(block.start, block.stop), checksum)
        if checksum != self._checksums[name]:
            raise ValueError(f"/{name} does not match its checksum")
        return features

    def _on_disk(self, name: str) -> Stored:
        dataset = self._file[name]
        return Stored(self._descriptor, dataset.id.get_offset(), dataset.dtype, dataset.shape)

    def _check_format(self) -> None:
        if self._file.attrs.get("format") != FORMAT.encode():
            raise InputError(f"{self.path} is not an autodal run file")
        version = self._file.attrs["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has run file format version {version}, newer than version {FORMAT_VERSION}, which "
                f"autodal {__version__} reads. Upgrade autodal to open it."
            )

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, OverflowError) as error:
            if getattr(error, "errno", None) == errno.ESTALE:  # NFS keeps no replaced file for other hosts' readers
                raise AutodalError(f"a running job saved {self.path} while it was being read; try again") from error
            raise InputError(f"{self.path} is damaged or is not a run file, and was left as it is: {error}") from error


def is_hdf5(path: str | Path) -> bool:
    """By its first bytes alone, so that a damaged run file is still taken for one."""
    return os.path.isfile(path) and os.access(path, os.R_OK) and np.fromfile(path, "S4", 1).tolist() == [b"\x89HDF"]


def load(path: str | Path) -> Run:
    with Reader(path) as stored:
        return stored.load()


def save(lease: Lease, run: Run, predictions: Iterable[Predictions | Estimates] | None = None) -> None:
    """Replace the leased file with `run`; when this returns, it is on disk.

    `predictions` come from the last fit. Without them the file keeps the predictions that it has,
    unless `run.predicted` is None.
    """
    if predictions is not None:
        assert run.fit is not None
        _write(lease, run, predictions, Predicted(len(run.rounds) - 1, run.fit.events, {}, 0))
        return
    if run.predicted and list(run.predicted.counts) == run.classes[: len(run.predicted.counts)]:
        try:
            with Reader(lease.path) as stored:
                _write(lease, run, stored.blocks(), run.predicted)
            return
        except InputError:
            pass  # Predictions can be made again. Losing them must not keep a label off the disk.
    _write(lease, run, (), None)


def set_aside(lease: Lease) -> Path:
    """Rename the leased file to the first free NAME.old-N.h5, and return that path."""
    path = Path(os.path.realpath(lease.path))
    names = (path.with_name(f"{path.stem}.old-{number}{path.suffix}") for number in itertools.count(1))
    free = next(name for name in names if not os.path.lexists(name))
    lease.check()
    try:
        if journal.folder_of(path).exists():
            journal.folder_of(path).rename(journal.folder_of(free))
        path.rename(free)
    except OSError as error:
        raise write_failure(free, error) from error
    return free


def _write(lease: Lease, run: Run, blocks: Iterable[Predictions | Estimates], predicted: Predicted | None) -> None:
    with replacing(lease.path, check=lease.check) as temporary, hdf5.creating(temporary) as file:
        file.attrs["format"] = np.bytes_(FORMAT)
        file.attrs["format_version"] = FORMAT_VERSION if run.numeric else 1
        file.attrs["seed"] = run.settings.seed if abs(run.settings.seed) < 2**63 else np.bytes_(str(run.settings.seed))
        checksums: dict[str, int] = {}
        if predicted:
            predicted = stored_predictions.write_blocks(file, run, blocks, predicted, checksums)
        checksums |= hdf5.write_arrays(file, _to_arrays(dataclasses.replace(run, predicted=predicted)))
        for table, name in _FEATURES.items():
            if table in file:
                checksums[name] = _write_features(file, name, getattr(run, table), run.data.columns)
        hdf5.write_arrays(file, {"checksums": _json(checksums)})
    run.predicted = predicted
    journal.forget(lease.path, run)
    if max(len(getattr(run, table)) for table in _FEATURES) * run.data.columns > FEATURE_CELLS:
        with Reader(lease.path) as stored:
            stored.lend_features(run)


def _write_features(file: h5py.File, name: str, rows: Rows, columns: int) -> int:
    """Returns their checksum."""
    if len(rows) * columns <= FEATURE_CELLS:
        return hdf5.write_arrays(file, {name: rows.features})[name]
    dataset, checksum = file.create_dataset(name, (len(rows), columns), np.float32), 0
    for block in blocks_of(len(rows), columns):
        dataset[block] = features = rows[block].features
        checksum = hdf5.checksum(features, checksum)
    return checksum


def _to_arrays(run: Run) -> dict[str, np.ndarray]:
    arrays = {
        "classes": np.array(run.classes, object),
        "settings": _json(run.settings),
        "data": _json(run.data),
        "campaign": _json({name: getattr(run, name) for name in (*_PLAIN, "predicted")} | {"autodal": __version__}),
        "audits": _json(run.audits),
        "fit/state": _json(run.fit),
        "fit/sample_classes": run.sample_classes,
    }
    groups = {name: vars(getattr(run, name)) for name in _TABLES if name in ("labels", "history") or getattr(run, name)}
    groups |= {"rounds": run.rounds.columns, "search": run.search.columns}
    groups |= {name: getattr(run, name) for name in _ARRAYS}
    for group, columns in groups.items():
        arrays |= {f"{group}/{'class' if name == 'class_' else name}": values for name, values in columns.items()}
    left_out = {*_ONLY_FOR[not run.numeric], *(f"{table}/feature_source" for table in _FEATURES)}
    return {name: values for name, values in arrays.items() if name not in left_out}


def _from_arrays(arrays: dict[str, np.ndarray]) -> Run:
    def parsed(name: str) -> Any:
        return json.loads(arrays[name].item())

    def group(prefix: str) -> dict[str, np.ndarray]:
        return Records(arrays).group(prefix)

    def table(name: str) -> Any:
        return _TABLES[name].of(**{"class_" if key == "class" else key: value for key, value in group(name).items()})

    campaign, fit = parsed("campaign"), parsed("fit/state")
    parts: dict[str, Any] = {name: table(name) for name in _TABLES} | {name: group(name) for name in _ARRAYS}
    return Run(
        settings=from_fields(Settings, parsed("settings")),
        data=from_fields(DataSource, parsed("data")),
        classes=arrays["classes"].tolist(),
        rounds=Records(group("rounds")),
        search=Records(group("search")),
        fit=fit and from_fields(LastFit, fit),
        sample_classes=arrays["fit/sample_classes"],
        audits=[from_fields(Audit, audit) for audit in parsed("audits")],
        predicted=campaign["predicted"] and from_fields(Predicted, campaign["predicted"]),
        **{name: campaign[name] for name in _PLAIN if name in campaign},
        **parts,
    )


def _json(value: Any) -> np.ndarray:
    text = json.dumps(value, default=lambda each: vars(each) if dataclasses.is_dataclass(each) else each.tolist())
    return np.array(text, object)
