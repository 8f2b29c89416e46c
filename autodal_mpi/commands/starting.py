"""The run that `simulate` or `run` works on: a new one, or the one that the same command began."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.campaign.testing import HeldOutRows
from autodal_mpi.commands import source
from autodal_mpi.commands.options import Start, Steering
from autodal_mpi.commands.overwriting import is_run_file, paths_among, refuse_inputs
from autodal_mpi.errors import InputError
from autodal_mpi.job import Job
from autodal_mpi.labels.answers import has_unrecorded, this_user
from autodal_mpi.labels.carry import carry_labels
from autodal_mpi.labels.class_names import data_classes, declare_classes
from autodal_mpi.labels.files import RunFiles
from autodal_mpi.labels.queries_file import refuse_unrecorded
from autodal_mpi.oracles.simulation import Simulation
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.class_names import known_classes
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.plan import SELF, Plan
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Rows, Run
from autodal_mpi.storage.text import listed

_AFRESH = "Choose another -o, or add --force to set it aside and start afresh."


def start(job: Job, lease: Lease, asked: Start, steering: Steering) -> tuple[Run, Pool]:
    """Nothing but the cache is written until every option, and the data, has been accepted."""
    files, sources, settings, options = job.files, asked.sources, asked.settings, asked.reading
    for written in (files.run, files.page, files.queries):
        refuse_inputs(written, sources)
    if files.run.exists() and not files.run.is_file():
        raise InputError(f"cannot write {files.run}: it is not a regular file")
    for path in filter(is_run_file, paths_among(sources)):
        raise InputError(f"{path} is a run file, not data. Continue it with: {RunFiles(path).command('resume')}")
    plan = steering.applied_to(asked.plan)
    run = None if asked.force else _earlier_run(files, settings, plan)
    if run is None:
        from autodal_mpi.learner.learner import check_settings, check_space

        check_settings(settings, job.plugins)
        pool = source.open_pool(job, sources, options)
    else:
        first = DataOptions.from_json(run.data.options)
        options = _as_first_read(options, first)
        pool = source.open_pool(job, sources, options, run if options == first else None)
    _refuse_late_options(pool, options)
    if pool.schema.options.task != settings.task:
        raise InputError(f"{pool.path} was imported with --task {pool.schema.options.task}, so the run needs that too")
    if run and not source.is_same_data(run, pool):
        raise InputError(
            f"{files.run} was started on other data, or the data has changed. To carry its labels over, use "
            f"-o NEW.h5 --labels {files.run}. {_AFRESH}"
        )
    job.say(*pool.summary())
    if run is None:
        check_space(pool, settings, job.plugins)
    data, is_new = source.describe(pool, sources, options), run is None
    if run is None:
        run = Run(settings, data)
        plan.changed(label_fingerprint=pool.label_fingerprint).store(run)
    else:
        job.say(f"continuing {files.run}, which has {len(run.labels):,} labels")
        run.data = data
        # Unlike `resume`, this command never starts a program that it does not name.
        Plan.of(run).without_oracle().store(run)
    steer(job, run, steering)
    Plan.of(run).changed(test=tuple(map(os.path.abspath, paths_among(job.test)))).store(run)
    if is_new:
        _give_labels(run, pool)
        _check_sought(run, pool)
        if job.test:
            HeldOutRows(run, pool, job.test)
    if asked.labels:
        job.say(*carry_labels(run, pool, asked.labels))
    check_own_labels(run)
    if is_new:
        _make_way(job, lease, run)
    return run, pool


def steer(job: Job, run: Run, steering: Steering) -> None:
    """Apply the options that may change during a run."""
    plan = steering.applied_to(Plan.of(run))
    if job.function and plan.simulated:
        raise InputError("a simulation answers from its own labels, and takes no oracle function")
    if job.function and plan.budget is None:
        raise InputError("an oracle function needs a budget, or it would label every row")
    if plan.recall and run.settings.find is None:
        raise InputError("--recall needs a run that was started with --find CLASS")
    plan.store(run)
    if steering.classes is not None:
        if run.numeric:
            raise InputError("--classes does not go with --task number")
        declare_classes(run, steering.classes)
    if not reason_to_stop(plan, run):
        run.finished = ""


def check_own_labels(run: Run) -> None:
    plan = Plan.of(run)
    if plan.oracle == SELF and plan.room(run) and not len(run.labels):
        source = "add --initial N" if plan.simulated else "label a few rows of the data first"
        raise InputError(f"--oracle self needs some labels to start from; {source}")


def _earlier_run(files: RunFiles, settings: Settings, plan: Plan) -> Run | None:
    if _is_empty(files.run):
        return None
    run = runfile.load(files.run)
    old, new = _fixed(run.settings, Plan.of(run)), _fixed(settings, plan)
    differences = [_difference(name, old[name], new[name]) for name in old if old[name] != new[name]]
    if not differences:
        return run
    if not len(run.rounds):  # it never got going, often because of the very setting that has now been mended
        return None
    raise InputError(
        f"{files.run} was started with other settings: {'; '.join(differences)}. "
        f"Continue it as it is with `{files.command('resume')}`. {_AFRESH}"
    )


def _as_first_read(options: DataOptions, first: DataOptions) -> DataOptions:
    """More classes may be declared during a run. That must not change how the data's own labels are read."""
    unknown = first.unknown if options.classes and options.unknown is None else options.unknown
    return dataclasses.replace(options, classes=first.classes, unknown=unknown)


