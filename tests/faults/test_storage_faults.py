import fcntl
import json
import os
import random
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import h5py
import pytest
from small_campaign import LEARNING, ORACLE, RUN, bits, labels, lay_out, leftovers, release

import autodal_mpi

RUN_ON_POOL = ("run", "pool.h5", "-o", "run.h5", *LEARNING, *ORACLE)


def only_message(result):
    assert "Traceback" not in result.stderr
    assert result.stderr.count("autodal: ") == 1, result.stderr
    return result.stderr


def test_a_full_and_then_a_read_only_disk_cost_nothing(autodal, tmp_path, mounts, start_held, unbroken):
    mounts.mount("-t", "tmpfs", "-o", "size=4m", "none", tmp_path)
    folder, inside = lay_out(mounts.seen_inside(tmp_path)), mounts.entering(tmp_path)
    process = start_held(folder, 8, ranks=2, under=inside)
    good = (folder / "run.h5").read_bytes()
    (folder / "spare").write_bytes(bytes(20_000))
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    (folder / "spare").unlink()  # room for the oracle's answers, but not for a run file
    release(folder)
    assert "the disk is full" in only_message(autodal.finish(process, 1))
    assert "the disk is full" in only_message(autodal("resume", "run.h5", under=inside, status=1))

    (folder / "filler").unlink()
    mounts.mount("-o", "remount,ro", "--options-source=disable", "none", tmp_path)
    assert "read-only" in only_message(autodal("resume", "run.h5", ranks=2, under=inside, status=1))
    assert json.loads(autodal("inspect", "run.h5", "--json", under=inside).stdout)["labels"] == 8
    assert (folder / "run.h5").read_bytes() == good
    assert leftovers(folder) == []

    mounts.mount("-o", "remount,rw", "--options-source=disable", "none", tmp_path)
    autodal("resume", "run.h5", under=inside)
    assert bits(folder / "run.h5") == unbroken


def test_kernels_load_when_the_install_and_the_home_are_read_only(python, tmp_path, mounts):
    package, home = Path(autodal_mpi.__file__).parent, tmp_path / "home"
    home.mkdir()
    (home / "program.py").write_text("from autodal_mpi.kernels.compiling import kernel; kernel(lambda: 1)()")
    for path in (package, home):
        mounts.mount("--bind", "-o", "ro", path, path)
    variables = {"HOME": str(home), "XDG_CACHE_HOME": "", "NUMBA_CACHE_DIR": "", "TMPDIR": str(tmp_path)}
    python(home / "program.py", under=mounts.entering(tmp_path), env=variables)
    (cache,) = tmp_path.glob("autodal-numba-*")
    assert any(cache.rglob("*.nbc"))
    assert cache.stat().st_mode & 0o077 == 0


def test_a_pool_lost_during_the_run_is_named_and_can_be_put_back(autodal, folder, start_held, unbroken):
    autodal("import", "data.csv", "-o", "pool.h5")
    pool = folder / "pool.h5"
    whole = pool.read_bytes()
    for harm, cause, ranks in ((lambda: os.truncate(pool, 1000), "truncated", 2), (pool.unlink, "deleted", None)):
        process = start_held(folder, 4, RUN_ON_POOL, ranks=ranks)
        harm()
        release(folder)
        assert f"{pool} was {cause}" in only_message(autodal.finish(process, 1))
        assert leftovers(folder) == []
        pool.write_bytes(whole)
    autodal("resume", "run.h5")
    assert bits(folder / "run.h5") == unbroken


def test_a_damaged_cache_is_rebuilt_and_a_damaged_run_file_is_left_alone(autodal, folder, start_held, unbroken):
    process = start_held(folder, 8)
    process.send_signal(signal.SIGTERM)
    autodal.finish(process, 75)
    release(folder)
    run, rng = folder / "run.h5", random.Random(0)
    whole = run.read_bytes()
    with h5py.File(run) as file:
        a_label = file["labels/class"].id.get_offset()
    for damaged in (whole[: len(whole) // 2], whole[:a_label] + bytes([whole[a_label] ^ 1]) + whole[a_label + 1 :]):
        run.write_bytes(damaged)
        for words, ranks in ((RUN, None), (("resume", "run.h5"), 2)):
            assert "damaged" in only_message(autodal(*words, ranks=ranks, status=2))
            assert run.read_bytes() == damaged

    run.write_bytes(whole)
    entries = sorted((folder / "run.cache").iterdir())
    assert len(entries) > 2
    for entry in entries:
        content = bytearray(entry.read_bytes())
        content[rng.randrange(len(content))] ^= 0x40
        entry.write_bytes(content[: rng.choice([None, 100])])
    autodal("resume", "run.h5", ranks=2)
    assert bits(run) == unbroken


def test_readers_are_welcome_during_a_job_and_a_second_job_is_not(autodal, folder, start_held, unbroken, need):
    process = start_held(folder, 8, ranks=2)
    for words in (RUN, (*RUN, "--force"), ("resume", "run.h5")):
        assert "in use by another job" in only_message(autodal(*words, status=2))
    assert json.loads(autodal("inspect", "run.h5", "--json").stdout)["state"] == "running"
    autodal("report", "run.h5", "-o", "report.html")
    with h5py.File(folder / "run.h5") as held_open:
        release(folder)
        counts = [8]
        while process.poll() is None:
            subprocess.run([need("h5dump"), folder / "run.h5"], check=True, stdout=subprocess.DEVNULL)
            counts.append(len(labels(folder / "run.h5")))
        assert counts == sorted(counts)
        assert len(held_open["labels/row"][:]) == 8
    autodal.finish(process)
    assert bits(folder / "run.h5") == unbroken


def test_no_file_lock_is_ever_needed(autodal, folder):
    """Holding every lock makes locking fail, as it does on some NFS and Lustre mounts."""

    def lock(name):
        file = locks.enter_context(open(folder / name, "r+b"))  # noqa: SIM115
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_EX)

    with h5py.File(folder / "data.h5", "w") as data:
        data["X"] = [[row, row % 7] for row in range(50)]
    with ExitStack() as locks:
        lock("data.h5")
        with pytest.raises(subprocess.CalledProcessError):
            subprocess.run(["flock", "--nonblock", folder / "data.h5", "true"], check=True)
        autodal("import", "data.h5", "-o", "pool.h5")
        lock("pool.h5")
        autodal("run", "pool.h5", "-o", "run.h5", "--batch", 3)
        lock("run.h5")
        autodal("answer", "run.h5", "--record-only")


def test_a_job_that_cannot_fit_says_how_many_ranks_would(autodal, folder):
    def simulate(mebibytes, ranks, status):
        words = ("simulate", "labelled.csv", "-o", "run.h5", "--budget", 0, "--initial", 9)
        return autodal(*words, ranks=ranks, env={"SLURM_MEM_PER_NODE": str(mebibytes)}, status=status)

    needed = int(re.search(r"needs about ([\d,]+) MiB", only_message(simulate(10, None, 2)))[1].replace(",", ""))
    assert "at most 2 per host" in only_message(simulate(needed * 5 // 2, 3, 2))
    simulate(needed * 5 // 2, 2, 0)
