"""The query strategies by name."""

from autodal_mpi.catalogue import Catalogue

STRATEGIES = Catalogue(
    "--query",
    "autodal.strategies",
    {
        "cover": "autodal_mpi.query.cover:COVER",
        "paper": "autodal_mpi.query.clusters:PAPER",
        "margin": "autodal_mpi.query.ranked:MARGIN",
        "entropy": "autodal_mpi.query.ranked:ENTROPY",
        "random": "autodal_mpi.query.ranked:RANDOM",
        "find": "autodal_mpi.query.find:FIND",
        "variance": "autodal_mpi.query.values:VARIANCE",
        "level": "autodal_mpi.query.values:LEVEL",
        "best": "autodal_mpi.query.values:BEST",
    },
)
