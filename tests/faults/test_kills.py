"""kill -9 at seeded moments. `make soak` raises the number of campaigns, each killed five times, from 1 to 40."""

import os
import random
import shutil
import time
from contextlib import suppress

import psutil
import pytest
from small_campaign import BATCH, ORACLE_JOBS, RUN, asked, bits, labels, lay_out, leftovers, true_label

from autodal_mpi import api

CAMPAIGNS = 40 if "SOAK" in os.environ else 1
RANKS = (None, 2, 3)


def moment_in(phase, folder, rng):
    """A sign that the phase has begun, and how many seconds to let it go on."""
    before, saves = len(asked(folder)), set()
    old, more = set(leftovers(folder)), rng.randint(1, 3)

    def saving():
        saves.update(set(folder.glob(".run.h5.*.tmp")) - old)
        return len(saves) > more

    return {
        "start": (lambda: True, rng.uniform(0.05, 0.8)),
        "import": (lambda: any(folder.glob("run.cache/*pool*")), rng.uniform(0, 0.01)),
        "search": (lambda: len(asked(folder)) >= (before // BATCH + 1) * BATCH, rng.uniform(0.03, 0.15)),
        "oracle": (lambda: len(asked(folder)) >= before + more, rng.uniform(0, 0.01)),
        "save": (saving, rng.uniform(0, 0.003)),
    }[phase]


def kill_during(phase, ranks, autodal, folder, rng):
    """False if the command ended first."""
    if phase == "import":
        shutil.rmtree(folder / "run.cache", ignore_errors=True)  # else an earlier import would be used again
    begun, delay = moment_in(phase, folder, rng)
    process = autodal.start(*RUN, ranks=ranks, cwd=folder)
    launcher, victims = psutil.Process(process.pid), []
    while process.poll() is None and not begun():
        victims = victims if len(victims) == (ranks or 0) else ranks_of(launcher)
        time.sleep(0.0005)
    time.sleep(delay)
    with suppress(psutil.NoSuchProcess):
        rng.choice([launcher, *(victims or ranks_of(launcher))]).kill()
    killed = autodal.finish(process, None).returncode != 0
    autodal.wait_until(lambda: not working_in(folder))
    return killed


def ranks_of(launcher):
    with suppress(psutil.NoSuchProcess):
        return [child for child in launcher.children(recursive=True) if child.name() == "autodal"]
    return []


def working_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))]


def check_answers(folder, saved_before):
    """A slot gets its next row only once its last answer is on disk, so only calls in flight may be missing."""
    if not (folder / "run.h5").exists():
        assert not asked(folder)
        return {}
    assert api.inspect(folder / "run.h5")["state"] != "running"
    saved = labels(folder / "run.h5")
    assert saved == {row: true_label(row) for row in {*saved, *saved_before}}
    assert len(asked(folder) - set(saved)) <= ORACLE_JOBS
    return saved


@pytest.mark.parametrize("seed", range(CAMPAIGNS))
def test_a_run_killed_in_every_phase_ends_with_the_bits_of_an_unbroken_one(autodal, tmp_path, unbroken, seed):
    rng = random.Random(seed)
    for attempt in range(5):  # a brief phase can pass unseen
        folder, saved, ranks, kills = lay_out(tmp_path / f"attempt-{attempt}"), {}, rng.choice(RANKS), 0
        for phase in ["start", "import", *rng.sample(["search", "oracle", "save"], 3)]:
            kills += kill_during(phase, ranks, autodal, folder, rng)
            saved = check_answers(folder, saved)
            ranks = rng.choice([other for other in RANKS if other != ranks])
        autodal("resume", "run.h5", ranks=ranks, cwd=folder)
        assert bits(folder / "run.h5") == unbroken
        assert leftovers(folder) == []
        if kills == 5:
            return
    pytest.fail("the kills kept missing their phases")


def test_answers_survive_a_kill_straight_after_they_are_acknowledged(autodal, folder):
    autodal("run", "data.csv", "-o", "run.h5", "--batch", 6)
    rows = [int(line.split(",")[0]) for line in (folder / "run.queries.csv").read_text().splitlines()[1:]]
    (folder / "answers.csv").write_text("id,label\n" + "".join(f"{row},{true_label(row)}\n" for row in rows))
    process = autodal.start("answer", "run.h5", "answers.csv")
    assert "6" in process.stdout.readline()
    process.kill()
    autodal.finish(process, None)
    assert labels(folder / "run.h5") == {row: true_label(row) for row in rows}
