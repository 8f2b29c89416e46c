"""Simulating each combination of some settings with several seeds. Every rank runs whole simulations of its own."""

import dataclasses
import hashlib
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.commands import advancing, source
from autodal_mpi.commands.options import Start, Steering
from autodal_mpi.commands.overwriting import check_output, writing_result
from autodal_mpi.commands.parsing import Arguments
from autodal_mpi.commands.tables import deliver_whole, named
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.job import Job
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.parallel.memory import available_per_rank
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.report.comparison import comparison_page
from autodal_mpi.storage import runfile
from autodal_mpi.storage.atomic import write_failure
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.table_writing import NamedColumns

ROUNDS = 20  # of a simulation, unless --batch says otherwise
FIGURES = ("error", "accuracy", "balanced_accuracy", "found", "best_value", "seconds")


@dataclass(frozen=True)
class Replay:
    """One simulation of the comparison."""

    choice: dict[str, str]  # the value of each varied setting
    start: Start
    steering: Steering
    plugins: Plugins

    def file(self, folder: Path, pool: Pool) -> Path:
        """Named by all that decides its rounds, so that only a repeated or widened comparison finds it."""
        facts = [pool.fingerprint, pool.label_fingerprint, self.start.settings, self.start.plan, self.steering]
        return folder / f"seed{self.start.settings.seed}-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}.h5"


def compare(job: Job, given: Arguments, output: Path) -> NamedColumns:
    from autodal_mpi.learner.learner import check_settings, check_space

    table_path, folder = output.with_suffix(".csv"), output.with_suffix(".runs")
    if table_path == output:
        raise InputError(f"-o names the page, such as {output.with_suffix('.html')}; the CSV is written beside it")
    simulations = _simulations(given)
    for path in (output, table_path):
        check_output(path, given.data())
    for each in simulations:
        check_settings(each.start.settings, each.plugins)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise write_failure(folder, error) from error
    job = dataclasses.replace(job, files=RunFiles(folder / "data.h5"))
    with Lease(job.files.run):
        pool = source.open_pool(job, given.data(), given.reading())
        source.discard_other_imports(job.files, pool)
        job.say(*pool.summary())
        for each in simulations:
            if each.start.settings.seed == 0:
                check_space(pool, each.start.settings, each.plugins)
        _simulate_all(job, simulations, folder, pool)
        parts = [_rounds(each, each.file(folder, pool)) for each in simulations]
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    deliver_whole(job.progress, table, table_path)
    with writing_result(output) as temporary:
        page = comparison_page(output.stem, table, list(simulations[0].choice), simulations[0].start.settings)
        temporary.write_text(page, encoding="utf-8")
    job.say(f"wrote {output}")
    return table


def _simulations(given: Arguments) -> list[Replay]:
    varied, seeds, steering = given.varied(), given.seeds(), given.steering()
    if not steering.budget:
        raise InputError("compare needs a --budget of at least 1")
    batch = ":".join(map(str, steering.batch or [math.ceil(steering.budget / ROUNDS)]))
    simulations = []
    for values in itertools.product(*varied.values()):
        choice = dict(zip(varied, values, strict=True))
        for seed in range(seeds):
            own = given.changed({"batch": batch, "seed": seed} | choice)
            simulations.append(Replay(choice, own.start(simulated=True), own.steering(), own.plugins))
    if any(len(set(each.steering.batch or ())) > 1 for each in simulations):
        raise InputError("compare needs one --batch size, not a range, or its curves would not meet at the same labels")
    return simulations


def _simulate_all(job: Job, simulations: list[Replay], folder: Path, pool: Pool) -> None:
    on_pool = [
        dataclasses.replace(each, start=dataclasses.replace(each.start, sources=[pool.path])) for each in simulations
    ]
    tasks = [(each.file(folder, pool), each) for each in on_pool]
    left = [(path, each) for path, each in tasks if not (path.exists() and runfile.load(path).status == "done")]
    job.say(f"{len(tasks):,} simulations, of which {len(left):,} are left to run, in {folder}")
    shares = [left[rank :: job.team.size] for rank in range(job.team.size)]
    memory = job.memory or available_per_rank(job.team)
    try:
        job.team.each(_simulate_share, shares, memory, job.progress.quiet)
    except Stopped as stop:
        raise Stopped(f"{str(stop).splitlines()[0]}\nThe runs are saved. Repeat the command to go on.") from None


def _simulate_share(_: Team, tasks: list[tuple[Path, Replay]], memory: int | None, quiet: bool) -> None:
    for path, each in tasks:
        job = Job(Team(), RunFiles(path), Progress(quiet=True), memory, None, each.plugins)
        error = advancing.begin(job, each.start, each.steering).error
        choice = [f"{name}={value}" for name, value in each.choice.items()]
        Progress(quiet).line(", ".join([*choice, f"seed {each.start.settings.seed}: error {error:.4g}"]))


def _rounds(simulation: Replay, path: Path) -> NamedColumns:
    rounds = runfile.load(path).rounds
    constants: dict[str, Any] = simulation.choice | {"seed": simulation.start.settings.seed}
    columns = [(name, np.full(len(rounds), value)) for name, value in constants.items()]
    columns += [("round", np.arange(len(rounds))), ("labels", rounds["labels"].astype(np.int64))]
    return named(columns + [(name, rounds[name]) for name in FIGURES if name in rounds])
