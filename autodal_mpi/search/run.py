"""Drive a search: the cache of evaluated settings, and the budget."""

import math
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from autodal_mpi.search.protocol import SearchMaker, Trial
from autodal_mpi.search.space import Params, Space, Value

PATIENCE = 8  # generations of nothing but repeats before a random setting is tried instead


def minimise(
    make_search: SearchMaker,
    space: Space,
    evaluate: Callable[[list[Params]], Sequence[float]],
    *,
    seed: int | Sequence[int],
    evaluations: int,
    seconds: float | None = None,
    starts: Sequence[Mapping[str, Value]] = (),
) -> list[Trial]:
    """Return distinct settings and their losses in the order evaluated, `starts` first.

    There are exactly `evaluations` of them, unless the space is smaller or `seconds` run out. The clock is read between
    generations, so the same call with `evaluations` set to the number returned gives the same trials.
    """
    began = time.monotonic()
    rng = np.random.default_rng(seed)
    search = make_search(space, rng)
    budget = min(evaluations, space.size)
    cache: dict[tuple[Value, ...], Trial] = {}
    generation = list({space.key(params): params for params in space.complete(starts)}.values()) or search.ask()
    idle = 0
    while generation:
        keys = [space.key(params) for params in generation]
        new = [pair for pair in dict(zip(keys, generation, strict=True)).items() if pair[0] not in cache]
        new = new[: int(budget) - len(cache)]
        if new:
            for (key, params), loss in zip(new, evaluate([dict(params) for _, params in new]), strict=True):
                cache[key] = Trial(params, math.inf if math.isnan(loss) else float(loss))
        if len(cache) >= budget or (seconds is not None and time.monotonic() - began >= seconds):
            break
        search.tell([cache[key] for key in keys])
        idle = 0 if new else idle + 1
        if idle < PATIENCE:
            generation = search.ask()
        else:
            drawn = (space.sample(1, rng) for _ in range(100 * len(cache)))
            generation = next((one for one in drawn if space.key(one[0]) not in cache), [])
    return list(cache.values())
