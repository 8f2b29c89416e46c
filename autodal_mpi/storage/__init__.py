"""Pool, run and model files."""
