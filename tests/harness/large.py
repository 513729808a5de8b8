"""A made-up recording of any size, written from docs/format.md."""

import gzip
import json
import random
from collections import Counter
from pathlib import Path
from typing import Any

FUNCTIONS = 5_000
PAUSE_STACKS = 200
KINDS = ("minor", "major slice")
PID = 4242


class Stacks:
    """A tree of calls. Frame 1 is main, frame 2 is malloc, and a frame's name has its number."""

    def __init__(self, dice: random.Random) -> None:
        self.dice = dice
        self.parents = [0, 0]
        self.frames = [0, 1]
        self.callers = [1]
        self.known: set[tuple[int, int]] = set()

    def push(self, parent: int, frame: int) -> int:
        self.parents.append(parent)
        self.frames.append(frame)
        return len(self.parents) - 1

    def grow(self) -> int:
        """A stack that differs from all the others: two new calls, and the allocator."""
        node = self.dice.choice(self.callers)
        for _ in range(2):
            frame = self.dice.randrange(3, FUNCTIONS)
            while (node, frame) in self.known:
                frame = self.dice.randrange(3, FUNCTIONS)
            self.known.add((node, frame))
            node = self.push(node, frame)
            self.callers.append(node)
        return self.push(node, 2)


def bucket_of(length_ns: int) -> int:
    if length_ns < 100:
        return length_ns
    scale: int = 10 ** (len(str(length_ns)) - 3)
    digits = length_ns // scale
    step = 2 if digits < 200 else 5 if digits < 500 else 10
    return digits // step * step * scale


def make_timeline(dice: random.Random, pauses: int, stacks: list[int]) -> dict[str, list[int]]:
    kinds = [int(i % 4 == 3) for i in range(pauses)]
    lengths = [int(dice.lognormvariate(11.5 + kind, 0.9)) + 1 for kind in kinds]
    starts, now = [], 0
    for length in lengths:
        now += dice.randrange(1_000_000, 5_000_000)
        starts.append(now)
        now += length
    return {
        "kind": kinds,
        "tid": [PID] * pauses,
        "start_ns": starts,
        "length_ns": lengths,
        "own_ns": lengths,
        "stack": [dice.choice(stacks) if length > 1_000_000 else 0 for length in lengths],
    }


def make_kind(timeline: dict[str, list[int]], kind: int) -> dict[str, Any]:
    rows = zip(timeline["kind"], timeline["own_ns"], timeline["stack"])
    pauses = [(length, stack) for row_kind, length, stack in rows if row_kind == kind]
    buckets = dict(sorted(Counter(bucket_of(length) for length, _ in pauses).items()))
    counts = Counter(stack for _, stack in pauses if stack)
    totals: Counter[int] = Counter()
    for length, stack in pauses:
        totals[stack] += length
    return {
        "runtime": "toy",
        "kind": KINDS[kind],
        "count": len(pauses),
        "total_ns": totals.total(),
        "max_ns": max((length for length, _ in pauses), default=0),
        "histogram": {"low_ns": [*buckets], "count": [*buckets.values()]},
        "sites": {
            "stack": [*counts],
            "total_ns": [totals[stack] for stack in counts],
            "count": [*counts.values()],
            "samples": [*counts.values()],
        },
    }


def make_heap(dice: random.Random, stacks: list[int]) -> dict[str, Any]:
    samples = [min(int(dice.paretovariate(1.1)), 50_000) for _ in stacks]
    sizes = [count << 19 for count in samples]
    objects = [size >> dice.randrange(4, 12) for size in sizes]
    return {
        "runtime": "toy",
        "method": "every-call",
        "estimated": False,
        "bytes": sum(sizes),
        "objects": sum(objects),
        "samples": sum(samples),
        "sites": {"stack": stacks, "bytes": sizes, "objects": objects, "samples": samples},
    }


def write_large_recording(path: Path, stacks: int, pauses: int) -> None:
    """One process, with so many distinct stacks and single pauses. A name in .gz is gzipped."""
    dice = random.Random(1)
    tree = Stacks(dice)
    leaves = [tree.grow() for _ in range(stacks)]
    timeline = make_timeline(dice, pauses, leaves[:PAUSE_STACKS] or [0])
    longest = sorted(range(pauses), key=timeline["length_ns"].__getitem__, reverse=True)[:10]
    stopped_ns = sum(timeline["length_ns"])
    end_ns = timeline["start_ns"][-1] + timeline["length_ns"][-1] if pauses else 0
    names = ["", "main", "malloc", *(f"Module_{i // 40}.function_{i}" for i in range(3, FUNCTIONS))]
    process = {
        "pid": PID,
        "comm": "large",
        "runtimes": [{"name": "toy", "version": "1.0"}],
        "stopped_ns": stopped_ns,
        "pauses": [make_kind(timeline, kind) for kind in range(len(KINDS))],
        "longest": {key: [column[row] for row in longest] for key, column in timeline.items()},
        "allocations": [make_heap(dice, leaves)],
    }
    document = {
        "format": "gctrace",
        "version": 1,
        "duration_ns": end_ns + 1_000_000_000,
        "start": {"monotonic": [1_000, 0], "unix": [1_700_000_000, 0]},
        "lost": {"pauses": 0, "samples": 0, "truncated_stacks": 0},
        "processes": [process],
        "strings": names,
        "frames": {
            **{key: [0] * FUNCTIONS for key in ("module", "file", "line", "inlined")},
            "name": [*range(FUNCTIONS)],
            "address": [f"{64 * i:x}" for i in range(FUNCTIONS)],
        },
        "stacks": {"parent": tree.parents, "frame": tree.frames},
        "timeline": {"dropped": 0, "process": [0] * pauses, **timeline},
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
