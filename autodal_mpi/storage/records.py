"""Trees of dataclasses as plain arrays and back, with no pickle: only the classes marked `stored` can be built."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

Record = TypeVar("Record", bound=type)

_TREE = "tree"
_BY_NAME: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored(name: str) -> Callable[[Record], Record]:
    """Mark a dataclass as fit for files. Its `name` and its fields' names are part of their format."""

    def mark(kind: Record) -> Record:
        _BY_NAME[name], _NAMES[kind] = kind, name
        return kind

    return mark


def to_arrays(record: object) -> dict[str, np.ndarray]:
    """The record's arrays, and under "tree" the JSON that says where each belongs."""
    arrays: dict[str, np.ndarray] = {}
    tree = np.frombuffer(json.dumps(_plain(record, arrays)).encode(), np.uint8)
    return arrays | {_TREE: tree}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `to_arrays`, except that lists come back as tuples."""
    return _built(json.loads(arrays[_TREE].tobytes()), arrays)


# These are not nested functions, as one that calls itself would keep the arrays alive until the next collection.
def _plain(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[key := f"array{len(arrays)}"] = value
        return {"array": key}
    if dataclasses.is_dataclass(value):
        fields = {field.name: _plain(getattr(value, field.name), arrays) for field in dataclasses.fields(value)}
        return {"record": _NAMES[type(value)], "fields": fields}
    if isinstance(value, dict):
        return {"fields": {name: _plain(each, arrays) for name, each in value.items()}}
    if isinstance(value, list | tuple):
        return [_plain(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _built(node: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(node, list):
        return tuple(_built(each, arrays) for each in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return np.require(arrays[node["array"]], requirements=["C", "W"])
    fields = {name: _built(each, arrays) for name, each in node["fields"].items()}
    return _BY_NAME[node["record"]](**fields) if "record" in node else fields
