"""The models that are blended with label spreading, one to a file."""
