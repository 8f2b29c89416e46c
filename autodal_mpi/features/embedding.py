"""Free text and wide sparse rows as a few hundred dense columns, by latent semantic analysis."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.features.components import principal_axes, unit_rows
from autodal_mpi.kernels.terms import TERM_BITS, count_terms
from autodal_mpi.storage.records import stored

DIMENSIONS = 256  # half as many cost 2 to 4 points of accuracy
MOST_TERMS = 1 << 15
MOST_LETTERS = 8192  # of each text
PIECE_WEIGHT = 0.7  # a word has about five pieces, which should not drown it
_BETWEEN_WORDS = re.compile(r"[\s!-/:-@\[-`{-~\x00-\x1f¡-¿\u2000-\u206f\u3000-\u303f\ud800-\udfff]+")


@stored("embedding")
@dataclass(frozen=True)
class Embedding:
    """A projection of the columns that the sample uses most. It reads a sparse matrix, or the terms of texts."""

    terms: np.ndarray  # rising
    weights: np.ndarray
    projection: np.ndarray  # terms x dimensions, float16 to keep model files small
    centre: np.ndarray

    @staticmethod
    def of(sample: Any, of_text: bool) -> "Embedding":
        terms, rows = np.unique(sample.indices, return_counts=True)
        common = np.sort(np.argsort(-rows, kind="stable")[: min(max(np.count_nonzero(rows > 1), 256), MOST_TERMS)])
        terms, rows = (terms[common], rows[common]) if len(terms) else (np.zeros(1, np.int32), np.ones(1, int))
        weights = np.full(len(terms), 1 / np.abs(sample.data).max(initial=1e-30))
        if of_text:
            rarity = 1 + np.log((1 + sample.shape[0]) / (1 + rows))
            weights = rarity * np.where(terms >> TERM_BITS, PIECE_WEIGHT, 1)
        weighted = _unit_rows_of(sample, terms, weights.astype(np.float32))
        projection = principal_axes(weighted, min(DIMENSIONS, *weighted.shape))[1].T.astype(np.float16, order="C")
        centre = np.asarray(weighted.mean(axis=0)).ravel() @ projection.astype(np.float32)
        return Embedding(terms, weights.astype(np.float32), projection, centre.astype(np.float32))

    def __call__(self, rows: Any) -> np.ndarray:
        weighted = _unit_rows_of(rows, self.terms, self.weights)
        used = np.flatnonzero(np.bincount(weighted.indices, minlength=len(self.terms)))
        return unit_rows(weighted[:, used] @ self.projection[used].astype(np.float32) - self.centre)


def term_counts(texts: np.ndarray) -> Any:
    """A sparse matrix of 1 + log(count), for the words of each text and their pieces, in any letter case."""
    from scipy.sparse import csr_array

    folded = (unicodedata.normalize("NFKC", text[:MOST_LETTERS]).casefold() for text in texts)
    cleaned = [f" {_BETWEEN_WORDS.sub(' ', text)} " for text in folded]
    letters = np.frombuffer("".join(cleaned).encode("utf-32-le"), np.uint32)
    starts, terms, counts = count_terms(letters, np.cumsum([*map(len, cleaned)], dtype=np.int64))
    return csr_array((1 + np.log(counts), terms, starts), (len(texts), 2 << TERM_BITS))


def _unit_rows_of(rows: Any, terms: np.ndarray, weights: np.ndarray) -> Any:
    chosen = rows[:, terms].astype(np.float32)
    chosen.data *= weights[chosen.indices]
    lengths = np.sqrt(chosen.multiply(chosen).sum(axis=1, dtype=float))
    chosen.data /= np.repeat(np.maximum(lengths, 1e-30), np.diff(chosen.indptr)).astype(np.float32)
    return chosen
