"""The words of texts, and the pieces of those words, counted under their hashes."""

import numpy as np

from autodal_mpi.kernels.compiling import kernel

TERM_BITS = 20
PIECE = 4  # letters, with a space at each end of the word; pieces of 3 to 5 together did no better
FIRST_IDEOGRAPH = 0x2E80  # from here on, scripts put no space between words, and one or two signs make one
SPACE = 32


@kernel
def count_terms(letters: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """CSR arrays of each text's terms: words below 2**TERM_BITS, and their pieces above.

    `letters` holds code points. Each text runs up to its entry of `ends`, and begins and ends with a space.
    """
    starts = np.zeros(len(ends) + 1, np.int64)
    terms, counts = np.empty(2 * len(letters), np.int32), np.empty(2 * len(letters), np.float32)
    place_of = np.full(2 << TERM_BITS, -1, np.int32)
    prime, spread, shift = np.uint64(1099511628211), np.uint64(0x9E3779B97F4A7C15), np.uint64(64 - TERM_BITS)
    size = begin = 0
    for text in range(len(ends)):
        word = begin  # the space before it
        for at in range(begin + 1, ends[text]):
            ideograph, closes = letters[at] >= FIRST_IDEOGRAPH, letters[at] == SPACE
            for is_piece in range(2):
                if ideograph:
                    first = at - is_piece
                elif is_piece:
                    first = at + 1 - PIECE if at + 1 - PIECE >= word else -1
                else:
                    first = word if closes and at - word > 1 else -1
                if first < 0:
                    continue
                digest = np.uint64(1)
                for letter in letters[first : at + 1]:
                    digest = digest * prime + np.uint64(letter)
                term = np.int64((digest * spread) >> shift) + (is_piece << TERM_BITS)
                if place_of[term] < starts[text]:
                    place_of[term], terms[size], counts[size] = size, term, 0
                    size += 1
                counts[place_of[term]] += 1
            if closes or ideograph:
                word = at
        starts[text + 1], begin = size, ends[text]
    return starts, terms[:size], counts[:size]
