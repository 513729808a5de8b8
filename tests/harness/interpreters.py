"""Scripts that say "ready", and then answer each line with their runtime's own counters."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .child import Argument
from .lab import Lab
from .recording import Frame, Recording
from .tracer import attach


class Script:
    """Once constructed, it waits."""

    def __init__(self, lab: Lab, words: Sequence[Argument]) -> None:
        self.child = lab.start(words, lab.private_copy("libc.so.6"))
        self.pid = self.child.pid
        self.version = json.loads(self.child.stdout.next('"ready"'))["version"]

    def work(self) -> Any:
        self.child.send("go")
        return {"version": self.version, **json.loads(self.child.stdout.next('"pauses"'))}


def trace(lab: Lab, words: Sequence[Argument], *options: Argument) -> tuple[Recording, Any]:
    script = Script(lab, words)
    tracer = attach(lab, script.pid, *options)
    account = script.work()
    return tracer.stop(), account


def largest_stack(recording: Recording, **wanted: object) -> tuple[Frame, ...]:
    return recording.sites(recording.heap(**wanted)).most_common(1)[0][0]


def frame_at(script: Path, name: str, comment: str) -> Frame:
    """At the line that ends with that comment."""
    lines = script.read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return Frame(name, str(script), number)
