"""Who made each column of a file of answers: autodal, the data, or the person who filled it in."""

from collections.abc import Collection, Mapping

from autodal_mpi.ingest.reader import name_key
from autodal_mpi.labels.marks import POOL_COLUMN
from autodal_mpi.storage.class_names import known_classes
from autodal_mpi.storage.run import Run

HINTS = (POOL_COLUMN, "guess", "confidence", "source", "recorded", "suggested", "doubt", "unreached")
_RENAMED = "_data"  # ends a column's name that repeats an earlier one, in any letter case


class SheetColumns:
    def __init__(self, names: Collection[str], run: Run) -> None:
        taken = {name.casefold() for name in names}
        first_names = {name: _first_name(name, taken) for name in names}
        data = {name_key(column["name"]) for column in run.data.schema.get("columns", ())}
        # In a file that lacks one of autodal's columns, as an audit does, the data's own may have its name.
        self._hints = [name for name in HINTS if name not in data or name + _RENAMED in names or "unreached" in names]
        self.classes = {
            name: first[2:] for name, first in first_names.items() if name.startswith("p_") and "source" in names
        }
        made = data | set(map(name_key, ("id", "label", *HINTS, *self.classes)))
        self._added = [name for name in names if made.isdisjoint(map(name_key, (name, first_names[name])))]
        self.classes = {name: own for name, own in self.classes.items() if name_key(name) not in data}

    def hint(self, cells: Mapping[str, str], name: str) -> str:
        return cells.get(name, "") if name in self._hints else ""

    def added(self, cells: Mapping[str, str]) -> dict[str, str]:
        """What is written in columns that autodal did not make, or over the confidence."""
        overtyped = self.hint(cells, "confidence").strip("0123456789.,%eE+- ") not in ("", "NA")
        return {name: cells[name] for name in self._added + ["confidence"] * overtyped if cells[name]}

    def is_prediction(self, cells: Mapping[str, str]) -> bool:
        """Whether this is an exported label of the model's, still the one whose probability is its confidence."""
        if self.hint(cells, "source") not in ("predicted", "self"):
            return False
        label, confidence = cells["label"], self.hint(cells, "confidence")
        exported = [name for column, name in self.classes.items() if confidence and cells[column] == confidence]
        if not exported or label in exported:
            return True
        respelt = any(known_classes([label], [name]) == [name] for name in exported)
        return respelt and label not in self.classes.values()


def _first_name(name: str, taken: Collection[str]) -> str:
    while name.endswith(_RENAMED) and name.removesuffix(_RENAMED).casefold() in taken:
        name = name.removesuffix(_RENAMED)
    return name
