import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from autodal_mpi import api
from autodal_mpi.errors import InputError

NEW = range(1, 240, 2)


@pytest.fixture
def lines(blobs, files):
    api.run(blobs.write(known=range(0, 240, 4), rows=range(0, 240, 2)), "run.h5", budget=0, id="name", evaluations=1)
    return files.read(blobs.write("new.csv", known=NEW, rows=NEW))


def test_the_score_is_that_of_predict_in_all_and_by_group(autodal, blobs, lines):
    truth, predicted = blobs.y[NEW], api.predict("run.h5", "new.csv")["label"].astype(str)

    score = json.loads(autodal("score", "run.h5", "new.csv", "--by", "site", "--json", ranks=2).stdout)

    assert 0.7 < score["accuracy"] == accuracy_score(truth, predicted) < 1
    assert score["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(truth, predicted))
    assert score["baseline"] == {"class": "cat", "accuracy": 0.5}
    sites = np.array([line["site"] for line in lines])
    expected = {site: np.mean((truth == predicted)[sites == site]) for site in sites}
    assert {each["name"]: each["accuracy"] for each in score["groups"]} == expected
    assert score == api.score("run.h5", "new.csv", by="site")


def test_labels_are_read_as_everywhere_else(files, lines):
    clean = api.score("run.h5", "new.csv")
    respelt = [line | {"label": {"cat": " CAT", "0": "0.0"}.get(line["label"], line["label"])} for line in lines]
    respelt += [lines[0] | {"name": "x" + label, "label": label} for label in ("", "#N/A")]
    score = api.score("run.h5", files.write("respelt.csv", respelt))
    assert (score["classes"], score["unlabelled"], score["warnings"]) == (clean["classes"], 2, [])

    score = api.score("run.h5", files.write("more.csv", [*lines, lines[0] | {"name": "x", "label": "fox"}]))
    assert score["accuracy"] == pytest.approx(clean["accuracy"] * 120 / 121) and "fox" in score["warnings"][0]


@pytest.mark.parametrize(("label", "message"), [("", "no row has a label"), ("fox", "none of the labels")])
def test_labels_that_cannot_be_compared_are_refused(files, lines, label, message):
    with pytest.raises(InputError, match=message):
        api.score("run.h5", files.write("other.csv", [line | {"label": label} for line in lines]))