def _fixed(settings: Settings, plan: Plan) -> dict[str, Any]:
    names = ("simulated", "initial", "noise", "sampler")
    return dataclasses.asdict(settings) | {name: getattr(plan, name) for name in names}


def _difference(name: str, old: Any, new: Any) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        text = " ".join(map("=".join, value.items())) if isinstance(value, dict) else "" if value is None else value
        return str(text) or "not given"

    if name == "simulated":
        return f"the command was `{'simulate' if old else 'run'}`"
    if name == "members":
        return "--member gave other members, or other parameters for them"
    if name in ("warm_starts", "builtin_starts"):
        return "--warm-start gave other hyperparameters"
    option = {"overrides": "--set", "sampler": "the sampler"}.get(name, "--" + name.replace("_", "-"))
    return f"{option} was {shown(old)} and is now {shown(new)}"


def _refuse_late_options(pool: Pool, options: DataOptions) -> None:
    for name, value in vars(dataclasses.replace(options, classes=())).items():  # classes also bind the answers
        if value and value not in (getattr(DataOptions(), name), getattr(pool.schema.options, name)):
            flag = name.replace("_", "-")
            raise InputError(f"{pool.path} is already a pool, so --{flag} comes too late; give it to `autodal import`")


def _give_labels(run: Run, pool: Pool) -> None:
    if Plan.of(run).simulated:
        Simulation(run, pool).give_initial()
        return
    rows, labels = pool.given_labels()
    if len(rows):
        names = run.names(labels) if run.numeric else np.array(data_classes(run, pool), object)[labels]
        run.record(Rows.in_pool(pool, rows, source="given"), names, this_user(), "in the data")


def _check_sought(run: Run, pool: Pool) -> None:
    """Where all classes are known from the start, a misspelt `--find` would search for ever."""
    if run.settings.find is None:
        return
    classes = data_classes(run, pool) if Plan.of(run).simulated else run.classes if run.classes_fixed else None
    if classes and known_classes([run.settings.find], classes)[0] not in classes:
        raise InputError(f"--find {run.settings.find} is none of the classes, which are {listed(sorted(set(classes)))}")


def _make_way(job: Job, lease: Lease, run: Run) -> None:
    """Rename whatever an earlier run left in the way, if it may hold an answer."""
    files = job.files
    if _is_empty(files.run) or _is_blank(files):
        refuse_unrecorded(files, run)
        return
    aside = RunFiles(runfile.set_aside(lease))
    job.say(f"renamed the earlier {files.run} to {os.path.relpath(aside.run)}")
    if files.queries.exists() and not aside.queries.exists():
        files.queries.rename(aside.queries)


def _is_empty(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _is_blank(files: RunFiles) -> bool:
    try:
        earlier = runfile.load(files.run)
    except InputError:
        return False
    return not len(earlier.history) and not has_unrecorded(earlier, files.queries)
