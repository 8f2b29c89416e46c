"""Jobs on four hosts that talk by TCP over slow links, which `make test-hosts` lays out."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from small_campaign import ORACLE_JOBS, RUN, bits, held, hold_after, labels, lay_out, release

# These tests cut links, and must never do that to a real network.
pytestmark = pytest.mark.skipif("THROWAWAY_HOSTS" not in os.environ, reason="run `make test-hosts`")

RSH = Path(__file__).with_name("rsh")
SCENARIOS = Path(__file__).parents[1] / "parallel/scenarios.py"
HOSTS = ("node1", "node2", "node3", "node4")
TIMEOUT = 5
VARIABLES = {"AUTODAL_HOST_TIMEOUT": str(TIMEOUT), "AUTODAL_THREADS": "1", "UCX_TLS": "tcp,self", "FI_PROVIDER": "tcp"}
GRACE = 10  # that the manual allows after the timeout


@pytest.fixture
def across(flavour, autodal):
    """Makes a Program start its ranks on `hosts`."""

    def spread(program, hosts=HOSTS):
        options = {
            "mpich": ["-launcher", "rsh", "-launcher-exec", RSH, "-hosts", ",".join(hosts)],
            "openmpi": [
                *("--mca", "plm_rsh_agent", RSH, "--mca", "btl", "tcp,self", "--host", ",".join(hosts)),
                *(word for name in ("MPI4PY_MPIABI", *VARIABLES) for word in ("-x", name)),
            ],
        }[flavour]
        return type(program)([*options, *program.command], flavour, program.folder)

    yield spread
    for host in HOSTS:
        send(processes_on(host), signal.SIGKILL)
        set_link(host, "up")
    for host in HOSTS:
        autodal.wait_until(lambda host=host: subprocess.run([RSH, host, "true"], check=False).returncode == 0)
        subprocess.run(["ip", "-netns", host, "neighbour", "flush", "all"], check=True)


def set_link(host, state):
    subprocess.run(["ip", "link", "set", host.replace("node", "port"), state], check=True)


def server_on(host):
    return int(Path(os.environ["THROWAWAY_HOSTS"], f"{host}.pid").read_text())


def processes_on(host):
    """All but the one that serves rsh."""
    found = []
    for pid in map(int, subprocess.check_output(["ip", "netns", "pids", host]).split()):
        with suppress(psutil.NoSuchProcess):
            found += [psutil.Process(pid)] if pid != server_on(host) else []
    return found


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def ranks_on(hosts):
    return [process for host in hosts for process in processes_on(host) if process.name() == "autodal"]


def start_held(program, folder):
    hold_after(folder, 8)
    # As in a batch job. Open MPI's mpirun on a host with no rank would wait for a lost one.
    on_first_host = ["nsenter", "--target", server_on(HOSTS[0]), "--net", "--uts", "--mount", "env", "-C", folder]
    job = program.start(*RUN, ranks=len(HOSTS), env=VARIABLES, under=on_first_host * (program.flavour == "openmpi"))
    program.wait_until(lambda: len(held(folder)) == ORACLE_JOBS or job.poll() is not None)
    assert job.poll() is None, job.communicate()
    return job


def test_the_hosts_are_apart(autodal, across, each_mpi):
    shown = across(autodal)("doctor", ranks=4, env=VARIABLES).stdout
    assert all(f"host {host}: 1 rank(s)" in shown for host in HOSTS), shown
    started = time.monotonic()
    subprocess.run([RSH, "node1", "true"], check=True)
    assert time.monotonic() - started > 0.004, "two round trips over a link with a delay of 1 ms"


def test_a_job_that_is_suspended_for_longer_than_the_timeout_gives_one_hosts_bits(autodal, across, tmp_path, unbroken):
    job = start_held(across(autodal), lay_out(tmp_path))
    ranks = ranks_on(HOSTS)
    send(ranks, signal.SIGSTOP)
    time.sleep(TIMEOUT + 1)
    send(ranks, signal.SIGCONT)
    release(tmp_path)
    autodal.finish(job)
    assert bits(tmp_path / "run.h5") == unbroken


def test_a_busy_rank_is_not_taken_for_lost_and_a_program_may_finalize_mpi(python, across, each_mpi):
    program = across(python, HOSTS[:2])
    assert (
        program(SCENARIOS, "slow_then_finalized_by_hand", TIMEOUT + 1, ranks=2, env=VARIABLES).stdout.count("finalized")
        == 2
    )


LOSSES = [("mpich", "node3", "cut off"), ("openmpi", "node3", "dies"), ("mpich", "node1", "dies")]
if "SOAK" in os.environ:
    LOSSES = [(mpi, host, how) for mpi in ("mpich", "openmpi") for host in HOSTS[1:] for how in ("cut off", "dies")]
    LOSSES += [("mpich", HOSTS[0], how) for how in ("cut off", "dies")]


@pytest.mark.parametrize(("flavour", "lost", "how"), LOSSES)
def test_a_lost_host_ends_the_job_in_time_and_the_others_resume_it(autodal, across, tmp_path, unbroken, lost, how):
    job = start_held(across(autodal), lay_out(tmp_path))
    ranks, answered = ranks_on(HOSTS), labels(tmp_path / "run.h5")
    assert len(ranks) == len(HOSTS)
    set_link(lost, "down")
    if how == "dies":
        send(processes_on(lost), signal.SIGKILL)
    lost_at = time.monotonic()
    ended = autodal.finish(job, None)
    autodal.wait_until_gone(ranks)
    print(f"ended after {time.monotonic() - lost_at:.1f} s with status {ended.returncode}:\n{ended.stderr}")
    assert time.monotonic() - lost_at < TIMEOUT + GRACE
    assert ended.returncode != 0
    assert f"host {lost} (rank {HOSTS.index(lost)}) has not been heard for {TIMEOUT} seconds" in ended.stderr
    assert answered.items() <= labels(tmp_path / "run.h5").items()

    release(tmp_path)
    if lost == HOSTS[0]:  # in place of waiting a minute for its lease to lapse
        (lease,) = tmp_path.glob(".*.lease")
        os.utime(lease, (0, 0))
    others = [host for host in HOSTS if host != lost]
    across(autodal, others)("resume", "run.h5", ranks=len(others), env=VARIABLES)
    assert bits(tmp_path / "run.h5") == unbroken
