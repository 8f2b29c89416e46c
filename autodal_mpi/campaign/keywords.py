"""These have moved."""

from autodal_mpi.campaign.job import OracleFunction, Queries

__all__ = ["OracleFunction", "Queries"]
