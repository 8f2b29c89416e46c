"""The package as a user installs it, away from the checkout and with no MPI library."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import small_campaign

ROOT = Path(__file__).parents[1]
ISOLATED = {"MPI4PY_LIBMPI": "/no/such/libmpi.so", "PYTHONPATH": ""}


def call(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def files_of(package):
    return {path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def repository(tmp_path_factory, need):
    """A copy of the working tree, so that uncommitted changes are tested and the build leaves nothing here."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "autodal_mpi", folder / "autodal_mpi", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m."]):
        call(need("git"), *words, cwd=folder)
    return folder


@pytest.fixture
def install(new_environment):
    def installed(requirement):
        programs = new_environment("--no-deps", requirement)
        (package,) = programs.parent.glob("lib/*/site-packages/autodal_mpi")
        assert files_of(package) == files_of(ROOT / "autodal_mpi")
        return [programs / "autodal"]

    return installed


def test_a_wheel_runs_a_campaign_and_its_report(repository, tmp_path, autodal, install):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    autodal.command = install(*tmp_path.glob("*.whl"))
    small_campaign.lay_out(tmp_path)
    autodal("simulate", "labelled.csv", "-o", "run.h5", "--budget", 8, "--batch", 4, env=ISOLATED)
    autodal("report", "run.h5", "-o", "report.html", env=ISOLATED)
    assert len(small_campaign.labels(tmp_path / "run.h5")) == 8
    names = [line.split()[0] for line in autodal("script", env=ISOLATED).stdout.splitlines()]
    assert names == sorted(path.name for path in (ROOT / "jobs").glob("*.*"))
    assert autodal("script", "one-node", env=ISOLATED).stdout == (ROOT / "jobs/one-node.sbatch").read_text()
    assert "invalid choice" in autodal("script", "../py.typed", env=ISOLATED, status=2).stderr


def test_a_git_url_installs_the_command(repository, autodal, install):
    autodal.command = install(f"git+{repository.as_uri()}")
    shown = autodal("doctor", env=ISOLATED).stdout
    assert "MPI library: none" in shown
    assert f"compiled code cache: {autodal.command[0].parents[1]}" in shown


def test_the_launcher_in_bin_works_through_a_link(tmp_path, autodal):
    (tmp_path / "link").symlink_to(ROOT / "bin/autodal")
    expected = autodal("--version").stdout
    autodal.command = [tmp_path / "link"]
    assert autodal("--version").stdout == expected


@pytest.mark.parametrize("start", ["runpy.run_module('autodal_mpi', run_name='__main__')", "import autodal_mpi.api"])
def test_windows_is_told_in_one_line_to_use_wsl(python, start):
    (line,) = python("-c", f"import runpy, sys; sys.platform = 'win32'; {start}", status=1).stderr.splitlines()
    assert "WSL" in line
