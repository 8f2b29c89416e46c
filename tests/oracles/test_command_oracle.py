import os
import signal
import time
from pathlib import Path

import pytest
from small_runs import ask, asking, labels_of

from autodal_mpi.errors import Stopped
from autodal_mpi.oracles.calls import Calls
from autodal_mpi.oracles.command import CommandOracle
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease, holder

# One row's oracle: `id` is set before the test's own lines run, and `label` is printed after them.
SCRIPT = "read header; IFS=, read id rest; label=c$id; {}\nprintf 'id,label\\n%s,%s\\n' $id $label"
PROGRAM = """
import os, sys
from autodal_mpi.oracles.calls import Calls
from autodal_mpi.oracles.command import CommandOracle
from autodal_mpi.parallel.process import run_command
from autodal_mpi.parallel.team import lead
from autodal_mpi.progress import Progress
from autodal_mpi.storage import lease
from autodal_mpi.storage import runfile

def job(team):
    with lease.Lease("run.h5") as owned:
        csv = lambda some: f"id,label\\n{some.id[0]},\\n"
        oracle = CommandOracle("sh oracle.sh", 4, None, os.getcwd())
        with Calls(team, runfile.load("run.h5"), owned, oracle, csv, Progress()) as calls:
            calls.answer_batch()

sys.exit(run_command(lambda: lead(job)))
"""


@pytest.fixture
def consult(tmp_path):
    def consult(run, lines, jobs=None, seconds=None):
        (tmp_path / "oracle.sh").write_text(SCRIPT.format(lines) if jobs else lines)
        oracle = CommandOracle("sh oracle.sh", jobs, seconds, str(tmp_path))
        with Lease(tmp_path / "run.h5") as lease, Calls(Team(), run, lease, oracle, csv_of, Progress()) as calls:
            calls.answer_batch()
        return runfile.load(lease.path)

    return consult


def csv_of(questions):
    return "".join(["id,label\n", *(f"{id},\n" for id in questions.id)])


def eventually(condition):
    assert any(condition() or time.sleep(0.02) for _ in range(6000))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_a_whole_batch_is_one_call_and_gaps_are_asked_again(consult, tmp_path):
    run = consult(asking(list("abcd")), "tee -a seen | sed 's/^a,/a,cat/; s/^b,/b,skip/; /^d,/d'")
    assert (tmp_path / "seen").read_text() == "id,label\na,\nb,\nc,\nd,\nid,label\nc,\nd,\n"
    assert run.history.action.tolist() == ["label", "skip", "fail", "fail"]
    assert (labels_of(run), run.excluded.tolist(), run.spent) == ({"a": "cat"}, [1, 2, 3], 4)


def test_answers_are_saved_as_they_arrive_and_stand_in_batch_order(consult):
    # Each row waits until the answer of the next is in the run file, so they arrive last to first.
    wait = '[ $id = 3 ] || until grep -qa "answered in row-$((id + 1))-" ../../run.h5; do sleep 0.02; done'
    run = consult(asking(list("0123")), wait, jobs=4, seconds=120)
    assert run.history.row.tolist() == [3, 2, 1, 0]
    assert run.classes == ["c0", "c1", "c2", "c3"]
    assert run.labels.row.tolist() == run.labels.class_.tolist() == run.labels.features.ravel().tolist() == [0, 1, 2, 3]


def test_each_call_has_its_own_folder_and_log_and_no_more_run_than_asked(consult, tmp_path):
    consult(asking(list("01234")), "touch ../on-$id; ls .. | grep -c ^on- > count; echo log $id >&2; rm ../on-$id", 2)
    for row in range(5):
        folder = tmp_path / "run.oracle" / f"row-{row}-1"
        assert (folder / "oracle.log").read_text() == f"log {row}\n"
        assert int((folder / "count").read_text()) <= 2


