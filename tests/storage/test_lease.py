import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from autodal_mpi.errors import AutodalError, InputError
from autodal_mpi.storage import lease as leases
from autodal_mpi.storage.atomic import replacing
from autodal_mpi.storage.lease import LEASE_SECONDS, Lease, holder
from autodal_mpi.storage.processes import this_process

HALFWAY_THROUGH_A_SAVE = """
import time
from autodal_mpi.storage import atomic
from autodal_mpi.storage import lease
with lease.Lease("run.h5"), atomic.replacing("run.h5"), atomic.replacing("out.csv"):
    print(flush=True)
    time.sleep(600)
"""
ELSEWHERE = "node7_00000000_41_5"


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_live_job_blocks_and_a_killed_one_does_not(python, tmp_path):
    path = tmp_path / "run.h5"
    with python.start("-c", HALFWAY_THROUGH_A_SAVE) as job:
        try:
            job.stdout.readline()
            for file in tmp_path.iterdir():
                age(file, 10**6)
            with pytest.raises(InputError, match=f"in use by another job .process {job.pid} "), Lease(path):
                pass
            assert str(job.pid) in holder(path)
            assert len(os.listdir(tmp_path)) == 3
        finally:
            job.kill()
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)  # dead, but still a zombie
        assert holder(path) is None
        with Lease(path):
            pass
    assert not os.listdir(tmp_path)


def test_a_reused_process_id_does_not_block(tmp_path):
    (tmp_path / f".run.h5.{this_process()}1.00000000.lease").touch()
    assert holder(tmp_path / "run.h5") is None


def test_another_host_blocks_until_its_lease_runs_out(tmp_path):
    path, mark = tmp_path / "run.h5", tmp_path / f".run.h5.{ELSEWHERE}.00000000.lease"
    mark.touch()
    (tmp_path / f".run.h5.{ELSEWHERE}.00000000.tmp").touch()
    age(mark, LEASE_SECONDS / 2)
    with pytest.raises(InputError, match=r"process 41 on node7.*60 seconds"), Lease(path):
        pass
    with Lease(tmp_path / "run"):
        assert len(os.listdir(tmp_path)) == 3
    age(mark, LEASE_SECONDS + 1)
    with Lease(path):
        pass
    assert not os.listdir(tmp_path)


def test_a_job_that_lost_its_lease_cannot_rename(tmp_path):
    path = tmp_path / "run.h5"
    with Lease(path) as stalled:
        next(tmp_path.glob(".*.lease")).unlink()
        path.write_text("the new owner's")
        with pytest.raises(AutodalError, match="no longer owns"), replacing(path, check=stalled.check) as temporary:
            temporary.write_text("stale")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["the new owner's"]


def test_the_lease_is_renewed_while_the_job_computes(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 0.1)
    with Lease(tmp_path / "run.h5"):
        (mark,) = tmp_path.iterdir()
        os.utime(mark, (0, 0))
        assert any(time.sleep(0.01) or mark.stat().st_mtime for _ in range(6000))


def test_of_jobs_that_start_together_one_wins(tmp_path):
    together = threading.Barrier(4)

    def contend(_):
        together.wait()
        try:
            with Lease(tmp_path / "run.h5"):
                together.wait()
                return True
        except InputError:
            together.wait()
            return False

    with ThreadPoolExecutor(4) as threads:
        assert [sum(threads.map(contend, range(4))) for _ in range(5)] == [1] * 5


def test_a_missing_folder_and_a_target_that_is_no_file_are_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"), Lease(tmp_path / "no" / "run.h5"):
        pass
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"), replacing(tmp_path / "pipe"):
        pass


def test_a_read_only_folder_is_named(python):
    script = """
import os, sys
from autodal_mpi.storage.lease import Lease, holder
if os.getuid() == 0:
    os.setuid(65534)  # root may write anywhere
print(holder(sys.argv[1]))
Lease(sys.argv[1]).__enter__()
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o555)
        result = python("-c", script, f"{folder}/run.h5", status=1)
    assert result.stdout == "None\n"
    assert result.stderr.endswith("run.h5: the folder is read-only (permission denied)\n")
