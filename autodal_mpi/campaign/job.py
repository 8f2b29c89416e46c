"""What one command works with and the run file does not keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autodal_mpi.campaign.keywords import FilePath, OracleFunction, memory_of
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage.plan import Plan


@dataclass(frozen=True)
class Job:
    team: Team
    files: RunFiles
    progress: Progress
    memory: int | None
    function: OracleFunction | None
    sampler: Any

    @classmethod
    def of(cls, team: Team, run: FilePath, keywords: Mapping[str, Any]) -> "Job":
        function = keywords["oracle"] if callable(keywords.get("oracle")) else None
        progress = Progress(quiet=keywords.get("quiet", False))
        return cls(team, RunFiles(Path(run)), progress, memory_of(keywords), function, keywords.get("sampler"))

    def asks_person(self, plan: Plan) -> bool:
        return not (plan.simulated or plan.oracle or self.function)

    def say(self, *lines: str) -> None:
        for line in lines:
            self.progress.line(line)
