import json
import os
import signal
import threading

import pytest

from autodal_mpi.errors import Stopped
from autodal_mpi.parallel.signals import check_stop
from autodal_mpi.parallel.team import lead
from autodal_mpi.parallel.threads import thread_map, threads_open, working_alone


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_results_keep_their_order_at_any_depth(threads):
    with threads_open(threads):
        table = thread_map(lambda i: thread_map(lambda j: sum(thread_map(abs, [-i, -j])), range(i)), range(20))
    assert table == [[i + j for j in range(i)] for i in range(20)]


def test_nested_calls_use_all_the_threads_and_no_more():
    all_busy = threading.Barrier(4, timeout=60)

    def meet(_):
        all_busy.wait()
        return threading.get_ident()

    with threads_open(4):
        groups = thread_map(lambda _: thread_map(meet, range(2)), range(2))
        used = thread_map(lambda _: thread_map(lambda _: threading.get_ident(), range(50)), range(50))
    assert len({thread for group in groups + used for thread in group}) == 4


def test_the_first_failing_item_gives_the_error():
    def fail_from_five(item):
        if item >= 5:
            raise ValueError(item)

    with threads_open(3), pytest.raises(ValueError, match=r"^5$"):
        thread_map(fail_from_five, range(100))


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_between_items_and_the_next_job_is_unaffected(number, monkeypatch):
    monkeypatch.setenv("AUTODAL_THREADS", "1")
    handler, done = signal.getsignal(number), []

    def work(item):
        if item == 2:
            signal.raise_signal(number)
            signal.raise_signal(number)
        done.append(item)

    with pytest.raises(Stopped, match=number.name):
        lead(lambda team: thread_map(work, range(10)))
    assert done == [0, 1, 2]
    assert signal.getsignal(number) == handler
    check_stop()


def test_a_job_may_run_outside_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(lead(lambda team: thread_map(abs, [-1, -2]))))
    thread.start()
    thread.join()
    assert results == [[1, 2]]


LIMITS = """
import json, os, sys, threadpoolctl
from autodal_mpi.parallel.team import lead
from autodal_mpi.parallel.threads import thread_map

def limits(_=None):
    return {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}

def job(team):
    import scipy.linalg, sklearn
    return [limits(), *thread_map(limits, range(8))]

exec(sys.argv[1])
environment = dict(os.environ)
during = lead(job) if sys.argv[2] == "lead" else exec("import scipy.linalg, sklearn")
changed = [name for name, _ in environment.items() ^ os.environ.items() if "THREADS" in name]
print(json.dumps([during, limits(), changed]))
"""


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core allows only one thread anyway")
@pytest.mark.parametrize("loaded_first", ["import numpy", "import sklearn"])
def test_every_blas_and_openmp_has_one_thread_during_a_job_only(python, loaded_first):
    during, after, changed = json.loads(python("-c", LIMITS, loaded_first, "lead", env={"AUTODAL_THREADS": "3"}).stdout)
    _, untouched, _ = json.loads(python("-c", LIMITS, loaded_first, "plain").stdout)
    assert len(untouched) >= 3, "NumPy's BLAS, SciPy's BLAS and scikit-learn's OpenMP"
    assert all(limits == dict.fromkeys(untouched, 1) for limits in during)
    assert (after, changed) == (untouched, [])


AS_A_LIBRARY = """
import os, signal, sys, numpy, threadpoolctl
from autodal_mpi.kernels.compiling import kernel
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import thread_map, threads_open

def limits(_=None):
    return {each["num_threads"] for each in threadpoolctl.threadpool_info()}

def refuse(*args):
    raise SystemExit(f"touched {args}")

before = limits()
os.putenv = os.unsetenv = signal.signal = refuse
with threads_open(Team().threads):
    import scipy.linalg
    assert thread_map(limits, range(4)) == [{1}] * 4
    assert kernel(lambda: 1)() == 1
assert limits() == before
assert "mpi4py" not in sys.modules
"""


def test_threads_and_kernels_alone_touch_no_variable_or_handler_and_start_no_mpi(python, tmp_path):
    (tmp_path / "program.py").write_text(AS_A_LIBRARY)
    python("program.py", ranks=2, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})


def test_a_rank_that_works_alone_borrows_threads_only_meanwhile():
    all_busy = threading.Barrier(3, timeout=60)
    with threads_open(1, while_alone=3):
        with working_alone():
            assert sorted(thread_map(lambda _: all_busy.wait(), range(3))) == [0, 1, 2]
        assert set(thread_map(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}
