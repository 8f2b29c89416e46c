"""Limits that a container or a batch system puts on this process through Linux control groups."""

from collections.abc import Iterator
from pathlib import Path

MOUNT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cpu_quota() -> float | None:
    """In cores."""
    pairs = (_numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in _folders("cpu"))
    return min((pair[0] / pair[1] for pair in pairs if len(pair) == 2), default=None)


def memory_limit() -> int | None:
    """In bytes."""
    limits = (n for folder in _folders("memory") for n in _numbers(folder, "memory.max", "memory.limit_in_bytes"))
    return min(limits, default=None)


def _folders(controller: str) -> Iterator[Path]:
    """This process's group and all above it, in versions 1 and 2: a limit on any of them binds."""
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (MOUNT / controllers / folder for folder in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """No limit is written as `max` or -1, and neither is taken."""
    return [int(word) for name in names for word in _read(folder / name).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
