import os
import socket


def test_it_shows_the_library_hosts_threads_and_cache(autodal, each_mpi, tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "compiled"), "AUTODAL_THREADS": "1000"}
    shown = autodal("doctor", ranks=2, env=variables).stdout
    assert shown.count({"mpich": "MPI library: MPICH", "openmpi": "MPI library: Open MPI"}[each_mpi]) == 1
    assert f"host {socket.gethostname()}: 2 rank(s), 1000 thread(s)" in shown
    assert f"compiled code cache: {tmp_path / 'compiled'}" in shown
    assert "runs 2000 threads on" in shown


def test_a_process_alone_gets_only_the_cores_it_is_bound_to(autodal):
    shown = autodal("doctor", under=["taskset", "--cpu-list", min(os.sched_getaffinity(0))]).stdout
    assert "1 rank(s), 1 thread(s)" in shown
    assert shown.endswith("no problems found\n")


def test_ranks_that_would_not_find_each_others_files_are_a_problem(autodal, tmp_path):
    shown = autodal("doctor", ":", "-n", 1, "-wdir", tmp_path.parent, "autodal", "doctor", ranks=1, status=1).stdout
    assert "problem: ranks start in different folders" in shown
