"""CPU time, traced over untraced.

On a shared machine, runs one after another differ by far more than the overhead. So two copies of a
program run at the same time on the same core, where they meet the same noise. The control is such a
pair with neither traced.
"""

import math
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

from harness.lab import Lab
from harness.programs import Program
from harness.tracer import attach

from .bpftrace import Bpftrace
from .table import Row

TRIAL_BATCHES = 20
# bpftrace slows a program by up to a hundred times, so it gets a part of the work.
PEER_DIVISOR = 10


class Pair:
    def __init__(
        self,
        lab: Lab,
        kind: type[Program],
        batches: int,
        env: Mapping[str, str] | None = None,
        subject: type[Program] | None = None,
    ) -> None:
        """`env` is for the subject alone, which may be of another kind."""
        with patch.dict(lab.environment, env or {}):
            self.subject = (subject or kind)(lab, batches)
        self.reference = kind(lab, batches)
        core = max(os.sched_getaffinity(0))
        for program in (self.subject, self.reference):
            for thread in Path(f"/proc/{program.pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), {core})

    def run(self) -> None:
        def run_one(program: Program) -> int:
            program.work()
            return program.finish()

        with ThreadPoolExecutor() as pool:
            statuses = list(pool.map(run_one, (self.subject, self.reference)))
        assert statuses == [0, 0], self.subject.child.stderr.all()

    def ratio(self, tracer_seconds: float = 0) -> float:
        return (self.subject.child.cpu_seconds + tracer_seconds) / self.reference.child.cpu_seconds


def batches_for(lab: Lab, kind: type[Program], seconds: float) -> int:
    trial = Pair(lab, kind, TRIAL_BATCHES)
    trial.run()
    return math.ceil(TRIAL_BATCHES * seconds / trial.reference.child.cpu_seconds)


def measure(kind: type[Program], limit: float, seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = batches_for(lab, kind, seconds)

        control = Pair(lab, kind, batches)
        control.run()

        traced = Pair(lab, kind, batches)
        tracer = attach(lab, traced.subject.pid)
        traced.run()
        recording = tracer.finish()

        compared = Pair(lab, kind, math.ceil(batches / PEER_DIVISOR))
        peer = Bpftrace(compared.subject)
        compared.run()
        peer.stop()

    ratio = traced.ratio(tracer.child.cpu_seconds)
    # Its start would weigh too much in the shorter run, so bpftrace's own CPU is left out.
    peer_ratio = f"bpftrace {compared.ratio():.2f}"
    untraced_seconds = traced.reference.child.cpu_seconds
    what = f"{kind.name}: CPU over untraced, {untraced_seconds:.1f} s"
    yield Row(what, f"{ratio:.3f}", f"≤ {limit}", ratio <= limit, peer_ratio)
    methods = ", ".join(sorted({heap["method"] for heap in recording.heaps()}))
    yield Row(
        f"  without gctrace's own CPU ({methods})",
        f"{traced.ratio():.3f}",
        beside=f"control {control.ratio():.3f}",
    )

    samples = sum(heap["samples"] for heap in recording.heaps())
    rooted = max(0, 1 - recording.lost["truncated_stacks"] / samples) if samples else 0
    yield Row(
        f"  stacks that reach the root, of {samples:,}",
        f"{rooted:.1%}",
        "≥ 99%",
        rooted >= 0.99,
        f"bpftrace: {peer.share_with_one_frame():.1%} have one frame",
    )
