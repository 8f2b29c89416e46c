import itertools

import pytest
from learner_rig import Rig

from autodal_mpi.parallel.threads import threads_open


@pytest.fixture
def rig(tmp_path):
    numbers = itertools.count()
    with threads_open(1):
        yield lambda *data, **settings: Rig(tmp_path / f"pool-{next(numbers)}.h5", *data, **settings)


@pytest.fixture(params=["auto", "paper"])
def method(request):
    return request.param
