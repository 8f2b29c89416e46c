"""These have moved."""

from autodal_mpi.job import OracleFunction, Queries

__all__ = ["OracleFunction", "Queries"]
