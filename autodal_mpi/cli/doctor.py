"""Show the MPI library, hosts, threads and cache, and say what is wrong. Start it as you would start the job."""

from argparse import ArgumentParser

from autodal_mpi.parallel.diagnosis import diagnose
from autodal_mpi.parallel.team import lead


def add_options(parser: ArgumentParser) -> None:
    """It has none."""


def execute() -> int:
    diagnosis = lead(diagnose)
    lines = [
        *diagnosis.facts,
        *(f"note: {note}" for note in diagnosis.notes),
        *(f"problem: {problem}" for problem in diagnosis.problems),
    ]
    print("\n".join(lines if diagnosis.problems else [*lines, "no problems found"]), flush=True)
    return 1 if diagnosis.problems else 0
