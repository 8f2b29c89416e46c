"""The distributed learner: what rank 0 decides in a round, and what every rank computes on its shards."""
