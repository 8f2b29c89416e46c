"""A real browser, and run files of any shape made without learning anything."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from autodal_mpi.report.curves import Tally
from autodal_mpi.settings import Settings
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease
from autodal_mpi.storage.run import DataSource, Doubts, LastFit, Map, Predictions, Rows, Run

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def start_browser(need, tmp_path_factory):
    """Each start is a new process with the same profile, like a person's browser on another day."""
    chromium, profile = need("chromium"), tmp_path_factory.mktemp("profile")
    with sync_playwright() as playwright:
        yield lambda: playwright.chromium.launch_persistent_context(profile, executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def browser(start_browser):
    holder = SimpleNamespace(context=start_browser())

    def restart():
        holder.context.close()
        holder.context = start_browser()

    holder.restart = restart
    yield holder
    holder.context.close()


@pytest.fixture
def visit(browser):
    """`with visit(path) as page:` fails if the page logs an error, opens a dialog or asks for any other address."""

    @contextmanager
    def open_page(path):
        page, faults = browser.context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        yield page
        page.close()
        assert not faults

    return open_page


@pytest.fixture
def awkward_names():
    return [
        "</script><u>a</u>",
        "<img src=x onerror=alert(1)>",
        '"><u a="',
        "</title></style><!--",
        "=1+1",
        "a,b;c 'd' &amp;",
        "__proto__",
        "心室",
    ]


def invented_run(names, rounds, batch=4, rows=3000, truth=False):
    """Returns the run and its predictions. Only `k` affects the loss, and the first label is doubted."""
    random = np.random.default_rng(0)
    run = Run(Settings(), DataSource("0" * 16, rows, 2, ["pool.csv"]), options={"budget": rounds * batch})
    true = np.arange(rows) % len(names)
    run.classes = list(names)
    asked = np.arange(rounds * batch)
    ids = [f"{names[true[row]]}#{row}" for row in asked]
    answered = Rows.of(asked, id=ids, features=np.zeros((len(asked), 2)), source="oracle")
    run.record(answered, run.names(true[asked]), "test", "test")
    if not rounds:
        return run, None

    tried = [(at, k, mu) for at in range(rounds) for k, mu in random.random((12, 2))]
    run.search.extend(
        [{"round": at, "loss": (k - 0.3) ** 2 + 1 / (at + 2), "params/k": k, "params/mu": mu} for at, k, mu in tried]
    )
    doubt, suggested = np.where(asked == 0, 0.9, 0.1), np.where(asked == 0, 1, true[asked])
    fit = LastFit(len(run.history), {"k": 7, "mu": 0.01, "scaling": names[0]}, {}, {})
    run.add_round(fit, {}, [], np.zeros(10))
    run.doubts = Doubts.of(asked, label=run.names(true[asked]), doubt=doubt, suggested=run.names(suggested))
    figures = {"labels": batch * np.arange(1, rounds + 1), "seconds": np.full(rounds, 1.5)}
    figures |= {"moved": random.uniform(0.5, 1, rounds) / np.arange(1, rounds + 1) ** 0.5}
    figures |= {"phase/search": np.ones(rounds), "phase/spread": np.full(rounds, 0.5)}
    if truth:
        figures |= {"error": 0.5 / np.arange(1, rounds + 1) ** 0.4, "accuracy": np.full(rounds, 0.875)}
    run.rounds.columns = figures

    scores = np.exp(random.normal(size=(rows, len(names))) + 3 * np.eye(len(names))[true])
    probability = (scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)
    block = Predictions(probability.argmax(axis=1), probability, np.zeros(rows, bool))
    position = 5 * random.normal(size=(len(names), 2))[true] + random.normal(size=(rows, 2))
    run.overview = Map.of(np.arange(rows), position=position, class_=block.classes)
    if truth:
        tally = Tally(names, names)
        tally.add(true, block)
        run.truth = tally.result()
    run.finished = "the budget is spent"
    return run, [block]


@pytest.fixture
def invent():
    return invented_run


@pytest.fixture
def saved(tmp_path):
    def save(run, predictions=None, name="run.h5"):
        with Lease(tmp_path / name) as lease:
            runfile.save(lease, run, predictions)
        return tmp_path / name

    return save
