"""What tracing costs a real job in a runtime that has a collector."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from select import select
from typing import NamedTuple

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


class Peer(NamedTuple):
    """The same job under the runtime's own profiler, which gets a part of the work."""

    name: str
    kind: type[Program]
    divisor: int


def measure(kind: type[Program], seconds: float, peers: Sequence[Peer] = ()) -> Iterator[Row]:
    beside = []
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

        for peer in peers:
            compared = Pair(lab, kind, math.ceil(batches / peer.divisor), subject=peer.kind)
            compared.run()
            beside.append(f"{peer.name} {compared.ratio():.2f}")

    ratio = traced.ratio(tracer.child.cpu_seconds)
    what = f"{kind.name}: CPU over untraced, {traced.reference.child.cpu_seconds:.1f} s"
    samples = sum(heap["samples"] for heap in recording.heaps())
    pauses = sum(row["count"] for process in recording.processes() for row in process["pauses"])
    yield Row(what, f"{ratio:.3f}", f"≤ {LIMIT}", ratio <= LIMIT, ", ".join(beside))
    yield Row(
        f"  without gctrace's own CPU ({samples:,} stacks, {pauses:,} pauses)",
        f"{traced.ratio():.3f}",
        beside=f"control {trial.ratio():.3f}",
    )
