"""What tracing costs a real job in a runtime that has a collector."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from select import select

from harness.child import wait_until
from harness.lab import Lab
from harness.programs import Program
from harness.tracer import attach

from .overhead import Pair
from .table import Row

LIMIT = 1.03
TRIAL_BATCHES = 2


class Gated(Program):
    """Reads a named pipe before its real input, and ends with its work."""

    def make_gate(self) -> Path:
        gate = self.directory / "gate"
        os.mkfifo(gate)
        # GHC's runtime does not wait for a writer, so there must be one from the start.
        self.writer = os.open(gate, os.O_RDWR)
        os.write(self.writer, b"\n")
        return gate

    def wait_until_idle(self) -> None:
        wait_until(lambda: not select([self.writer], [], [], 0)[0], f"{self.name} reads its pipe")

    def work(self) -> str:
        os.close(self.writer)
        self.finish()
        return self.child.stdout.all()


def measure(kind: type[Program], runtime: str, seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = TRIAL_BATCHES
        # The second trial is long enough for the program's start not to count.
        for length in (seconds / 5, seconds):
            trial = Pair(lab, kind, batches)
            trial.run()
            batches = math.ceil(batches * length / trial.reference.child.cpu_seconds)

        traced = Pair(lab, kind, batches)
        tracer = attach(lab, traced.subject.pid)
        traced.run()
        recording = tracer.finish()

    ratio = traced.ratio(tracer.child.cpu_seconds)
    (heap,) = [heap for heap in recording.heaps() if heap["runtime"] == runtime]
    pauses = sum(row["count"] for row in recording.pauses(runtime).values())
    yield Row(
        f"{kind.name}: CPU over untraced, {traced.reference.child.cpu_seconds:.1f} s",
        f"{ratio:.3f}",
        f"≤ {LIMIT}",
        ratio <= LIMIT,
        f"{heap['bytes'] / 2**30:.1f} GiB, {pauses:,} pauses",
    )
    yield Row(
        f"  without gctrace's own CPU ({heap['samples']:,} stacks)",
        f"{traced.ratio():.3f}",
        beside=f"control {trial.ratio():.3f}",
    )
