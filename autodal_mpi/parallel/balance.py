"""Whether the shards keep the ranks busy."""

import math

WELL_USED = 0.8  # below this share of the ranks' time, the user hears of it


def idle_notes(shards: int, ranks: int) -> list[str]:
    """A line on ranks that would stand idle, if enough would. Each rank works on its shards one after another."""
    turns = math.ceil(shards / ranks)
    used, enough = shards / (turns * ranks), math.ceil(shards / turns)
    if used >= WELL_USED:
        return []
    return [
        f"with {shards:,} shard{'s' * (shards > 1)}, the {ranks:,} ranks are idle for {1 - used:.0%} of the work on "
        f"shards: {enough:,} would do it as fast, or start the run with --shards {turns * ranks}"
    ]
