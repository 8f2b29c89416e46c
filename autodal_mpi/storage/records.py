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

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := f"array{len(arrays)}"] = value
            return {"array": key}
        if dataclasses.is_dataclass(value):
            fields = {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"record": _NAMES[type(value)], "fields": fields}
        if isinstance(value, dict):
            return {"fields": {name: plain(each) for name, each in value.items()}}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    tree = np.frombuffer(json.dumps(plain(record)).encode(), np.uint8)
    return arrays | {_TREE: tree}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Any:
    """The inverse of `to_arrays`, except that lists come back as tuples."""

    def built(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(built, node))
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return np.require(arrays[node["array"]], requirements=["C", "W"])
        fields = {name: built(each) for name, each in node["fields"].items()}
        return _BY_NAME[node["record"]](**fields) if "record" in node else fields

    return built(json.loads(arrays[_TREE].tobytes()))
