import numpy as np

from autodal_mpi.search.pruning import projected, survivors

INCUMBENT = np.array([0.1, 0.3, 0.2, 0.2])


def test_only_clear_losers_are_dropped():
    losses = np.array([[0.05, 0.2], [0.1, 0.3], [0.101, 0.301], [0.3, 0.25], [0.2, 0.41], [0.1, np.inf]])
    assert survivors(losses, INCUMBENT).tolist() == [True, True, True, True, False, False]


def test_nothing_is_dropped_without_evidence():
    assert survivors(np.array([[9.0]]), np.array([0.1, np.inf])).all()


def test_better_candidates_go_on_and_dropped_ones_never_look_best():
    rng = np.random.default_rng(0)
    incumbent = rng.uniform(0.5, 1.5, 8)
    losses = incumbent + rng.uniform(-0.02, 0.08, (2000, 1)) + rng.normal(0, 0.008, (2000, 8))
    going = np.ones(2000, bool)
    for done in (1, 2, 4):
        kept = survivors(losses[:, :done], incumbent)
        assert (projected(losses[~kept, :done], incumbent) > incumbent.mean()).all()
        going &= kept
    excess = losses.mean(axis=1) - incumbent.mean()
    assert going[excess < 0].mean() > 0.98
    assert not going[excess > 0.03].any()
    np.testing.assert_allclose(projected(losses, incumbent), losses.mean(axis=1))
