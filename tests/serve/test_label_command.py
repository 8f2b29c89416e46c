"""`autodal label` as a real process, with the learner behind it."""

import signal

import numpy as np
import psutil
import pytest
from live_server import Client, command
from small_runs import labels_of

from autodal_mpi import api
from autodal_mpi.errors import InputError
from autodal_mpi.storage import runfile

X = np.random.default_rng(0).normal(size=(300, 3))
Y = np.where(X[:, 0] > 0, "right", "left")


@pytest.fixture
def path(tmp_path):
    np.savez(tmp_path / "data.npz", X=X)
    api.run(tmp_path / "data.npz", tmp_path / "run.h5", batch=8, budget=24, evaluations=1, quiet=True)
    return tmp_path / "run.h5"


def read_queries(path):
    queries = path.with_name("run.queries.csv")
    return queries.read_text().splitlines() if queries.exists() else []


def answer(autodal, page, count, truth=Y):
    answers = {}

    def has_answered():
        for id in page.sync()["ahead"][:1]:
            assert not page.sync((id, truth[int(id)]))["refused"]
            answers[id] = truth[int(id)]
        return len(answers) == count

    autodal.wait_until(has_answered)
    return answers


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_run_is_labelled_to_its_budget_through_a_kill(autodal, path, ranks):
    with command(autodal, "--quiet", env={"SSH_CONNECTION": "any"}) as (process, (link,), text):
        listening = [each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert [ip for ip, _ in listening] == ["127.0.0.1"] and f"ssh -N -L {listening[0].port}:127.0.0.1:" in text
        answers = answer(autodal, Client(link), 11)
    assert labels_of(runfile.load(path)) == answers

    with command(autodal, ranks=ranks) as (process, (again,), _):
        assert again != link
        own = next(str(row) for row in range(300) if str(row) not in answers)
        api.answer(path, {own: Y[int(own)]}, record_only=True)
        with pytest.raises(InputError, match="in use by another job"):
            api.answer(path, {own: Y[int(own)]})
        page = Client(again)
        autodal.wait_until(lambda: page.sync()["standing"]["labels"] == 12)
        answers |= answer(autodal, page, 24 - runfile.load(path).spent)
        autodal.wait_until(lambda: runfile.load(path).status == "done")
        assert not page.sync()["ahead"] and page.sync()["standing"]["finished"] == "the budget is spent"
        process.send_signal(signal.SIGTERM)
        assert "labels saved" in autodal.finish(process).stdout
    run = runfile.load(path)
    assert (labels_of(run), run.spent) == (answers | {own: Y[int(own)]}, 24)
    assert len(run.rounds) > 3 and np.mean(api.export(path)["label"] == Y) > 0.85


def test_an_audit_is_answered_live(autodal, path):
    api.answer(path, {id: Y[int(id)] for id in runfile.load(path).waiting.id})
    sample = api.audit(path, 6).waiting
    with command(autodal) as (process, (link,), _):
        assert Client(link).sync()["decks"][0]["guesses"] is None
        assert list(answer(autodal, Client(link), 6)) == sample
        process.send_signal(signal.SIGINT)
        autodal.finish(process)
    run = runfile.load(path)
    assert not set(sample) & {line.partition(",")[0] for line in read_queries(path)}
    assert (run.audits[0].result["answered"], run.spent) == (6, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "ann,Ann"}, "different names"), ({"overlap": 0.5}, "--overlap"), ({"port": 10**6}, "cannot listen")],
)
def test_bad_options_are_refused(path, options, message):
    with pytest.raises(InputError, match=message):
        api.label(path, **options)


def test_numbers_are_labelled_live(autodal, tmp_path):
    api.run(X, path := tmp_path / "run.h5", task="number", budget=16, batch=4, evaluations=1, quiet=True)
    with command(autodal) as (process, (link,), _):
        answer(autodal, Client(link), 16, X[:, 0].astype(str))
        process.send_signal(signal.SIGINT)
        autodal.finish(process)
    assert np.std(api.export(path)["label"] - X[:, 0]) < 0.5


def test_a_search_goes_on_to_its_recall(autodal, tmp_path):
    truth = np.where(X[:, 0] > 1.5, "rare", "common")
    api.run(X, path := tmp_path / "run.h5", find="rare", recall=0.5, batch=10, evaluations=1, quiet=True)
    with command(autodal) as (_, (link,), _):
        page = Client(link)

        def is_done():
            page.sync(*((id, truth[int(id)]) for id in page.sync()["ahead"]))
            return page.sync()["standing"]["finished"]

        autodal.wait_until(is_done)
        found = page.sync()["standing"]["found"]
    run = runfile.load(path)
    assert found == f"{np.sum(truth[run.labels.row] == 'rare')} rare" and len(run.labels) < 200
    assert not run.is_open(run.evidence["drawn"][:5]).any()
