"""Random sequences of asking, answering, correcting, skipping, kills and restarts, against a plain dictionary."""

import json
import os
import random
import subprocess

import pytest
from small_runs import ask, asking

from autodal_mpi.errors import InputError
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease

# Dies by SIGKILL at its Nth operation on a file, which reaches every step of the lease and the save.
WORKER = """
import json, os, signal, sys
from autodal_mpi.labels.answers import record_answers
from autodal_mpi.storage import runfile
from autodal_mpi.storage.lease import Lease

def record(answers, calls):
    def count(frame, event, function):
        nonlocal calls
        if event == "c_call" and function.__name__ in ("write", "fsync", "replace", "unlink", "utime", "open", "close"):
            calls -= 1
            if calls < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count)
    with Lease("run.h5") as lease:
        run = runfile.load("run.h5")
        record_answers(run, answers)
        runfile.save(lease, run)
    os._exit(0)

for line in sys.stdin:
    if not (child := os.fork()):
        record(*json.loads(line))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


class Model:
    def __init__(self, labels=(), history=()):
        self.labels, self.history = dict(labels), list(history)

    def after(self, answers, pending):
        """Within one file the pending batch comes first."""
        new = Model(self.labels, self.history)
        for row in sorted(answers, key=lambda row: pending.index(row) if row in pending else len(pending)):
            name = "" if answers[row] == "skip" else answers[row]
            if [name] != [label for other, _, label in new.history if other == row][-1:]:
                new.history.append((row, "skip" if not name else "correct" if row in new.labels else "label", name))
                new.labels[row] = name
                if not name:
                    del new.labels[row]
        return new

    def holds_in(self, run):
        history = zip(run.history.row.tolist(), run.history.action, run.history.label, strict=True)
        labels = zip(run.labels.row.tolist(), run.names(run.labels.class_), strict=True)
        answered = {row for row, _, _ in self.history}
        return (
            list(history) == self.history
            and list(labels) == list(self.labels.items())
            and run.labels.features.ravel().tolist() == list(self.labels)
            and set(run.excluded) == answered - set(self.labels)
            and run.spent == len(answered)
            and set(run.waiting.row) == set(run.pending.row) - answered
        )


@pytest.mark.parametrize("seed", range(4))
def test_the_file_always_holds_what_was_acknowledged(seed, python, tmp_path):
    dice, path, model, asked = random.Random(seed), tmp_path / "run.h5", Model(), set()
    with Lease(path) as lease:
        runfile.save(lease, asking([]))
    outcomes = set()
    with python.start("-c", WORKER, stdin=subprocess.PIPE, env={"OPENBLAS_NUM_THREADS": "1"}) as worker:
        for step in range(50):
            with Lease(path) as lease:  # a restart, which a killed owner must not block
                run = runfile.load(path)
                if not step % 5:
                    ask(run, dice.sample(sorted(set(range(60)) - set(run.history.row)), 4), round=step // 5)
                    run.drop_unused_classes()
                    runfile.save(lease, run)
            assert os.listdir(tmp_path) == ["run.h5"]
            pending = run.pending.row.tolist()
            asked |= set(pending)
            rows = {*dice.sample(pending, dice.randint(0, 2)), dice.choice(sorted(asked))}
            answers = {row: dice.choice(["a", "b", "c", "skip"]) for row in rows}
            with pytest.raises(InputError):
                record_answers(run, answers | {99: "a"})
            assert model.holds_in(run)

            print(json.dumps([answers, dice.choice([10**6, dice.randrange(100)])]), file=worker.stdin, flush=True)
            status, run = int(worker.stdout.readline()), runfile.load(path)
            outcomes.add(status)
            if status == 0 or not model.holds_in(run):
                model = model.after(answers, pending)
            assert model.holds_in(run)
    assert outcomes == {0, -9}
