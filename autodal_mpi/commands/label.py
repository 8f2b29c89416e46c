"""`autodal label`: rank 0 serves the live page from a thread, and all ranks fit between the answers."""

import dataclasses
import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from autodal_mpi.campaign.live import LiveCampaign
from autodal_mpi.commands import advancing
from autodal_mpi.commands.options import Steering
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.job import Job
from autodal_mpi.labels import queries_file
from autodal_mpi.labels.annotators import people_named
from autodal_mpi.labels.answers import this_user
from autodal_mpi.labels.class_names import skip_word
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.progress import Progress
from autodal_mpi.report.labelling import live_page
from autodal_mpi.serve.desk import Desk
from autodal_mpi.serve.web import LOOPBACK, Site, listen
from autodal_mpi.storage import runfile
from autodal_mpi.storage.run import Run

OVERLAP = 0.2
IDLE_SECONDS = 10.0  # without an answer, after which every row's prediction is stored
_LOOK_SECONDS = 0.2  # between looks for signals, and for other commands' answers
_PORTS = range(20_000, 30_000)


@dataclass(frozen=True)
class Serving:
    people: Sequence[str]
    overlap: float | None
    host: str | None
    port: int | None


def label(job: Job, serving: Serving, steering: Steering, moved: Sequence[Any]) -> advancing.Standing:
    with advancing.reopened(job, steering, moved) as campaign:
        run, host = campaign.run, serving.host or LOOPBACK
        if not job.asks_person(campaign.plan):
            raise InputError(
                f"{job.files.run} is answered by its own labels or an oracle. "
                "`autodal run` with no --oracle hands a run to a person."
            )
        people = _people(run, serving)
        live = LiveCampaign(dataclasses.replace(job, progress=Progress(quiet=True)), campaign.lease, run, campaign.pool)
        desk = Desk(job.files.run, run, live.pool, people, OVERLAP if serving.overlap is None else serving.overlap)
        pages = {person: live_page(run, job.files.run, person, skip_word(run)) for person in people}
        site = Site(desk, pages, [host, socket.gethostname()])
        runfile.save(live.lease, run)
        with (
            listen(host, serving.port, _PORTS[int(run.created * 1000) % len(_PORTS)]) as listener,
            site.serving(listener),
        ):
            # Not through the log: these are secrets, and are needed under --quiet too.
            print(*_invitation(host, listener.getsockname()[1], site.tokens), sep="\n", flush=True)
            with suppress(Stopped):
                _fit_until_stopped(live, desk)
        live.catch_up()
        runfile.save(live.lease, run)
        queries_file.write(job.files, run, live.pool)
    job.say(f"stopped, with {len(run.labels):,} labels saved. Go on with: {job.files.command('label')}")
    return advancing.standing_of(job, run)


def _fit_until_stopped(live: LiveCampaign, desk: Desk) -> None:
    run, last_news = live.run, time.monotonic()
    live.start()
    while True:
        check_stop()
        desk.news.clear()
        answers = desk.answers
        if live.catch_up():
            desk.publish(run, answers)
            last_news = time.monotonic()
        if not run.fit_is_current or (not desk.spare_rows() and live.could_ask_more()):
            live.refill(desk.held(), desk.rows_wanted(len(run.history) - (run.fit.events if run.fit else 0)))
        elif run.predicted is None and (time.monotonic() - last_news > IDLE_SECONDS or not len(run.waiting)):
            live.store_predictions()
        else:
            desk.news.wait(_LOOK_SECONDS)
            continue
        desk.publish(run, answers)


def _people(run: Run, serving: Serving) -> list[str]:
    """One unnamed person, if none is named."""
    people = people_named(run, list(serving.people))
    if "" in people or len(set(people)) < len(people):
        raise InputError("--by takes different names, such as ann,bob")
    if serving.overlap is not None and not 0 <= serving.overlap <= max(len(people) - 1, 0):
        raise InputError(
            "--overlap is the number of further answers per row: from 0 to one less than the people in --by"
        )
    return people or [""]


def _invitation(host: str, port: int, tokens: dict[str, str]) -> list[str]:
    machine = socket.gethostname()
    name = {"0.0.0.0": machine, "::": machine}.get(host, f"[{host}]" if ":" in host else host)
    lines = [
        f"{person or 'Open'}{':' * bool(person)} http://{name}:{port}/?token={token}"
        for person, token in tokens.items()
    ]
    if host not in (LOOPBACK, "localhost", "::1"):
        lines.append("This is plain HTTP: whoever can watch the network can read the rows and the links.")
    elif {"SSH_CONNECTION", "SLURM_JOB_ID"} & os.environ.keys():
        login, user = os.environ.get("SLURM_SUBMIT_HOST", machine), this_user().partition("@")[0]
        jump = f"-J {user}@{login} " * (login != machine)
        lines.append(f"From your own computer, first: ssh -N -L {port}:{name}:{port} {jump}{user}@{machine}")
    return [*lines, "Ctrl-C stops the server. Each answer is saved as it is given."]
