"""Query strategies: a shortlist from each shard, then a batch from the shortlists."""
