import os
import tempfile
from contextlib import ExitStack

import numpy as np
import pytest

from autodal_mpi.storage.sorting import Scratch, Sorter, scramble


@pytest.mark.parametrize("file_count", [1, 8])
@pytest.mark.parametrize(("rows", "block_rows"), [(1, 1), (50, 1000), (3000, 1), (3000, 170), (3000, 1100)])
def test_blocks_come_in_order_while_the_disk_is_given_back(file_count, rows, block_rows):
    keys, values = scramble(np.arange(rows) // 2), np.arange(rows) // 2
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(file_count)]
        sorter, merged = Sorter(*(Scratch(file.fileno()) for file in files)), []
        for part in np.array_split(np.random.default_rng(rows).permutation(rows), 7):
            sorter.add(keys[part], values[part])
        for span in sorter.plan(block_rows):
            sorter.forget_before(span)
            start, (_, block) = sorter.merge(span)
            assert start == len(merged)
            merged += block.tolist()
        left = sum(os.fstat(file.fileno()).st_size for file in files)
    assert merged == values[np.argsort(keys)].tolist()
    if file_count == 8 and rows > 10 * block_rows:
        assert left < 16 * rows / 4
