import json
import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

SCENARIOS = Path(__file__).with_name("scenarios.py")


def common_result(folder, ranks):
    results = [json.loads(path.read_text()) for path in folder.glob("result-*.json")]
    assert results == [results[0]] * ranks
    return results[0]


def test_calls_reach_every_rank_and_every_rank_gets_the_result(python, each_mpi, tmp_path):
    python(SCENARIOS, "basics", ranks=3)
    result = common_result(tmp_path, 3)
    assert result["counts"] == [[0, 2], [1, 2], [2, 2]]
    assert result["nested"] == [[0, 10], [1, 10], [2, 10]]
    assert result["second job"] == [[0, 1], [1, 1], [2, 1]]
    assert result["bytes"] > 0
    assert max(result["idle"]) < 0.2, "CPU seconds used during a wait of one second"


@pytest.mark.parametrize("ranks", [None, 1])
def test_one_process_needs_no_mpi(python, tmp_path, ranks):
    python(SCENARIOS, "basics", ranks=ranks, env={"SLURM_NTASKS": "4"})
    result = common_result(tmp_path, 1)
    assert (result["counts"], result["bytes"], result["mpi"]) == ([[0, 2]], 0, False)


def test_a_rank_is_sent_its_own_item_and_no_other(python, each_mpi, tmp_path):
    python(SCENARIOS, "own_items", ranks=3)
    lengths, shared, received = zip(*common_result(tmp_path, 3), strict=True)
    assert (lengths, shared) == ((5, 0, 300_000), ("shared",) * 3)
    assert received[1] < 1000


def test_a_stream_is_shared_in_order_and_rank_0_takes_what_its_reading_leaves_time_for(python):
    shares = python(SCENARIOS, "shared_streams", ranks=3, env={"AUTODAL_THREADS": "1"}).stdout.split()
    when_idle, when_reading = map(float, shares)
    assert when_reading < 0.1 < 0.25 < when_idle < 0.4


def test_the_critical_path_sums_the_slowest_rank_of_each_step_and_no_waiting(python):
    assert float(python(SCENARIOS, "uneven_work", ranks=3).stdout) == pytest.approx(0.1 + 0.2 + 0.15, abs=0.04)


def test_a_command_can_print_its_critical_path(autodal):
    (line,) = autodal("--version", ranks=2, env={"AUTODAL_CRITICAL_PATH": "1"}).stderr.splitlines()
    assert float(line.removeprefix("critical path: ").removesuffix(" s")) > 0


def test_a_message_of_many_pieces_travels_both_ways(python, each_mpi):
    assert python(SCENARIOS, "there_and_back", 3, 70_001, ranks=2).stdout == "3000009 True\n"


@pytest.mark.skipif("SOAK" not in os.environ, reason="needs 12 GiB of memory; `make soak` runs it")
def test_a_message_over_2_gib_travels_both_ways(python, each_mpi):
    assert python(SCENARIOS, "there_and_back", 2150, ranks=2).stdout == "2150006450 True\n"


def test_any_failure_is_raised_alike_on_every_rank(python, each_mpi, tmp_path):
    python(SCENARIOS, "failures", ranks=3)
    unloadable = "ValueError: invalid literal for int() with base 10: 'not a number'"
    assert common_result(tmp_path, 3) == {
        "bad input": "InputError: bad input on rank 2",
        "bug": "ZeroDivisionError: division by zero",
        "exit": "AutodalError: rank 2 failed: SystemExit(0)",
        "odd exception": "AutodalError: rank 2 failed: NeedsTwoArguments('odd exception')",
        "result cannot be sent": "TypeError: cannot pickle 'generator' object",
        "result cannot be loaded": unloadable,
        "argument cannot be loaded": unloadable,
        "item cannot be loaded": unloadable,
        "too few items": "ValueError: 2 items for 3 ranks",
        "all ranks": "InputError: bad input on rank 0",
        "rank 0 alone": "InputError: bad input on rank 0",
        "one rank signalled": "Stopped: stopped by SIGUSR1",
    }


def test_a_command_reports_a_failure_once(python, each_mpi):
    stderr = python(SCENARIOS, "command", "bad input", ranks=3, status=2).stderr
    assert stderr.count("bad input") == 1
    assert "Traceback" not in stderr


