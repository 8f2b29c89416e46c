import pytest

from autodal_mpi.learner.shards import SHARD_ROWS, Sharding
from autodal_mpi.settings import Settings


@pytest.mark.parametrize(("rows", "count"), [(1, 1), (SHARD_ROWS, 1), (2 * SHARD_ROWS + 1, 4), (2_188_920, 64)])
def test_the_usual_number_of_shards_is_a_power_of_two(rows, count):
    assert Sharding.of(rows, Settings()).count == count


def test_a_size_or_a_number_that_is_asked_for_is_kept():
    assert Sharding.of(2500, Settings(shard_rows=1000)).count == Sharding.of(10**6, Settings(shards=3)).count == 3
