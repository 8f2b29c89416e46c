"""What /proc shows of the processes that started this one. A process that cannot be seen gives an empty answer."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def ancestors() -> Iterator[int]:
    """This process's parent, then that one's, and so on."""
    pid = os.getppid()
    while pid:
        yield pid
        pid = parent_of(pid)


def open_mpis_launcher() -> int | None:
    """Its mpirun, or on other hosts its daemon. Any wrapper script between that and this rank is passed over."""
    if not {"OMPI_COMM_WORLD_RANK", "PRTE_LAUNCHED"} & set(os.environ):
        return None
    return next((pid for pid in ancestors() if "\0PMIX_RANK=" not in f"\0{_read(pid, 'environ')}"), None)


def parent_of(pid: int) -> int:
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return int(fields[1]) if fields else 0


def children_of(pid: int) -> list[int]:
    return [other for other in map(int, filter(str.isdecimal, os.listdir("/proc"))) if parent_of(other) == pid]


def command_line(pid: int) -> list[str]:
    return _read(pid, "cmdline").split("\0")[:-1]


def program_name(pid: int) -> str:
    return os.path.basename(_read(pid, "cmdline").partition("\0")[0])


def reads_terminal(pid: int) -> bool:
    return os.path.realpath(f"/proc/{pid}/fd/0").startswith("/dev/pts/")


def _read(pid: int, name: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes())
    return ""
