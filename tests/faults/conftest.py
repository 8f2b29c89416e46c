import os
import subprocess
from pathlib import Path

import pytest
import small_campaign


@pytest.fixture
def folder(tmp_path):
    return small_campaign.lay_out(tmp_path)


@pytest.fixture
def start_held(autodal):
    """Starts the small campaign, and returns once it stands still with `calls` answers saved."""
    processes = []

    def start(folder, calls, words=small_campaign.RUN, **options):
        for path in folder.glob("held-*"):
            path.unlink()
        small_campaign.hold_after(folder, len((folder / "asked").read_text().split()) + calls)
        processes.append(process := autodal.start(*words, **options))
        autodal.wait_until(
            lambda: len(small_campaign.held(folder)) == small_campaign.ORACLE_JOBS or process.poll() is not None
        )
        assert process.poll() is None, process.communicate()
        return process

    yield start
    for process in processes:
        process.kill()


class Mounts:
    """A private view of the file systems, in which a test can really fill a disk or make it read-only."""

    def __init__(self, pid):
        self._pid = pid

    def entering(self, folder):
        return ["nsenter", "-t", str(self._pid), "--user", "--mount", "--preserve-credentials", "env", "-C", folder]

    def mount(self, *words):
        subprocess.run([*self.entering("/"), "mount", *words], check=True)

    def seen_inside(self, path):
        return Path(f"/proc/{self._pid}/root{path}")


@pytest.fixture
def mounts(need):
    command = [need("unshare"), "--map-root-user", "--mount", "sh", "-c", "echo ready && read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("this system allows no user namespaces")
        yield Mounts(holder.pid)
