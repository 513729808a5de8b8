"""One run: a player plays a script under gctrace, and what each of them says is noted."""

import json
import os
import shutil
from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

from harness.child import Child
from harness.lab import Lab, system_library
from harness.recording import Recording
from harness.tracer import EXACT, Tracer, attach

from .patterns import LARGE, LEAK, MEDIUM, PATTERNS, SITES, SMALL, Step, script
from .rows import ROWS, Row
from .summary import printed_range

WARM_UP_SECONDS = 0.1
FILLING_CALLS = 6000


@dataclass
class Share:
    """In percent."""

    true: float
    found: float
    low: float  # of what the summary prints
    high: float


@dataclass
class Run:
    row: str
    pattern: str
    seconds: float
    seed: int
    failure: str = ""
    method: str = ""
    estimated: bool = False
    true_bytes: float = 0
    bytes: float | None = None
    bytes_low: float | None = None
    bytes_high: float | None = None
    samples: int = 0
    effective_samples: float | None = None
    shares: list[Share] = field(default_factory=list)
    not_sampled: float = 0
    lost_samples: float = 0
    leak_named: bool = False
    false_leak: bool = False
    all_clear: bool = False

    @staticmethod
    def parse(line: str) -> "Run":
        fields = json.loads(line)
        return Run(**fields | {"shares": [Share(**share) for share in fields["shares"]]})


def load(player: Child, line: str) -> None:
    player.send(line)
    player.stdout.next('"ready"')


def play(player: Child) -> Any:
    player.send("")
    return json.loads(player.stdout.next('"bytes"'))


def bytes_per_call(player: Child) -> list[float]:
    """By the runtime's own count. The first round is for a JIT to compile each site."""
    for _ in range(2):
        sizes = []
        for step in (Step(SMALL, 20_000), Step(MEDIUM, 2000), Step(LARGE, 100)):
            load(player, script([step], WARM_UP_SECONDS))
            answer = play(player)
            sizes.append(answer["bytes"] / answer["sites"][step.site])
    return sizes


def fill_pool(player: Child, steps: list[Step]) -> None:
    """With the blocks that it will go on to replace, so that only a leak makes its heap grow."""
    filling, calls = [], 0
    for step in cycle(step._replace(pause_ms=0) for step in steps if step.site != LEAK):
        filling.append(step)
        if (calls := calls + step.calls) >= FILLING_CALLS:
            break
    rest = Step(SMALL, 0, pause_ms=round(1000 * WARM_UP_SECONDS))
    load(player, script([*filling, rest], WARM_UP_SECONDS))
    play(player)


def private_libraries(lab: Lab, row: Row) -> Path:
    libc = lab.private_copy("libc.so.6")
    if row.library:
        shutil.copy(system_library(row.library), libc.parent)
    return libc


def trace(lab: Lab, run: Run) -> tuple[Recording, list[float]]:
    """Sets the true total, and returns the true bytes of the sites that do not leak."""
    row, pattern = ROWS[run.row], PATTERNS[run.pattern]
    steps = list(pattern.steps(Random(run.seed), row.slowness))
    steps = [step._replace(work=step.work + row.work) for step in steps]
    line = script(steps, run.seconds, pattern.threads)
    options = ["--live"] if row.live else []
    libc = private_libraries(lab, row)
    sizes = [1.0] * LEAK

    if row.launched:
        lab.environment["LD_LIBRARY_PATH"] = str(libc.parent)
        tracer = Tracer(lab, *options, "--", *row.command())
        if row.live:
            fill_pool(tracer.child, steps)
        load(tracer.child, line)
        answer = play(tracer.child)
        recording = tracer.finish()
    else:
        player = lab.start(row.command(), libc)
        if row.collected:
            sizes = bytes_per_call(player)
        fill_pool(player, steps)
        load(player, line)
        other = attach(lab, player.pid, *EXACT) if row.beside_tracer else None
        tracer = attach(lab, player.pid, *options)
        answer = play(player)
        recording = tracer.stop()
        if other:
            other.stop()
    run.true_bytes = answer["bytes"]
    return recording, [size * count for size, count in zip(sizes, answer["sites"])]


def note_allocations(run: Run, recording: Recording, true_sites: list[float]) -> None:
    heap = recording.heap_of(ROWS[run.row].heap)
    for name in ("method", "estimated", "bytes", "samples"):
        setattr(run, name, heap[name])
    for name in ("bytes_low", "bytes_high", "effective_samples"):
        setattr(run, name, heap.get(name))

    stacks = recording.sites(heap) if "sites" in heap else Counter()
    total = sum(stacks.values())

    def percent_under(name: str) -> float:
        under = (size for stack, size in stacks.items() if any(name in f.name for f in stack))
        return 100 * sum(under) / total if total else 0

    run.not_sampled = percent_under("[not sampled]") if total else 100
    run.lost_samples = percent_under("[lost samples]")
    summary = recording.report("summary")
    for site, size in zip(SITES, true_sites if total else []):
        printed = printed_range(summary, heap["runtime"], site, stacks)
        run.shares.append(Share(100 * size / run.true_bytes, percent_under(site), *printed))


def note_verdict(run: Run, recording: Recording) -> None:
    (process,) = recording.processes()
    for live in [heap["live"] for heap in process["allocations"] if heap.get("live")]:
        run.all_clear |= live["verdict"] == "clear"
        for stack in live.get("growth", {"stack": []})["stack"]:
            if any(SITES[LEAK] in frame.name for frame in recording.frames(stack)):
                run.leak_named = True
            elif ROWS[run.row].sees_leak:
                run.false_leak = True


def perform(run: Run, keep: Path | None) -> Run:
    """Whatever goes wrong is noted in the run, so that the others go on."""
    try:
        with Lab() as lab:
            recording, true_sites = trace(lab, run)
            if keep:
                os.makedirs(keep, exist_ok=True)
                name = f"{run.row}-{run.pattern}-{run.seconds:g}s-{run.seed}.json"
                shutil.copy(recording.path, keep / name)
            if ROWS[run.row].live:
                note_verdict(run, recording)
            else:
                note_allocations(run, recording, true_sites)
    except Exception as error:
        run.failure = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return run
