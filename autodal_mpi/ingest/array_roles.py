"""Giving each array of a file its job, from the options or from an earlier import."""

from dataclasses import dataclass, replace

from autodal_mpi.errors import InputError
from autodal_mpi.ingest.arrays import Array
from autodal_mpi.ingest.reader import Names, Purpose, check_roles, label_of_new_rows
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.text import listed, quoted

_KEPT_WIDTH = 16  # a wider dataset is a signal or an image, and is carried only on request


@dataclass(frozen=True)
class ArrayRoles:
    features: list[str]
    label: str | None
    id: str | None
    kept: list[str]
    shown: str | None
    group: str | None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*self.features, self.label, self.id, *self.kept, self.shown])))


def choose_roles(arrays: dict[str, Array], file: str, options: DataOptions, purpose: Purpose) -> ArrayRoles:
    arrays = dict(sorted(arrays.items()))
    names = Names(arrays, file, "dataset")

    def named(name: str | None, option: str) -> str | None:
        return names.require(name.lstrip("/"), f"named by {option}") if name else None

    label = names.label(replace(options, label=options.label and options.label.lstrip("/")), "y", "label", "labels")
    id, shown, group = named(options.id, "--id"), named(options.show, "--show"), named(options.group, "--group")
    kept = names.select([name.lstrip("/") for name in options.keep], purpose.keep_option)
    features = names.select([name.lstrip("/") for name in options.features], "--features")
    if not features:
        spare = [name for name, array in arrays.items() if array.numeric and name not in (label, id, shown, *kept)]
        features = [x] if (x := names.get("X")) else [name for name in spare if arrays[name].width > 1]
        if len(features) != 1:
            found = listed((f"{name} {array.shape}" for name, array in arrays.items()), 20) or "no arrays"
            raise InputError(f"{file} has no dataset 'X'. Name the features with --features. It holds {found}.")
    check_roles(label, id, features, [] if purpose.new_rows else kept, [shown] if shown else [], group)
    if not options.keep:
        rows = arrays[features[0]].shape[0]
        kept = [name for name, array in arrays.items() if array.shape[0] == rows and _is_column(array)]
        kept = [name for name in kept if name not in (label, id, shown, *features)]
    kept = [name for name in dict.fromkeys([*kept, *filter(None, [group])]) if name != id]
    roles = ArrayRoles(features, label, id, kept, shown, group)
    check_readable({name: arrays[name] for name in roles.names}, file)
    for name in filter(None, [*features, shown]):
        if not arrays[name].numeric:
            raise InputError(
                f"{file}: {quoted(name)} must hold numbers, not {arrays[name].dtype}. Use a table for mixed columns."
            )
    for name in filter(None, [label, id, group]):
        if arrays[name].width != 1:
            raise InputError(f"{file}: {quoted(name)} has shape {arrays[name].shape}, and needs one value for each row")
    return roles


def for_new_rows(
    arrays: dict[str, Array], file: str, options: DataOptions, schema: Schema, purpose: Purpose
) -> DataOptions:
    """New rows need not have a label, nor the id that the pool had."""
    features = options.features or (schema.datasets if set(schema.datasets) <= set(arrays) else ())
    label = next((name for name in (schema.label, "y") if name in arrays and arrays[name].width == 1), "")
    if purpose is Purpose.SCORE:
        label = label_of_new_rows(Names(arrays, file, "dataset"), options, label)
    id = options.id or (schema.id if schema.id in arrays else None)
    group = schema.group and (options.group or schema.group)
    return replace(options, features=tuple(features), label=label, id=id, show=None, group=group)


def check_readable(arrays: dict[str, Array], file: str) -> None:
    for name, array in arrays.items():
        if fault := array.fault():
            raise InputError(f"{file}: {quoted(name)} {fault}")


def _is_column(array: Array) -> bool:
    plain = array.dtype.kind in "biufSUM" or "vlen" in (array.dtype.metadata or ())
    return plain and not array.sparse and 0 < array.width <= _KEPT_WIDTH
