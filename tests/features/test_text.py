"""Terms and their embedding, against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from autodal_mpi.features.components import principal_axes
from autodal_mpi.features.embedding import Embedding, term_counts


def terms(*texts):
    return term_counts(np.array(texts, object))


def test_counts_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    texts = [" ".join("".join(rng.choice(list("abcéя"), rng.integers(2, 7))) for _ in range(12)) for _ in range(30)]
    counters = CountVectorizer(), CountVectorizer(analyzer="char_wb", ngram_range=(4, 4))
    expected = sparse.hstack([counter.fit_transform(texts) for counter in counters]).astype(float)
    expected.data = 1 + np.log(expected.data)
    found = terms(*texts)
    assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray(), rtol=1e-5)


@pytest.mark.parametrize("same", ["HELLO,  wörld!", "hello\nwo\u0308rld", "“Hello” — Wörld…"])
def test_case_punctuation_and_the_form_of_accents_do_not_matter(same):
    assert (terms("hello wörld") != terms(same)).nnz == 0


def test_scripts_without_spaces_share_terms():
    found = terms("我的信用卡丢了", "信用卡在哪里", "今天天气很好")
    shared = (found @ found.T).toarray()
    assert shared[0, 1] >= 5 and shared[0, 2] == 0


@pytest.mark.parametrize("texts", [("", "", ""), ("a",), ("\ud800", "\0", "!!!"), ("x" * 100_000, "y z")])
def test_odd_texts_give_finite_points(texts):
    assert np.isfinite(Embedding.of(terms(*texts), True)(terms(*texts, "never seen", ""))).all()


def test_the_randomised_axes_of_a_sparse_matrix_are_the_singular_ones():
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((300, 2000), density=0.02, rng=rng).toarray() * 0.8 ** np.arange(300)[:, None]
    _, strengths, axes = np.linalg.svd(matrix, full_matrices=False)
    found = principal_axes(sparse.csr_array(matrix, dtype=np.float32), 8)
    assert_allclose(found[0], strengths[:8], rtol=1e-3)
    assert_allclose(np.abs(found[1] @ axes[:8].T), np.eye(8), atol=2e-2)
