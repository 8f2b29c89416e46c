"""The round: the controller on rank 0, the shard worker on every rank, and the oracles."""
