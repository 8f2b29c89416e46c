"""The distributed round: what rank 0 decides, and what every rank computes on its shards."""
