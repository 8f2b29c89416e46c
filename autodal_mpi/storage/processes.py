"""Process names that fit in a file name, so that a file left behind says whether its maker still lives."""

import os
import re
import socket
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

MAKER = r"(?P<host>[\w-]*)_(?P<machine>[0-9a-f]{8})_(?P<pid>\d+)_(?P<started>\d+)\.[0-9a-f]{8}"


def own_file(target: Path, ending: str) -> Path:
    """A new hidden name beside `target`: .NAME.MAKER.ENDING"""
    return target.with_name(f".{target.name}.{this_process()}.{os.urandom(4).hex()}.{ending}")


def this_process() -> str:
    host = re.sub(r"[^\w-]", "-", socket.gethostname().split(".")[0])[:32]
    return f"{host}_{_machine()}_{os.getpid()}_{_started(os.getpid())}"


def is_alive(name: re.Match[str]) -> bool | None:
    """None for a process on another host, which cannot be seen from here."""
    if name["machine"] != _machine():
        return None
    return _started(int(name["pid"])) == int(name["started"])


@cache
def _machine() -> str:
    """Differs wherever a process id means something else: another host, boot or container."""
    facts = socket.gethostname()
    with suppress(OSError):
        facts += Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(facts.encode()):08x}"


def _started(pid: int) -> int | None:
    """The start time, which tells a process from a later one with its id: 0 without /proc, None if it has ended."""
    with suppress(OSError):
        status = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return None if status[0] in (b"Z", b"X") else int(status[19])
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    return 0
