"""The labelling server: in this process with no learner behind it, or as a real command."""

import json
import re
import urllib.request
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import numpy as np
from small_runs import run_on

from autodal_mpi.ingest.importing import import_pool
from autodal_mpi.labels.class_names import skip_word
from autodal_mpi.progress import Progress
from autodal_mpi.report.labelling import live_page
from autodal_mpi.serve.desk import Desk
from autodal_mpi.serve.web import LOOPBACK, Site, listen
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.options import DataOptions
from autodal_mpi.storage.run import Questions

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def waiting_run(folder, data=None, classes=("cat", "dog"), source="oracle", guess=None, settings=None, **options):
    """A saved run that asks about every row."""
    data = np.arange(80.0).reshape(40, 2) ** 2 if data is None else data
    pool = import_pool([data], folder / "pool.h5", DataOptions(**options), Progress(quiet=True))
    run = run_on(pool)
    run.settings, run.classes, run.data.paths = settings or Settings(), list(classes), [str(folder / "pool.h5")]
    hints = {"guess": guess or (classes[-1] if classes else ""), "confidence": 0.87}
    run.ask(Questions.in_pool(pool, np.arange(pool.rows), source=source, chosen=source == "oracle", **hints))
    with Lease(folder / "run.h5") as lease:
        runfile.save(lease, run)
    return run, pool


@contextmanager
def serving(folder, run, pool, people=("",), overlap=0.0, port=0):
    """`refresh()` stands for a fit that leaves the queue as it is."""
    path = folder / "run.h5"
    desk = Desk(path, run, pool, list(people), overlap)
    site = Site(desk, {person: live_page(run, path, person, skip_word(run)) for person in people}, [])
    with listen(LOOPBACK, port, 0) as listener, site.serving(listener):
        port = listener.getsockname()[1]
        links = {person: f"http://{LOOPBACK}:{port}/?token={token}" for person, token in site.tokens.items()}

        def refresh():
            answers = desk.answers
            desk.publish(runfile.load(path), answers)

        yield SimpleNamespace(links=links, link=links[people[0]], port=port, desk=desk, refresh=refresh)


@contextmanager
def command(autodal, *words, **options):
    """`autodal label run.h5`: gives its process, its links, and all that it printed before serving."""
    process, text = autodal.start("label", "run.h5", *words, **options), ""
    try:
        while "Ctrl-C" not in text:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            text += line
        yield process, re.findall(r"http://\S+", text), text
    finally:
        process.kill()
        process.communicate()


class Client:
    """Does what a page does."""

    def __init__(self, link, tab="tab"):
        self.address, _, self.token = link.partition("?token=")
        self.tab, self.orders = tab, count(1)

    def sync(self, *answers, holding=(), **changes):
        given = [
            {"id": id, "label": label, "tab": self.tab, "order": next(self.orders), "age": 0} | changes
            for id, label in answers
        ]
        body = {"tab": self.tab, "answers": given, "holding": list(holding), "passed": [], "have": []}
        request = urllib.request.Request(
            self.address + "sync", json.dumps(body).encode(), {"Authorization": f"Bearer {self.token}"}
        )
        with DIRECT.open(request, timeout=120) as response:
            return json.load(response)
