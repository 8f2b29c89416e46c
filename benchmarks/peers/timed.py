"""One peer's whole job, from reading the pool to writing every row's prediction. The caller times the process."""

import argparse
from pathlib import Path

import h5py
import numpy as np

from benchmarks.campaign import UNKNOWN, Learner, campaign, random_start, with_labels
from benchmarks.peers import learners
from benchmarks.peers.learners import NEIGHBOURS
from data.arrays import read_arrays

TRIALS = 50
MOST_NEIGHBOURS = 20


def tuned_graph(features: np.ndarray, known: np.ndarray, class_count: int, seed: int) -> Learner:
    """One neighbour search, then Optuna over k and alpha, scored on a held-out third of the labels."""
    import optuna

    neighbours = learners.faiss_neighbours(features, MOST_NEIGHBOURS)
    held_out = np.flatnonzero(known != UNKNOWN)[::3]
    training = known.copy()
    training[held_out] = UNKNOWN

    def learner(k: int, alpha: float) -> Learner:
        return learners.random_walk(learners.weights(*neighbours, k), class_count, alpha=alpha)

    def held_out_error(trial: optuna.Trial) -> float:
        candidate = learner(trial.suggest_int("k", 5, MOST_NEIGHBOURS), trial.suggest_float("alpha", 0.5, 0.99))
        candidate.fit(training)
        return float(np.mean(candidate.probability()[held_out].argmax(axis=1) != known[held_out]))

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(held_out_error, n_trials=TRIALS, n_jobs=-1)
    return learner(**study.best_params)


def label_spreading(features: np.ndarray, known: np.ndarray, class_count: int) -> np.ndarray:
    from sklearn.semi_supervised import LabelSpreading

    # The defaults (alpha 0.2, 30 steps) leave most of a large pool out of every label's reach.
    model = LabelSpreading("knn", n_neighbors=NEIGHBOURS, alpha=0.95, max_iter=1000, n_jobs=-1).fit(features, known)
    probability = np.zeros((len(known), class_count))
    probability[:, model.classes_] = model.label_distributions_
    return probability


def predict(options: argparse.Namespace, features: np.ndarray, known: np.ndarray, truth: np.ndarray) -> np.ndarray:
    class_count = truth.max() + 1
    if options.peer == "label-spreading":
        return label_spreading(features, known, class_count)
    if options.peer == "forest":
        learner: Learner = learners.forest(features, class_count, options.seed)
    elif options.peer == "tuned":
        learner = tuned_graph(features, known, class_count, options.seed)
    else:
        learner = learners.random_walk(learners.weights(*learners.faiss_neighbours(features, NEIGHBOURS)), class_count)
    return campaign(learner, known, truth, options.labels, options.batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=("forest", "graph", "tuned", "label-spreading", "forest-round", "pynndescent"))
    parser.add_argument("pool", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--start", type=int, default=0, help="random rows labelled at the start")
    parser.add_argument("--labels", type=int, default=0, help="ask until this many rows are labelled")
    parser.add_argument("--batch", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    features, labels = read_arrays(options.pool)
    classes, truth = np.unique(labels, return_inverse=True)
    known = random_start(truth, options.start, options.seed)
    if options.peer == "pynndescent":
        from pynndescent import NNDescent

        np.save(options.output, NNDescent(features, n_neighbors=NEIGHBOURS + 1, n_jobs=-1).neighbor_graph[0])
    elif options.peer == "forest-round":
        learner = learners.forest(features, len(classes), options.seed)
        learner.fit(known)
        np.savetxt(options.output, learner.query(options.batch), "%d")
    else:
        probability = with_labels(predict(options, features, known, truth), known)
        with h5py.File(options.output, "w") as file:  # the names of autodal's run file, so that one scorer reads both
            file["classes"], file["labels/row"] = classes.astype("S"), np.flatnonzero(known != UNKNOWN)
            file["predictions/class"], file["predictions/probability"] = probability.argmax(axis=1), probability


if __name__ == "__main__":
    main()
