"""The query strategies by name."""

from autodal_mpi.query.clusters import PAPER
from autodal_mpi.query.cover import COVER
from autodal_mpi.query.ranked import ENTROPY, MARGIN, RANDOM

STRATEGIES = {"cover": COVER, "paper": PAPER, "margin": MARGIN, "entropy": ENTROPY, "random": RANDOM}
