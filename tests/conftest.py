"""Fixtures that start real processes, alone or under a real launcher."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import small_campaign

BIN = Path(sys.executable).parent
TIMEOUT = 300  # only ends a hang; no test depends on speed

MPI_FLAVOURS = {
    "mpich": (str(BIN / "mpirun"), {}),
    "openmpi": (
        "mpirun.openmpi --oversubscribe --bind-to none",
        {"MPI4PY_MPIABI": "openmpi", "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"},
    ),
}


class Program:
    """Calling it runs the program to its end, and `start` leaves it running. `ranks=N` puts it under `mpirun -n N`."""

    def __init__(self, command, flavour="mpich", folder=None):
        self.command, self.flavour, self.folder = command, flavour, folder

    def words(self, *args, ranks=None):
        launch = [*shlex.split(MPI_FLAVOURS[self.flavour][0]), "-n", ranks] if ranks else []
        return [str(word) for word in (*launch, *self.command, *args)]

    def start(self, *args, ranks=None, env=None, cwd=None, under=(), **options):
        settings = MPI_FLAVOURS[self.flavour][1]
        environment = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", **settings, **(env or {})}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        words = [*map(str, under), *self.words(*args, ranks=ranks)]
        return subprocess.Popen(words, env=environment, cwd=cwd or self.folder, text=True, **streams)

    def __call__(self, *args, status=0, **options):
        """Asserts the exit status, unless `status` is None."""
        return self.finish(self.start(*args, **options), status)

    @staticmethod
    def finish(process, status=0):
        try:
            stdout, stderr = process.communicate(timeout=TIMEOUT)
        finally:
            process.kill()
        assert status in (None, process.returncode), f"exit status {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.02)

    @classmethod
    def wait_until_gone(cls, processes):
        """Takes psutil's processes. An orphan stays a zombie where nothing reaps it."""

        def running(process):
            with suppress(psutil.NoSuchProcess):
                return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

        cls.wait_until(lambda: not any(map(running, processes)))


@pytest.fixture
def flavour():
    """Which MPI `autodal` and `python` use. Ask for `each_mpi` to run a test on both."""
    return "mpich"


def pytest_generate_tests(metafunc):
    if "each_mpi" in metafunc.fixturenames:
        metafunc.parametrize("flavour", MPI_FLAVOURS)


@pytest.fixture
def each_mpi(flavour, need):
    need(shlex.split(MPI_FLAVOURS[flavour][0])[0])
    return flavour


@pytest.fixture(scope="session")
def need():
    """`need("h5dump")` gives a program's path. Without it the test is skipped, or in CI fails."""

    def find(program):
        path = shutil.which(program)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        return path

    return find


@pytest.fixture
def autodal(flavour, tmp_path):
    """`autodal("simulate", ..., ranks=2, status=0)` in the test's own folder."""
    return Program([BIN / "autodal"], flavour, tmp_path)


@pytest.fixture
def python(flavour, tmp_path):
    return Program([sys.executable], flavour, tmp_path)


@pytest.fixture(scope="session")
def shared_autodal():
    """For fixtures that outlive one test; pass `cwd`."""
    return Program([BIN / "autodal"])


@pytest.fixture(scope="session")
def new_environment(tmp_path_factory):
    """`new_environment("pip", "arguments")` gives the bin folder of a new one, which borrows this one's libraries."""

    def make(*requirements, borrows=True):
        folder = tmp_path_factory.mktemp("environment")
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", *requirements], check=True)
        if borrows:
            (packages,) = folder.glob("lib/*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def unbroken(shared_autodal, tmp_path_factory):
    """The bits of the small campaign when one process runs it without a break."""
    folder = small_campaign.lay_out(tmp_path_factory.mktemp("unbroken"))
    shared_autodal(*small_campaign.RUN, cwd=folder)
    assert len(small_campaign.labels(folder / "run.h5")) == small_campaign.BUDGET
    return small_campaign.bits(folder / "run.h5")
