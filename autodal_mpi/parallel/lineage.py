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


def parent_of(pid: int) -> int:
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return int(fields[1]) if fields else 0


def command_line(pid: int) -> list[str]:
    return _read(pid, "cmdline").split("\0")[:-1]


def started_with(pid: int, variable: str) -> bool:
    return f"\0{variable}=" in f"\0{_read(pid, 'environ')}"


def reads_terminal(pid: int) -> bool:
    return os.path.realpath(f"/proc/{pid}/fd/0").startswith("/dev/pts/")


def _read(pid: int, name: str) -> str:
    with suppress(OSError):
        return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes())
    return ""
