"""The installed Pythons, and the workloads of tests/workloads/cpython."""

from pathlib import Path

from .child import Argument
from .lab import installations

SCRIPTS = Path(__file__).resolve().parents[1] / "workloads/cpython"
# The one that has USDT probes and no symbols. That on PATH may be a wrapper.
DEBIAN_PYTHON = Path("/usr/bin/python3")


def pythons() -> list[Path]:
    found = [DEBIAN_PYTHON, *installations("python3")]
    programs = [path.resolve() for path in found if path.resolve().name.startswith("python3.")]
    return list(dict.fromkeys(programs))


def command(python: Path, script: str, *arguments: Argument) -> list[Argument]:
    return [python, "-B", "-s", SCRIPTS / script, *arguments]
