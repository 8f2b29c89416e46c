"""The hidden true labels of a simulation. They answer questions and score results, and the learner never sees them."""

from collections.abc import Iterable, Iterator

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.labels.audits import score_audits
from autodal_mpi.labels.class_names import data_classes
from autodal_mpi.oracles.hidden_numbers import hidden_answers
from autodal_mpi.oracles.noise import noisy_answer
from autodal_mpi.report.curves import Tally
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Predictions, Rows, Run

_STREAM = 0x1417  # keeps the initial rows independent of every other draw from the run's seed


class Simulation:
    def __init__(self, run: Run, pool: Pool) -> None:
        self._counts = np.array(list(pool.label_counts.values()), np.int64)
        if unknown := pool.rows - pool.labelled:
            advice = "name the label column with --label, or" if unknown == pool.rows else "to label the others,"
            raise InputError(
                f"simulate needs every row's true label, and {unknown:,} of {pool.rows:,} rows have none; "
                f"{advice} use `autodal run`"
            )
        if (pool.schema.options.task == "number") != run.numeric:
            raise InputError(f"{pool.path} was imported with --task {pool.schema.options.task}; import it again")
        self._run, self._pool, self._plan = run, pool, Plan.of(run)
        self._names, self._truth = data_classes(run, pool), np.empty(0, np.int32)

    def give_initial(self) -> None:
        """A plain random sample: a stratified one would tell the learner about labels that it has not paid for."""
        count = self._plan.initial_count(self._pool.rows)
        rows = np.sort(np.random.default_rng([self._run.settings.seed, _STREAM]).choice(self._pool.rows, count, False))
        if count:
            self.answer(Rows.in_pool(self._pool, rows, source="given"))

    def answer(self, questions: Rows) -> None:
        self._run.record(questions, self._answers(questions.row), "simulation", "hidden label")
        score_audits(self._run)

    def _answers(self, rows: np.ndarray) -> list[str]:
        if self._run.numeric:
            return hidden_answers(self._run, self._pool, rows, self._plan.noise)
        seed, classes = self._run.settings.seed, sorted(set(self._names))
        return [
            noisy_answer(seed, row, self._names[code], classes, self._plan.noise)
            for row, code in zip(rows.tolist(), self._pool.label_codes_at(rows).tolist(), strict=True)
        ]

    def figures(self, confusion: np.ndarray) -> dict[str, float]:
        """Score a fit from its confusion matrix on the unlabelled rows (true label by predicted class)."""
        run = self._run
        index = {name: position for position, name in enumerate(run.classes)}
        as_class = np.array([index.get(name, -1) for name in self._names])
        right = np.array([confusion[code, at] if at >= 0 else 0 for code, at in enumerate(as_class)])
        # A simulation never withdraws a label, so only the new ones have to be looked up.
        truth = self._truth = np.append(self._truth, self._pool.label_codes_at(run.labels.row[len(self._truth) :]))
        unlabelled = self._counts - np.bincount(truth, minlength=len(self._names))
        right_labels = np.count_nonzero(as_class[truth] == run.labels.class_)
        present = unlabelled > 0
        return {
            "error": float((run.data.rows - right.sum() - right_labels) / run.data.rows),
            "accuracy": float(right.sum() / unlabelled.sum()) if present.any() else np.nan,
            "balanced_accuracy": float(np.mean(right[present] / unlabelled[present])) if present.any() else np.nan,
        }

    def tallied(self, blocks: Iterable[Predictions]) -> Iterator[Predictions]:
        """Pass the predictions on, and after the last block leave their comparison with the truth in the run."""
        tally = Tally(self._run.classes, self._names)
        labelled, start = np.sort(self._run.labels.row), 0
        for block in blocks:
            stop = start + len(block.classes)
            truth = self._pool.label_codes_at(np.arange(start, stop))
            truth[labelled[slice(*np.searchsorted(labelled, [start, stop]))] - start] = -1
            tally.add(truth, block)
            start = stop
            yield block
        self._run.truth = tally.result()
