"""The blend's members by name."""

from typing import Any

from autodal_mpi.catalogue import Catalogue

MEMBERS = Catalogue(
    "member",
    "autodal.members",
    {
        "forest": "autodal_mpi.model.members.forest:Forest",
        "focused": "autodal_mpi.model.members.focused:Focused",
        "discriminant": "autodal_mpi.model.members.discriminant:Discriminant",
        "linear": "autodal_mpi.model.members.linear:Linear",
        "logistic": "autodal_mpi.model.members.logistic:Logistic",
        "gaussian": "autodal_mpi.model.members.gaussian:Gaussian",
        "process": "autodal_mpi.model.members.process:Process",
        "neural": "autodal_mpi.model.members.neural:Neural",
    },
)


def installed_member(name: str) -> Any:
    """The entry is a `Member` or a scikit-learn estimator, or the class of one."""
    from autodal_mpi.model.members.estimator import EstimatorMember

    member = MEMBERS.get(name)
    member = member() if isinstance(member, type) else member
    return member if hasattr(member, "held_out") else EstimatorMember(name, member, {})
