"""A host's worth of runtimes."""

from . import cpython, jvm, ruby, v8
from .child import Argument
from .lab import built, installed


def collecting_commands() -> dict[str, list[Argument]]:
    """By runtime. Each prints "ready", and collects once it has had a line."""
    return {
        "jvm": jvm.command(17, "Sites", "collections", 30, options=["-Xmx64m"]),
        "go": [built("go_sites-1.19-stripped"), "stops", 2, 1],
        "cpython": cpython.command(cpython.DEBIAN_PYTHON, "sites.py", "collect_by_hand"),
        "v8": v8.command(v8.node(), "sites.js", "mixed", 500),
        "ruby": ruby.command(installed("ruby"), "sites.rb", "collect_by_hand"),
        "boehm": [built("boehm_sites-static"), "shares", 1000, 1],
    }
