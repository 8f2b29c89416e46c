"""Optional libraries, and the command that installs a missing one."""

import importlib.util
import json
import shlex
import sys
from pathlib import Path

from autodal_mpi.errors import InputError


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", *_requirement(extra)])
        raise InputError(f"{purpose} needs {module}, which is not installed. Install it with: {command}")


def _requirement(extra: str) -> list[str]:
    """autodal is not on PyPI, so pip has to be sent to wherever this copy came from."""
    checkout = Path(__file__).resolve().parents[1]
    if (checkout / "setup.cfg").exists():
        return ["-e", f"{checkout}[{extra}]"]
    from importlib.metadata import distribution

    origin = json.loads(distribution("autodal").read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return [f"autodal[{extra}] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"]
    return [f"autodal[{extra}] @ {origin['url']}" if origin else f"autodal[{extra}]"]