def test_a_bug_shows_one_traceback_with_its_rank_and_line(python):
    stderr = python(SCENARIOS, "command", "bug", ranks=3, status=1).stderr
    assert stderr.count("ZeroDivisionError") == 1
    assert "On rank 1" in stderr
    assert "return 1 / 0" in stderr


def test_a_killed_rank_ends_the_job(python, each_mpi):
    assert python(SCENARIOS, "command", "killed", ranks=3, status=None).returncode != 0


@pytest.mark.parametrize("rank", [0, 1])
def test_a_crash_before_mpi_starts_ends_the_job(python, each_mpi, rank):
    result = python(SCENARIOS, "crash_before_lead", rank, ranks=2, status=None)
    assert result.returncode != 0
    assert "crashed early" in result.stderr


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_has_left_is_named(python, rank):
    assert f"rank {rank} ended" in python(SCENARIOS, "exit_between_jobs", rank, ranks=2, status=1).stderr


def test_a_step_that_never_checks_for_a_stop_is_cut_off(python):
    processes = [python.start(SCENARIOS, "deaf", ranks=ranks) for ranks in (None, 2)]
    for process in processes:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGTERM)
    for process in processes:
        assert python.finish(process, 75).stderr.count("stopped by SIGTERM") == 1


def test_ranks_do_not_outlive_a_killed_launcher(python, each_mpi):
    launcher = python.start(SCENARIOS, "deaf", ranks=2)
    launcher.stdout.readline()
    ranks = psutil.Process(launcher.pid).children(recursive=True)
    launcher.kill()
    python.finish(launcher, -signal.SIGKILL)
    assert len(ranks) >= 2
    python.wait_until_gone(ranks)


def test_a_launcher_of_the_other_mpi_is_refused(python, each_mpi, need):
    need("mpirun.openmpi")
    other = {
        "mpich": {"MPI4PY_MPIABI": "openmpi"},
        "openmpi": {"MPI4PY_MPIABI": "mpich", "LD_LIBRARY_PATH": f"{sys.prefix}/lib"},
    }[each_mpi]
    result = python(SCENARIOS, "deaf", ranks=2, env=other, status=2)
    assert result.stderr.count("the launcher does not match the MPI library") == 1
    assert "started" not in result.stdout


def test_a_missing_library_is_reported_once_per_host(python):
    stderr = python(SCENARIOS, "deaf", ranks=3, env={"MPI4PY_LIBMPI": "/no/such/libmpi.so"}, status=1).stderr
    assert stderr.count("no MPI library could be loaded") == 1


def test_a_message_survives_an_ascii_locale(python):
    program = "from autodal_mpi.parallel.process import run_command; run_command(lambda: print(chr(235)))"
    assert python("-c", program, env={"PYTHONIOENCODING": "ascii"}).stdout == "\\xeb\n"


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_launcher_that_gives_a_port_and_no_size_starts_one_job(autodal, ranks):
    shown = autodal("doctor", under=[autodal.words(ranks=1)[0], "-pmi-port", "-n", ranks]).stdout
    assert (shown.count("ranks: "), shown.count(f"ranks: {ranks}\n")) == (1, 1)


def test_a_launcher_that_gives_no_size_is_refused_if_the_library_cannot_join_it(autodal, need):
    need("mpirun.openmpi")
    launcher = [autodal.words(ranks=1)[0], "-pmi-port", "-n", 2]
    result = autodal("doctor", under=launcher, env={"MPI4PY_MPIABI": "openmpi"}, status=2)
    assert "started 2 or more processes" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("variable", ["PALS_RANKID", "ALPS_APP_PE"])
def test_only_the_first_of_ranks_that_find_themselves_alone_does_the_job(autodal, variable):
    assert "ranks: 1" in autodal("doctor", env={variable: "0"}).stdout
    assert "does not match the MPI library" in autodal("doctor", env={variable: "3"}, status=2).stderr
    assert "ranks: 1" in autodal("doctor", env={variable: "3", "AUTODAL_ONE_PROCESS": "1"}).stdout
