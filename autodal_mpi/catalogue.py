"""Things that a user chooses by name: built in, offered by an installed package, or named as `package.module:name`."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from autodal_mpi.errors import InputError


@dataclass(frozen=True)
class Catalogue:
    """Each entry is imported only when it is used, so that listing the names loads nothing."""

    noun: str
    group: str  # of entry points
    built_in: dict[str, str]  # name: package.module:name

    def names(self) -> list[str]:
        return list(self._installed() | self.built_in)

    def get(self, name: str) -> Any:
        """A built-in or installed entry. The name may come from someone else's file, so it is never taken as a path."""
        path = self.built_in.get(name) or self._installed().get(name)
        if path is None:
            raise InputError(f"there is no {self.noun} {name!r}; choose from {', '.join(self.names())}")
        return imported(path)

    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return dict.fromkeys(self.built_in, "") | {each.name: each.value for each in entry_points(group=self.group)}


def imported(path: str) -> Any:
    """The object that the user named as `package.module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import {path}: {error}. Write package.module:name, on Python's path.") from error
