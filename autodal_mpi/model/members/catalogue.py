"""The blend's members by name."""

from autodal_mpi.catalogue import Catalogue

MEMBERS = Catalogue(
    "member",
    "autodal.members",
    {
        "forest": "autodal_mpi.model.members.forest:Forest",
        "focused": "autodal_mpi.model.members.focused:Focused",
        "discriminant": "autodal_mpi.model.members.discriminant:Discriminant",
        "linear": "autodal_mpi.model.members.linear:Linear",
        "gaussian": "autodal_mpi.model.members.gaussian:Gaussian",
        "neural": "autodal_mpi.model.members.neural:Neural",
    },
)
