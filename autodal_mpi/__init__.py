"""Distributed active learning that tunes itself. The public functions are in `autodal_mpi.api`."""

__version__ = "0.2.0"
