"""Several people answer one run."""

from collections import Counter

import numpy as np
import pandas
import pytest
from sklearn.metrics import cohen_kappa_score
from small_runs import asking, labels_of

from autodal_mpi.errors import InputError
from autodal_mpi.labels.annotators import disputes
from autodal_mpi.labels.answers import has_unrecorded, record_answers
from autodal_mpi.labels.marks import Mark
from autodal_mpi.report.agreement import agreement
from autodal_mpi.serve.snapshot import second_opinions
from autodal_mpi.settings import Settings

ERRORS = {"ann": 0.05, "bob": 0.1, "cy": 0.4}


def test_a_person_corrects_and_skips_only_their_own_answers():
    run = asking(list("abc"))
    record_answers(run, {"a": "cat", "b": "cat", "c": "skip"}, by="ann")
    assert (
        str(record_answers(run, {"a": "dog", "b": "skip", "c": "dog"}, by="bob")) == "recorded 2 new labels, 1 skipped"
    )
    assert (labels_of(run), run.spent) == ({"a": "cat", "b": "cat", "c": "dog"}, 3)
    rows, columns = disputes(run)
    assert (rows.id.tolist(), *map(list, columns.values())) == (["a"], ["cat"], ["cat"], ["dog"])
    assert "1 corrected" in str(record_answers(run, {"a": "dog", "b": "skip"}, by="Ann"))
    assert (labels_of(run), len(disputes(run)[0]), run.excluded.tolist()) == ({"a": "dog", "c": "dog"}, 0, [1])


@pytest.mark.parametrize("verdict", ["cat", "dog", "bird"])
def test_an_unnamed_answer_is_one_voice_before_a_dispute_and_settles_it_after(verdict):
    run = asking(["a"])
    record_answers(run, {"a": "cat"})
    record_answers(run, {"a": "dog"}, by="bob")
    assert (labels_of(run), list(disputes(run)[1])) == ({"a": "cat"}, ["recorded", "by (unnamed)", "by bob"])
    record_answers(run, {"a": verdict})
    record_answers(run, {"a": "dog"}, by="cy")
    assert (labels_of(run), agreement(run)["disputed"], agreement(run)["settled"]) == ({"a": verdict}, 0, 1)


def test_copies_of_one_queries_file_keep_their_people_apart(tmp_path):
    run, path = asking(["a"]), tmp_path / "run.queries.csv"
    mark = Mark.of(run)
    for person, label in [("ann", "cat"), ("bob", "dog")]:
        path.write_text(f"id,label,autodal_pool\na,{label},{mark}\n")
        record_answers(run, path, by=person)
    assert not has_unrecorded(run, path)
    record_answers(run, path)
    assert (labels_of(run), len(disputes(run)[0])) == ({"a": "cat"}, 1)


def test_an_annotator_column_names_each_line(tmp_path):
    run, path = asking(["a", "b"]), tmp_path / "all.csv"
    path.write_text("id,label,Annotator\na,cat,ann\na,dog,bob\na,Dog,cy\nb,cat,\n")
    with pytest.raises(InputError, match="line 5: no annotator"):
        record_answers(run, path)
    record_answers(run, path, by="ann")
    assert (labels_of(run)["a"].lower(), sorted(run.votes.who)) == ("dog", ["ann", "ann", "bob", "cy"])


def simulated(seed, classes, overlap, rows=300):
    """The errors of the run's labels, and of a majority vote with as many answers, the further ones at random."""
    random, names = np.random.default_rng(seed), list(ERRORS)
    truth = random.integers(classes, size=rows)
    wrong = {name: random.random(rows) < error for name, error in ERRORS.items()}
    said = {name: (truth + wrong[name] * random.integers(1, classes, rows)) % classes for name in names}
    run = asking(list(map(str, range(rows))), rows)
    for start in range(0, rows, 30):
        for at, name in enumerate(names):
            record_answers(run, {row: said[name][row] for row in range(start + at, start + 30, 3)}, by=name)
        for turn, name in enumerate(names * 2):
            seconds, due = second_opinions(run, names, overlap)
            record_answers(run, {row: said[name][row] for row in seconds[name].row[: -(-due // (6 - turn))]}, by=name)
    voters = [[names[row % 3]] for row in range(rows)]
    for row in random.permutation(rows)[: (len(run.votes) - rows) // 2]:  # three voices, as two make no majority
        voters[row] = random.permutation(names)
    majority = [Counter(said[name][row] for name in voters[row]).most_common(1)[0][0] for row in range(rows)]
    labels = run.answers_in(run.labels[np.argsort(run.labels.row)]).astype(int)
    return np.mean(labels != truth), np.mean(majority != truth)


@pytest.mark.parametrize(("classes", "overlap"), [(2, 0.2), (2, 1), (5, 0.2), (5, 1), (5, 2)])
def test_weighed_answers_beat_a_majority_vote(classes, overlap):
    weighed, majority = np.mean([simulated(seed, classes, overlap) for seed in range(3)], axis=0)
    print(f"{classes} classes, overlap {overlap}: weighed {weighed:.1%}, majority {majority:.1%}")
    assert weighed < majority


def test_reliabilities_and_agreement_are_measured():
    random, run = np.random.default_rng(0), asking(list(map(str, range(1000))), 1000)
    truth = random.integers(3, size=1000)
    said = {
        name: (truth + (random.random(1000) < error) * random.integers(1, 3, 1000)) % 3
        for name, error in ERRORS.items()
    }
    for name, labels in said.items():
        record_answers(run, pandas.Series(labels), by=name)
    facts = agreement(run)
    assert [1 - each["reliability"] for each in facts["people"]] == pytest.approx(list(ERRORS.values()), abs=0.03)
    assert facts["pairs"][1]["kappa"] == pytest.approx(cohen_kappa_score(said["ann"], said["cy"]))


def test_numbers_are_weighed_by_each_persons_precision():
    random, run = np.random.default_rng(0), asking(list(map(str, range(400))), 400)
    run.settings, truth = Settings(task="number"), 1e9 + random.normal(size=400)
    said = {name: truth + random.normal(0, error, 400) for name, error in ERRORS.items()}
    for name, values in said.items():
        record_answers(run, pandas.Series(values), by=name)
    assert np.std(run.labels.value - truth) < 0.06 < np.std(np.mean(list(said.values()), axis=0) - truth)
    record_answers(run, {0: 0.1})
    assert run.labels.value[0] == 0.1
