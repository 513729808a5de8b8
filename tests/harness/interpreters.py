"""Scripts that say "ready", and then answer each line with their runtime's own counters."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .child import Argument
from .lab import Lab
from .recording import Recording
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


class Frame(NamedTuple):
    name: str
    file: str
    line: int


def stacks_of(recording: Recording, owner: Any, column: str) -> Counter[tuple[Frame, ...]]:
    """Those of a heap or of a kind of pause, leaf first."""
    strings, frames, stacks = (recording.json[table] for table in ("strings", "frames", "stacks"))

    def walk(stack: int) -> Iterator[Frame]:
        while stack:
            row = stacks["frame"][stack]
            name, file = (strings[frames[field][row]] for field in ("name", "file"))
            yield Frame(name, file, frames["line"][row])
            stack = stacks["parent"][stack]

    found: Counter[tuple[Frame, ...]] = Counter()
    for stack, value in zip(owner["sites"]["stack"], owner["sites"][column]):
        found[tuple(walk(stack))] += value
    return found


def largest_stack(recording: Recording, **wanted: object) -> tuple[Frame, ...]:
    return stacks_of(recording, recording.heap(**wanted), "bytes").most_common(1)[0][0]


def frame_at(script: Path, name: str, comment: str) -> Frame:
    """At the line that ends with that comment."""
    lines = script.read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}")]
    return Frame(name, str(script), number)


def changed_copy(lab: Lab, file: Path, old: bytes, new: bytes) -> Path:
    """Under the same name, in a new directory."""
    contents = file.read_bytes()
    assert old in contents and len(old) == len(new)
    copy = lab.new_directory() / file.name
    copy.write_bytes(contents.replace(old, new))
    copy.chmod(0o755)
    return copy
