"""Rows in the form in which the learner reads them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Inputs:
    dense: np.ndarray  # float32, rows x features; there may be no feature
    texts: tuple[np.ndarray, ...] = ()  # for each column of free text, an object array of str
    sparse: "csr_array | None" = None  # float32: a sparse matrix as given, or 0/1 marks for many categories
    groups: np.ndarray | None = None  # int64: a hash of the name of each row's group

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        sparse = None if self.sparse is None else self.sparse[which]
        groups = None if self.groups is None else self.groups[which]
        return type(self)(self.dense[which], tuple(column[which] for column in self.texts), sparse, groups)

    @classmethod
    def joined(cls, parts: "list[Inputs]") -> Self:
        """The rows of all parts, in order."""
        sparse = None
        if parts[0].sparse is not None:
            from scipy.sparse import vstack

            sparse = vstack([part.sparse for part in parts], format="csr")
        texts = tuple(map(np.concatenate, zip(*(part.texts for part in parts), strict=True)))
        groups = [part.groups for part in parts if part.groups is not None]
        dense = np.concatenate([part.dense for part in parts])
        return cls(dense, texts, sparse, np.concatenate(groups) if groups else None)
