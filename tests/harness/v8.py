"""Node's workloads, and what V8's --trace-gc-nvp says of them."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .child import Argument
from .lab import Lab, Unavailable, installations
from .recording import Recording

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
    steps_ns: float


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
                float(figures["incremental"]) * 1e6 if is_major else 0,
            )


class Script:
    """Once constructed, it waits."""

    def __init__(self, lab: Lab, words: Sequence[Argument]) -> None:
        self.child = lab.start(words, lab.private_copy("libc.so.6"))
        self.pid = self.child.pid
        self.child.stdout.next('"ready"')

    def work(self) -> list[Collection]:
        self.child.send("go")
        lines = [self.child.stdout.next()]
        while '"done"' not in lines[-1]:
            lines.append(self.child.stdout.next())
        self.result = json.loads(lines[-1])["done"]
        return list(collections(lines))


def v8_heap(recording: Recording) -> Any:
    (heap,) = [heap for heap in recording.heaps() if heap["runtime"] == "v8"]
    return heap


class Frame(NamedTuple):
    name: str
    place: str  # file.js:LINE
    inlined: bool


def heap_stacks(recording: Recording, runtime: str = "v8") -> Counter[tuple[Frame, ...]]:
    """Bytes on one heap, leaf first."""
    strings, frames, stacks = (recording.json[table] for table in ("strings", "frames", "stacks"))

    def walk(stack: int) -> Iterator[Frame]:
        while stack:
            row = stacks["frame"][stack]
            place = f"{Path(strings[frames['file'][row]]).name}:{frames['line'][row]}"
            yield Frame(strings[frames["name"][row]], place, bool(frames["inlined"][row]))
            stack = stacks["parent"][stack]

    found: Counter[tuple[Frame, ...]] = Counter()
    for heap in recording.heaps():
        if heap["runtime"] == runtime:
            for stack, size in zip(heap["sites"]["stack"], heap["sites"]["bytes"]):
                found[tuple(walk(stack))] += size
    return found
