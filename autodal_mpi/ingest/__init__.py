"""Users' files into a pool."""
