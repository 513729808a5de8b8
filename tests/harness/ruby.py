"""The installed Rubies, and the workloads of tests/workloads/ruby."""

from collections.abc import Sequence
from pathlib import Path

from .child import Argument
from .lab import Unavailable, installations

SCRIPTS = Path(__file__).resolve().parents[1] / "workloads/ruby"


def rubies() -> list[Path]:
    return installations("ruby")


def require_ruby() -> None:
    if not rubies():
        raise Unavailable("ruby is not installed")


def command(
    ruby: Path, script: str, *arguments: Argument, options: Sequence[str] = ()
) -> list[Argument]:
    return [ruby, "--disable-gems", *options, SCRIPTS / script, *arguments]
