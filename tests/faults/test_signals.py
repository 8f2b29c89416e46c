import signal

import psutil
import pytest
from small_campaign import LEARNING, RUN, asked, bits, held, labels, leftovers, release


def test_each_signal_stops_the_run_and_its_oracles_and_loses_nothing(autodal, folder, start_held, unbroken):
    for ranks, number, times in ((2, signal.SIGUSR1, 2), (None, signal.SIGINT, 2), (3, signal.SIGTERM, 1)):
        process = start_held(folder, 4, ranks=ranks)
        oracles = [psutil.Process(pid) for pid in held(folder)]
        for _ in range(times):
            process.send_signal(number)
        stderr = autodal.finish(process, 75).stderr
        assert stderr.count(f"stopped by {number.name}") == 1
        assert "autodal resume run.h5" in stderr
        autodal.wait_until_gone(oracles)
        assert len(labels(folder / "run.h5")) == len(asked(folder)) - len(oracles)
        assert leftovers(folder) == []
    release(folder)
    autodal("resume", "run.h5")
    assert bits(folder / "run.h5") == unbroken


@pytest.mark.parametrize(("flavour", "number"), [("mpich", signal.SIGINT), ("openmpi", signal.SIGUSR1)])
def test_a_signal_during_a_search_that_has_no_end_stops_it(autodal, folder, flavour, number, need):
    need("mpirun.openmpi")
    endless = ("--initial", 30, "--search", "random", "--evaluations", 10**6)
    process = autodal.start("simulate", "labelled.csv", "-o", "run.h5", *LEARNING, *endless, ranks=2)
    autodal.wait_until(lambda: (folder / "run.h5").exists() or process.poll() is not None)
    process.send_signal(number)
    assert f"stopped by {number.name}" in autodal.finish(process, 75).stderr
    assert len(labels(folder / "run.h5")) == 30


def test_a_stream_of_signals_still_gives_status_75(autodal, folder):
    process = autodal.start(*RUN)
    autodal.wait_until(lambda: asked(folder) or process.poll() is not None)
    autodal.wait_until(lambda: process.send_signal(signal.SIGTERM) or process.poll() is not None)
    autodal.finish(process, 75)
