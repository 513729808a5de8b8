"""Questions to ask of a recording."""

import gzip
import json
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .lab import GCTRACE
from .workload import Count

Stack = tuple[str, ...]


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    inlined: bool = False

    @property
    def place(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


class Recording:
    def __init__(self, path: Path) -> None:
        self.path = path
        raw = path.read_bytes()
        self.json = json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw)
        self.lost: dict[str, int] = self.json["lost"]

    def processes(self, **wanted: object) -> list[Any]:
        """Those with the given fields, such as pid or comm."""
        return [
            process
            for process in self.json["processes"]
            if all(process[field] == value for field, value in wanted.items())
        ]

    def heaps(self, **wanted: object) -> list[Any]:
        """Those that saw a call."""
        return [
            heap
            for process in self.processes(**wanted)
            for heap in process["allocations"]
            if heap["objects"] != 0
        ]

    def heap(self, **wanted: object) -> Any:
        heaps = self.heaps(**wanted)
        assert len(heaps) == 1, f"expected one heap in use: {heaps}"
        return heaps[0]

    def heap_of(self, runtime: str, **wanted: object) -> Any:
        (heap,) = [heap for heap in self.heaps(**wanted) if heap["runtime"] == runtime]
        return heap

    def allocated(self, **wanted: object) -> Count:
        return sum(
            (Count(heap["bytes"], heap["objects"]) for heap in self.heaps(**wanted)), Count()
        )

    def pauses(self, runtime: str) -> dict[str, Any]:
        """By kind, in a recording of one process."""
        (process,) = self.processes()
        return {row["kind"]: row for row in process["pauses"] if row["runtime"] == runtime}

    def places(self) -> set[tuple[str, str, int]]:
        """The name, file and line of each frame."""
        frames, strings = self.json["frames"], self.json["strings"]
        rows = zip(frames["name"], frames["file"], frames["line"])
        return {(strings[name], strings[file], line) for name, file, line in rows}

    def frames(self, stack: int) -> Iterator[Frame]:
        """Leaf first."""
        strings, frames, stacks = (self.json[table] for table in ("strings", "frames", "stacks"))
        while stack:
            row = stacks["frame"][stack]
            name, file = strings[frames["name"][row]], strings[frames["file"][row]]
            yield Frame(name, file, frames["line"][row], bool(frames["inlined"][row]))
            stack = stacks["parent"][stack]

    def sites(self, owner: Any, column: str = "bytes") -> Counter[tuple[Frame, ...]]:
        """Those of a heap or of a kind of pause, leaf first."""
        found: Counter[tuple[Frame, ...]] = Counter()
        for stack, value in zip(owner["sites"]["stack"], owner["sites"][column]):
            found[tuple(self.frames(stack))] += value
        return found

    def heap_sites(self, runtime: str) -> Counter[tuple[Frame, ...]]:
        """On a collected heap, the type comes first."""
        return self.sites(self.heap_of(runtime))

    def report(self, format_name: str, *options: str) -> str:
        command = [str(GCTRACE), "report", str(self.path), "-o", "-", "--format", format_name]
        return subprocess.check_output([*command, *options], text=True)

    def stacks(self, metric: str = "alloc-bytes") -> Counter[Stack]:
        """Root first, without the program's name."""
        stacks: Counter[Stack] = Counter()
        for line in self.report("folded", "--metric", metric).splitlines():
            frames, value = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";")[1:])] += int(value)
        return stacks

    def under(self, functions: Iterable[str], metric: str = "alloc-bytes") -> dict[str, int]:
        """The metric's sum over the stacks that pass through each function."""
        stacks = self.stacks(metric)
        return {
            function: sum(
                value
                for stack, value in stacks.items()
                if any(frame.split("(")[0] == function for frame in stack)
            )
            for function in functions
        }

    def shares(self, functions: Iterable[str]) -> dict[str, float]:
        total = self.stacks().total()
        return {function: value / total for function, value in self.under(functions).items()}
