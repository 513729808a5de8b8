"""Node's workloads, and what V8's --trace-gc-nvp says of them."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .child import Argument
from .lab import Lab, Unavailable, installations

SCRIPTS = Path(__file__).parents[1] / "workloads/v8"
FIGURE = re.compile(r'([\w.]+)"?[=:]"?([\w.]+)')


@cache
def nodes() -> dict[int, Path]:
    """By major version, oldest first."""
    found = {
        int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0]): node
        for node in installations("node")
    }
    return dict(sorted(found.items()))


def node(major: int | None = None) -> Path:
    if not nodes():
        raise Unavailable("node is not installed")
    return nodes()[major] if major else installations("node")[0]


def command(
    program: Path, script: str, *arguments: Argument, options: Sequence[str] = ()
) -> list[Argument]:
    return [program, "--expose-gc", "--trace-gc-nvp", *options, SCRIPTS / script, *arguments]


class Collection(NamedTuple):
    kind: str
    pause_ns: float
    allocated: int
    steps: int


def collections(lines: Sequence[str]) -> Iterator[Collection]:
    for line in lines:
        figures = dict(FIGURE.findall(line))
        if "pause" in figures:
            is_major = figures["gc"] in ("ms", "mc")
            yield Collection(
                "major" if is_major else "minor",
                float(figures["pause"]) * 1e6,
                int(figures["allocated"]),
                int(figures["incremental_steps_count"]) if is_major else 0,
            )


class Script:
    """Once constructed, it waits."""

    def __init__(self, lab: Lab, words: Sequence[Argument]) -> None:
        self.child = lab.start(words, lab.private_copy("libc.so.6"))
        self.pid = self.child.pid
        self.ready()

    def ready(self) -> int:
        """Waits until it or a child waits, and returns that one's PID."""
        return int(json.loads(self.child.stdout.next('"ready"'))["ready"])

    def work(self) -> list[Collection]:
        self.child.send("go")
        lines = [self.child.stdout.next()]
        while '"done"' not in lines[-1]:
            lines.append(self.child.stdout.next())
        self.result = json.loads(lines[-1])["done"]
        return list(collections(lines))
