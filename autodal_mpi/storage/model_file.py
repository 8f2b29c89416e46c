"""The model file: all that predicting needs, as checksummed arrays and JSON. docs/model-file.md describes it."""

import dataclasses
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi import __version__
from autodal_mpi.errors import InputError
from autodal_mpi.settings import Settings
from autodal_mpi.storage import hdf5
from autodal_mpi.storage.columns import Cell, Records, from_fields
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.schema import Schema

FORMAT = "autodal model"
FORMAT_VERSION = 1
_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)  # all of which h5py raises


@dataclass(frozen=True)
class SavedModel:
    classes: list[str]
    labels: list[int]  # how many each class had; for numbers, how many in all
    schema: Schema
    settings: Settings
    best: dict[str, Cell]  # the hyperparameters
    warnings: list[str]  # for whoever uses it
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, run: Run, warnings: list[str]) -> "SavedModel":
        """The run's model, without the import's notes, which quote cells and name files."""
        assert run.fit and run.model
        schema = Schema.from_json(run.data.schema)
        schema = dataclasses.replace(
            schema, notes=[], columns=[dataclasses.replace(c, note="") for c in schema.columns]
        )
        labels = [len(run.labels)] if run.numeric else run.class_counts.tolist()
        return cls(run.classes, labels, schema, run.settings, run.fit.best, warnings, run.model)

    @property
    def numeric(self) -> bool:
        return self.settings.task == "number"


def is_model_file(path: Path) -> bool:
    with suppress(*_DAMAGE), hdf5.reading(path) as file:
        return bool(file.attrs.get("format") == FORMAT.encode())
    return False


def write_model(path: Path, model: SavedModel) -> None:
    header = {"labels": model.labels, "schema": model.schema.to_json(), "settings": vars(model.settings)}
    arrays = {
        "classes": np.array(model.classes, object),
        "header": _json(header | {"best": model.best, "warnings": model.warnings}),
    }
    with hdf5.creating(path) as file:
        file.attrs.update(format=np.bytes_(FORMAT), format_version=FORMAT_VERSION, autodal=np.bytes_(__version__))
        checksums = hdf5.write_arrays(file, arrays | {f"model/{name}": each for name, each in model.arrays.items()})
        hdf5.write_arrays(file, {"checksums": _json(checksums)})


def read_model(path: Path) -> SavedModel:
    try:
        with hdf5.reading(path) as file:
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has model format version {version}, and autodal {__version__} reads up to version "
                    f"{FORMAT_VERSION}. Upgrade autodal to use it."
                )
            checksums = json.loads(file["checksums"][()])
            arrays = {name: hdf5.read_array(file, name, checksum) for name, checksum in checksums.items()}
        header, classes = json.loads(arrays["header"].item()), arrays["classes"].tolist()
        schema, settings = Schema.from_json(header["schema"]), from_fields(Settings, header["settings"])
        return SavedModel(
            classes,
            header["labels"],
            schema,
            settings,
            header["best"],
            header["warnings"],
            Records(arrays).group("model"),
        )
    except _DAMAGE as error:
        raise InputError(f"the model file {path} is damaged; copy or export it again: {error}") from error


def _json(value: Any) -> np.ndarray:
    return np.array(json.dumps(value))
