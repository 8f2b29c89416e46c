"""A model that measures rows against their own group has to see a new file's groups before it predicts any row."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.schema import Schema
from autodal_mpi.storage.text import listed

if TYPE_CHECKING:
    from autodal_mpi.ingest.new_rows import NewRows
    from autodal_mpi.model.fitted import FittedModel


def ready_for(model: "FittedModel", schema: Schema, blocks: Iterable["NewRows"]) -> tuple["FittedModel", list[str]]:
    """The model for these rows, and a warning if some groups are too small. Any other model leaves `blocks` unread."""
    if not model.relative:
        return model, []
    from autodal_mpi.features.groups import FEWEST_ROWS

    names: dict[int, str] = {}

    def inputs() -> Iterator[Inputs]:
        for new in blocks:
            assert schema.group and new.inputs.groups is not None
            groups, firsts = np.unique(new.inputs.groups, return_index=True)
            names.update(zip(groups.tolist(), (new.kept[schema.group][at] for at in firsts), strict=True))
            yield new.inputs

    model, small = model.with_groups(inputs())
    warning = (
        f"the model measures each row against its {schema.group}, and these have too few rows for that (under "
        f"{FEWEST_ROWS}): {listed(sorted(names[each] for each in small.tolist()))}. They are measured against the "
        "whole pool instead, so trust their predictions less."
    )
    return model, [warning] * bool(len(small))
