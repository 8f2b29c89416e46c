"""The labelled rows of `simulate --test`, on which every round's model is scored. The learner never sees them."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from autodal_mpi.campaign.grouped import ready_for
from autodal_mpi.labels.class_names import data_classes
from autodal_mpi.report.number_scores import NumberScorer
from autodal_mpi.report.scores import ClassScorer, label_meanings
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Run

if TYPE_CHECKING:
    from autodal_mpi.model.fitted import FittedModel


class HeldOutRows:
    def __init__(self, run: Run, pool: Pool, sources: Sequence[Any]) -> None:
        from autodal_mpi.ingest.new_rows import encode_rows

        self._run, reading = run, dataclasses.replace(pool.schema.options, keep=())
        self._schema = pool.schema
        self._blocks = list(encode_rows(sources, pool.schema, reading, labelled=True))
        if run.numeric:
            return
        spellings = Counter(label for new in self._blocks for label in new.labels)
        self._meanings = label_meanings(spellings, data_classes(run, pool), reading.unknown)

    def figures(self, model: "FittedModel") -> dict[str, float]:
        run, model = self._run, ready_for(model, self._schema, self._blocks)[0]
        scorer: Any = NumberScorer(run.settings.level) if run.numeric else ClassScorer(run.classes)
        for new in self._blocks:
            scorer.add(new.outcomes if run.numeric else new.labels, model.predict(new.inputs), [""] * len(new.ids))
        if run.numeric:
            return {"test_rmse": scorer.result(None)["rmse"]}
        score = scorer.result(self._meanings, None)
        return {f"test_{name}": score[name] for name in ("accuracy", "balanced_accuracy")}
