"""Julia: what tracing costs beside Profile.Allocs."""

import math
from collections.abc import Iterator

from harness.child import Argument
from harness.julia import command
from harness.lab import Lab
from harness.programs import Program
from harness.tracer import attach

from ..overhead import Pair
from ..table import Row

LIMIT = 1.03
ROUNDS = 100
TRIAL_BATCHES = 5
# The profiler's default, and the rate at which it takes about as many stacks as gctrace.
PROFILER_RATES = (0.1, 0.0001)
# At its default the profiler is slow and keeps every stack, so it gets a part of the work.
SLOW_DIVISOR = 10


class Documents(Program):
    name = "julia"
    rate = 0.0

    def command(self) -> list[Argument]:
        return command("documents.jl", ROUNDS, str(self.rate))

    def wait_until_idle(self) -> None:
        self.child.stdout.next('"ready"')
        self.start_seconds = self.cpu_seconds()

    def cpu_seconds(self) -> float:
        with open(f"/proc/{self.pid}/schedstat", encoding="ascii") as counters:
            return int(counters.read().split()[0]) / 1e9

    def work(self) -> str:
        for _ in range(self.batches):
            self.child.send("go")
            self.child.stdout.next('"bytes"')
        self.work_seconds = self.cpu_seconds() - self.start_seconds
        return ""


def seconds_of(program: Program) -> float:
    """Without its start, which compiles and is not traced. It has one thread that works."""
    assert isinstance(program, Documents)
    return program.work_seconds


def ratio(pair: Pair, tracer_seconds: float = 0) -> float:
    return (seconds_of(pair.subject) + tracer_seconds) / seconds_of(pair.reference)


def profiler_ratio(lab: Lab, rate: float, batches: int) -> float:
    rates = iter((rate, 0.0))

    class Profiled(Documents):
        def command(self) -> list[Argument]:
            self.rate = next(rates)
            return super().command()

    pair = Pair(lab, Profiled, batches)
    pair.run()
    return ratio(pair)


def measure(seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        trial = Documents(lab, TRIAL_BATCHES)
        trial.work()
        batches = math.ceil(TRIAL_BATCHES * seconds / trial.work_seconds)

        control = Pair(lab, Documents, batches)
        control.run()
        traced = Pair(lab, Documents, batches)
        tracer = attach(lab, traced.subject.pid)
        traced.run()
        heap = tracer.finish().heap_of("julia")

        default, sparse = PROFILER_RATES
        at_default = profiler_ratio(lab, default, math.ceil(batches / SLOW_DIVISOR))
        at_sparse = profiler_ratio(lab, sparse, batches)

    whole, untraced = ratio(traced, tracer.child.cpu_seconds), seconds_of(traced.reference)
    yield Row(
        f"julia, {heap['bytes'] / untraced / 1e6:.0f} MB/s: CPU over untraced, {untraced:.1f} s",
        f"{whole:.3f}",
        f"≤ {LIMIT}",
        whole <= LIMIT,
        f"Profile.Allocs {at_default:.2f} at {default}",
    )
    yield Row(
        f"  without gctrace's own CPU ({heap['samples']:,} stacks)",
        f"{ratio(traced):.3f}",
        beside=f"{at_sparse:.3f} at {sparse}; control {ratio(control):.3f}",
    )


PARTS = {"julia": measure}
