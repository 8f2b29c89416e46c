"""`--refill`, through the API and with real calls."""

import signal
from collections import Counter

import h5py
import numpy as np
import pytest
from small_campaign import labels, lay_out, true_label

from autodal_mpi import api
from autodal_mpi.errors import InputError, Stopped
from autodal_mpi.oracles.runner import Order
from autodal_mpi.oracles.workers import Workers
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage import runfile

SCRIPT = """id=$(tail -n 1 | cut -d , -f 1); label=$(echo abc | cut -c $((id % 3 + 1)))
cd "$AUTODAL_DIRECTORY"; echo $id >>asked
{}
printf 'id,label\\n%s,%s\\n' $id $label
"""
OPTIONS = {"oracle": "sh oracle.sh", "oracle_jobs": 3, "refill": True, "evaluations": 2, "quiet": True}
WORDS = ("run", "data.csv", "-o", "run.h5", "--oracle", "sh oracle.sh", "--refill", "--evaluations", 2)


@pytest.fixture
def oracle(tmp_path, monkeypatch):
    monkeypatch.chdir(lay_out(tmp_path))
    return lambda lines="": (tmp_path / "oracle.sh").write_text(SCRIPT.format(lines))


def calls(folder):
    return Counter(map(int, (folder / "asked").read_text().split()))


def ended(folder):
    return [int(path.parent.name.split("-")[1]) for path in folder.glob("run.oracle/*/.unrecorded")]


def assert_spent_exactly(folder, budget):
    answers = labels(folder / "run.h5")
    assert (len(answers), answers) == (budget, {row: true_label(row) for row in calls(folder)})
    run = runfile.load(folder / "run.h5")
    assert (run.status, len(run.unlabelled), run.rounds["labels"][-1]) == ("done", 0, budget)


@pytest.mark.parametrize("ranks", [None, 2])
def test_one_slow_call_holds_up_no_other_and_the_model_learns_meanwhile(oracle, autodal, tmp_path, ranks):
    """The first call to begin ends only when all the rest of the budget has been asked."""
    oracle("mkdir slow 2>/dev/null && until [ $(wc -l <asked) = 120 ]; do sleep 0.05; done; sleep 0.02")
    autodal(*WORDS, "--oracle-jobs", 2, "--budget", 120, "--oracle-timeout", 200, ranks=ranks)
    assert_spent_exactly(tmp_path, 120)
    assert set(calls(tmp_path).values()) == {1}
    with h5py.File(tmp_path / "run.h5") as run:
        assert len(set(run["labels/round"])) > 2


def test_no_more_calls_run_at_once_than_asked_and_a_small_pool_is_used_up(oracle, tmp_path):
    (tmp_path / "data.csv").write_text("".join((tmp_path / "data.csv").read_text().splitlines(True)[:51]))
    oracle("touch on-$id; ls | grep -c ^on- >>counts; sleep 0.02; rm on-$id")
    api.run("data.csv", "run.h5", budget=80, **OPTIONS)
    assert_spent_exactly(tmp_path, 50)
    assert max(map(int, (tmp_path / "counts").read_text().split())) in (2, 3)


def test_failing_rows_get_two_tries_and_count_against_the_budget(oracle, tmp_path):
    oracle("[ $((id % 4)) = 0 ] && exit 1")
    api.run("data.csv", "run.h5", budget=60, **OPTIONS)
    run, made = runfile.load(tmp_path / "run.h5"), calls(tmp_path)
    assert (run.spent, len(made), run.status) == (60, 60, "done")
    assert made == {row: 1 + (row % 4 == 0) for row in made}
    assert run.excluded.tolist() == sorted(row for row in made if row % 4 == 0)


def test_a_broken_oracle_stops_the_run_early_and_costs_no_row(oracle, tmp_path):
    oracle("exit 1")
    with pytest.raises(Stopped, match="No row was marked as failed"):
        api.run("data.csv", "run.h5", budget=250, batch=5, **OPTIONS)
    assert runfile.load(tmp_path / "run.h5").spent == 0
    assert len(calls(tmp_path)) < 100


def test_measurements_are_not_taken_for_classes(oracle, tmp_path):
    oracle("label=$id.4567")
    with pytest.raises(InputError, match="is kept in"):
        api.run("data.csv", "run.h5", budget=250, **OPTIONS)
    assert runfile.load(tmp_path / "run.h5").classes == []


@pytest.mark.parametrize("refill", ["--refill", "--no-refill"])
def test_calls_that_end_while_rank_0_is_busy_survive_its_death(oracle, autodal, tmp_path, refill):
    """A stopped process stands for one in a long fit."""
    oracle("until [ -e go ]; do sleep 0.02; done")
    job = autodal.start(*WORDS, refill, "--oracle-jobs", 3, "--budget", 12, "--batch", 12)
    autodal.wait_until(lambda: len(calls(tmp_path)) == 3 or job.poll() is not None)
    job.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    autodal.wait_until(lambda: len(ended(tmp_path)) >= 3)
    paid_for = ended(tmp_path)
    job.kill()
    autodal.finish(job, -signal.SIGKILL)
    api.resume("run.h5", quiet=True)
    assert_spent_exactly(tmp_path, 12)
    assert {calls(tmp_path)[row] for row in paid_for} == {1}
    assert ended(tmp_path) == []


def test_the_reserve_is_begun_with_no_word_from_rank_0(autodal, tmp_path):
    workers = Workers(Team(), 2)
    for row in range(7):
        workers.give(Order(row, "echo done", "", tmp_path / f"run.oracle/row-{row}", None, {}, None, ""))
    try:
        workers.exchange()
        autodal.wait_until(lambda: len(ended(tmp_path)) == 7)
    finally:
        workers.close(everywhere=True)


def test_a_persons_answer_about_a_running_row_stands(oracle, autodal, tmp_path):
    oracle("mkdir slow 2>/dev/null && echo $id >slow/id && until [ -e go ]; do sleep 0.02; done; sleep 0.1")
    job = autodal.start(*WORDS, "--oracle-jobs", 2, "--budget", 250)
    autodal.wait_until(lambda: len(calls(tmp_path)) > 5 or job.poll() is not None)
    row = int((tmp_path / "slow/id").read_text())
    (tmp_path / "mine.csv").write_text(f"id,label\n{row},{true_label(row + 1)}\n")
    api.answer("run.h5", "mine.csv", record_only=True, quiet=True)
    autodal.wait_until(lambda: row in labels(tmp_path / "run.h5"))
    (tmp_path / "go").touch()
    autodal.wait_until(lambda: (tmp_path / f"run.oracle/row-{row}-1/stdout.csv").read_text())
    asked = len(calls(tmp_path))
    autodal.wait_until(lambda: len(labels(tmp_path / "run.h5")) > asked + 2 or job.poll() is not None)
    job.terminate()
    autodal.finish(job, None)
    assert labels(tmp_path / "run.h5")[row] == true_label(row + 1)


def test_an_audit_is_a_batch(oracle, tmp_path):
    oracle()
    api.run("data.csv", "run.h5", budget=9, **OPTIONS)
    api.audit("run.h5", size=20, quiet=True)
    assert np.count_nonzero(runfile.load(tmp_path / "run.h5").labels.source == "audit") == 20
