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


def answer(autodal, page, count):
    answers = {}

    def has_answered():
        for id in page.sync()["ahead"][:1]:
            assert not page.sync((id, Y[int(id)]))["refused"]
            answers[id] = Y[int(id)]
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
    assert (run.audits[0].result["answered"], run.spent) == (6, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"by": "ann,Ann"}, "different names"), ({"overlap": 0.5}, "--overlap"), ({"port": 10**6}, "cannot listen")],
)
def test_bad_options_are_refused(path, options, message):
    with pytest.raises(InputError, match=message):
        api.label(path, **options)
