"""Who made each column of a file of answers: autodal, the data, or the person who filled it in."""

from collections.abc import Collection, Mapping

from autodal_mpi.ingest.reader import name_key
from autodal_mpi.labels.marks import POOL_COLUMN, Mark
from autodal_mpi.storage.class_names import known_classes
from autodal_mpi.storage.run import Run
from autodal_mpi.storage.spellings import is_rounding

HINTS = (POOL_COLUMN, "guess", "confidence", "source", "recorded", "suggested", "doubt", "unreached", "annotator")
_OF_NUMBERS = ("deviation", "low", "high", "above", "failing")
_RENAMED = "_data"  # ends a column's name that repeats an earlier one, in any letter case


class SheetColumns:
    def __init__(self, names: Collection[str], run: Run) -> None:
        taken = {name.casefold() for name in names}
        first_names = {name: _first_name(name, taken) for name in names}
        data = {name_key(column["name"]) for column in run.data.schema.get("columns", ())}
        exported = "unreached" in names or ("source" in names and "high" in names and "high" not in data)
        # In a file that lacks one of autodal's columns, as an audit does, the data's own may have its name.
        self._hints = [
            name for name in HINTS if name not in data or name + _RENAMED in names or (exported and name != "annotator")
        ]
        self.classes = {
            name: first[2:] for name, first in first_names.items() if name.startswith("p_") and "source" in names
        }
        made = data | set(map(name_key, ("id", "label", *HINTS, *_OF_NUMBERS, *self.classes)))
        made |= {name_key(name) for name in names if name.startswith("by ") and "recorded" in names}  # of disputes
        self._added = [name for name in names if made.isdisjoint(map(name_key, (name, first_names[name])))]
        self.classes = {name: own for name, own in self.classes.items() if name_key(name) not in data}
        given = (
            data
            | {"id", "label", name_key(POOL_COLUMN)}
            | ({"guess", "confidence", "deviation"} if "guess" in names else set())
        )
        self._further = [name for name in names if given.isdisjoint(map(name_key, (name, first_names[name])))]

    def further(self, cells: Mapping[str, str]) -> dict[str, str]:
        """What an oracle printed besides the label and what it was given."""
        return {name: cells[name] for name in self._further if cells[name]}

    def hint(self, cells: Mapping[str, str], name: str) -> str:
        return cells.get(name, "") if name in self._hints else ""

    def added(self, cells: Mapping[str, str]) -> dict[str, str]:
        """What is written in columns that autodal did not make, or over the confidence."""
        overtyped = self.hint(cells, "confidence").strip("0123456789.,%eE+- ") not in ("", "NA")
        return {name: cells[name] for name in self._added + ["confidence"] * overtyped if cells[name]}

    def is_prediction(self, cells: Mapping[str, str], mark: Mark) -> bool:
        """Whether this is an exported label of the model's, still the one whose probability is its confidence."""
        if self.hint(cells, "source") not in ("predicted", "self"):
            return False
        if mark.estimate:
            return is_rounding(cells["label"], mark.estimate, digits=3)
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
