"""One run: a player plays a script under gctrace, and what each of them says is noted."""

import json
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from harness.child import Child
from harness.lab import Lab, system_library
from harness.recording import Recording
from harness.tracer import EXACT, Tracer, attach

from .patterns import LARGE, LEAK, MEDIUM, PATTERNS, SITES, SMALL, Step, script
from .rows import ROWS, Row

WARM_UP_SECONDS = 0.1
SITE_LINE = re.compile(r"\s*<?(\d+)%\s*(?:\(?±\s*([\d.]+))?")
ALL_CLEAR = re.compile(r"\bno .*keeps? (rising|growing)|\bno (suspected )?leaks?\b", re.IGNORECASE)


@dataclass
class Share:
    """In percent."""

    true: float
    found: float
    printed: float
    printed_error: float | None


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


def private_libraries(lab: Lab, row: Row) -> Path:
    libc = lab.private_copy("libc.so.6")
    if row.library:
        shutil.copy(system_library(row.library), libc.parent)
    return libc


def trace(lab: Lab, run: Run) -> tuple[Recording, list[float]]:
    """Sets the true total, and returns the true bytes of the sites that do not leak."""
    row, pattern = ROWS[run.row], PATTERNS[run.pattern]
    steps = [step._replace(work=step.work + row.work) for step in pattern.steps(Random(run.seed))]
    line = script(steps, run.seconds, pattern.threads)
    options = ["--live"] if row.live else []
    libc = private_libraries(lab, row)
    sizes = [1.0] * LEAK

    if row.launched:
        lab.environment["LD_LIBRARY_PATH"] = str(libc.parent)
        tracer = Tracer(lab, *options, "--", *row.command())
        load(tracer.child, line)
        answer = play(tracer.child)
        recording = tracer.finish()
    else:
        player = lab.start(row.command(), libc)
        if row.collected:
            sizes = bytes_per_call(player)
        # So that caches are full, and a heap has its size.
        load(player, script(list(PATTERNS["random"].steps(Random(0))), WARM_UP_SECONDS))
        play(player)
        load(player, line)
        other = attach(lab, player.pid, *EXACT) if row.beside_tracer else None
        tracer = attach(lab, player.pid, *options)
        answer = play(player)
        recording = tracer.stop()
        if other:
            other.stop()
    run.true_bytes = answer["bytes"]
    return recording, [size * count for size, count in zip(sizes, answer["sites"])]


def printed_share(summary: str, heap: str, site: str) -> tuple[float, float | None]:
    """A site may have several lines, with different callers or callees."""
    sections = [part for part in summary.split("\n\n") if part.startswith("Allocations")]
    own = next((part for part in sections if f" {heap} heap" in part), "")
    lines = [
        match for line in own.splitlines() if site in line and (match := SITE_LINE.match(line))
    ]
    errors = [float(line[2]) for line in lines if line[2]]
    error = sum(error**2 for error in errors) ** 0.5 if errors else None
    return sum(int(line[1]) for line in lines if "<" not in line[0]), error


def note_allocations(run: Run, recording: Recording, true_sites: list[float]) -> None:
    heap = recording.heap_of(ROWS[run.row].heap)
    for name in ("method", "estimated", "bytes", "samples"):
        setattr(run, name, heap[name])
    for name in ("bytes_low", "bytes_high", "effective_samples"):
        setattr(run, name, heap.get(name))

    stacks = recording.sites(heap) if "sites" in heap else {}
    total = sum(stacks.values())

    def percent_under(name: str) -> float:
        under = (size for stack, size in stacks.items() if any(name in f.name for f in stack))
        return 100 * sum(under) / total if total else 0

    run.not_sampled = percent_under("[not sampled]") if total else 100
    run.lost_samples = percent_under("[lost samples]")
    summary = recording.report("summary")
    for site, size in zip(SITES, true_sites if total else []):
        printed = printed_share(summary, heap["runtime"], site)
        run.shares.append(Share(100 * size / run.true_bytes, percent_under(site), *printed))


def note_verdict(run: Run, recording: Recording) -> None:
    for heap in recording.heaps():
        growth = (heap.get("live") or {}).get("growth", {"stack": []})
        for stack in growth["stack"]:
            sites = {s for s in SITES for frame in recording.frames(stack) if s in frame.name}
            if SITES[LEAK] in sites:
                run.leak_named = True
            # What a runtime takes for itself may really grow.
            elif sites or ROWS[run.row].is_native:
                run.false_leak = True
    run.all_clear = bool(ALL_CLEAR.search(recording.report("summary")))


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
