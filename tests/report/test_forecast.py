"""The forecast of what doubling the labels would gain."""

import numpy as np
from sklearn.datasets import make_classification

from autodal_mpi import api
from autodal_mpi.report.forecast import forecast
from autodal_mpi.storage import runfile


def simulated(folder, X, y, budget):
    api.simulate((X, y), path := folder / f"{budget}.h5", budget=budget, batch=20, evaluations=1)
    return forecast(runfile.load(path)), np.mean(api.export(path)["label"] != y.astype(str))


def test_the_range_holds_the_gain_that_twice_the_labels_bring(tmp_path):
    X, y = make_classification(1500, 12, n_informative=8, n_classes=4, random_state=0)
    (ahead, before), (_, after) = (simulated(tmp_path, X, y, budget) for budget in (80, 160))
    assert ahead["labels"] == 160
    assert ahead["low"] <= before - after <= ahead["high"]


def test_predictions_that_never_moved_give_no_forecast(tmp_path):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 2)) + 30 * y[:, None]
    assert simulated(tmp_path, X, y, 80) == (None, 0)
