"""These have moved."""

from autodal_mpi.job import Job, OracleFunction, Queries

__all__ = ["Job", "OracleFunction", "Queries"]