def test_a_row_gets_two_tries(consult, tmp_path):
    run = consult(asking(list("0123")), "case $PWD in *row-0-1|*row-1-?) exit 3;; *row-2-?) id=3;; esac", jobs=2)
    assert labels_of(run) == {"0": "c0", "3": "c3"}
    failed = run.history[run.history.action == "fail"]
    assert sorted(failed.row) == [1, 2]
    assert failed.why[failed.row == 1] == "ended with exit status 3 in row-1-2"
    assert len(os.listdir(tmp_path / "run.oracle")) == 7


def test_the_time_limit_ends_a_call_and_its_children(consult, tmp_path):
    with pytest.raises(Stopped, match=r"time limit of 0\.5 s"):
        consult(asking(["0"]), "timeout 600 sleep 600 & echo $! >> ../pids; wait", jobs=1, seconds=0.5)
    pids = (tmp_path / "run.oracle" / "pids").read_text().split()
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("jobs", [None, 2])
@pytest.mark.parametrize("lines", ["echo no licence >&2; exit 1", "echo no licence >&2; echo chatter; exit 0"])
def test_an_oracle_that_fails_on_everything_stops_the_run_and_costs_no_row(consult, jobs, lines, tmp_path):
    with pytest.raises(Stopped, match=r"(?s)every row.*no licence"):
        consult(asking(["0", "1"]), lines, jobs)
    run = runfile.load(tmp_path / "run.h5")
    assert (len(run.history), len(run.waiting)) == (0, 2)
    assert len(consult(run, "", jobs=1).labels) == 2


def test_batches_of_one_survive_bad_rows_but_not_a_broken_oracle(consult):
    run = consult(asking(["0"]), "", jobs=1)
    with pytest.raises(Stopped):
        for row in range(1, 10):
            ask(run, [row], round=row)
            consult(run, "exit 1", jobs=1)
    assert run.excluded.tolist() == [1, 2, 3, 4]


def test_ids_never_reach_the_shell(consult, tmp_path):
    ids = ["$(touch made)", "`touch made`; touch made"]
    assert list(labels_of(consult(asking(ids), "sed 's/,$/,x/'; exit", jobs=None))) == ids
    assert not list(tmp_path.rglob("made"))


@pytest.mark.parametrize(("ranks", "stop"), [(None, signal.SIGKILL), (2, signal.SIGKILL), (2, signal.SIGTERM)])
def test_oracles_end_with_the_run_and_a_resumed_batch_is_the_same(python, tmp_path, ranks, stop):
    with Lease(tmp_path / "run.h5") as lease:
        runfile.save(lease, asking(list("0123")))
    stubborn = 'env > env; [ $id = 3 ] || { trap "" TERM; setsid sleep 600 & echo $$ $! >> ../pids; wait; }'
    (tmp_path / "oracle.sh").write_text(SCRIPT.format(stubborn))
    pids = tmp_path / "run.oracle" / "pids"
    job = python.start("-c", PROGRAM, ranks=ranks)
    try:
        eventually(lambda: len(runfile.load(lease.path).labels) and pids.exists() and pids.read_text().count("\n") == 3)
    finally:
        job.send_signal(stop)
        python.finish(job, 75 if stop == signal.SIGTERM else None)
    eventually(lambda: not any(map(is_running, pids.read_text().split())))
    environments = [path.read_text() for path in tmp_path.glob("run.oracle/*/env")]
    assert not any("PMI_RANK" in text for text in environments)
    guards = {text.partition("AUTODAL_ORACLE_MARK=")[2][:16] for text in environments}
    assert len(guards) == (ranks or 1)

    eventually(lambda: holder(lease.path) is None)
    (tmp_path / "oracle.sh").write_text(SCRIPT.format("[ $id != 3 ] || exit"))
    python("-c", PROGRAM)
    run = runfile.load(lease.path)
    assert (run.classes, run.labels.row.tolist()) == (["c0", "c1", "c2", "c3"], [0, 1, 2, 3])
