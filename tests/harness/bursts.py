"""How far the estimates from bursts are from the truth."""

import signal
from collections.abc import Callable

from .child import PATIENCE_SECONDS, wait_until
from .lab import Lab
from .programs import Program
from .recording import Recording
from .tracer import EXACT, Tracer, attach
from .workload import Workload

# What is promised over so many windows: shares by the workload's pattern, totals on real programs.
WINDOWS = 1000
SHARE_POINTS = {"periodic": 2, "phases": 10}
TOTAL_FACTOR = 2.5

FREQUENT_BURSTS = ("--method", "burst", "--budget", "50")


def windows_so_far(tracer: Tracer) -> int:
    return sum(heap["windows"] for heap in tracer.checkpoint().heaps())


def gather_windows(tracer: Tracer, work: Callable[[], object]) -> int:
    """Calls `work` until there are enough windows, and returns how often."""
    calls = 0

    def has_enough() -> bool:
        nonlocal calls
        work()
        calls += 1
        return windows_so_far(tracer) >= WINDOWS

    wait_until(has_enough, "there are enough windows", PATIENCE_SECONDS)
    return calls


def share_error_on_pattern(lab: Lab, pattern: str) -> float:
    """In points, of the site that is furthest from the `shares` workload's own count."""
    workload = Workload(lab, "shares", pattern)
    tracer = attach(lab, workload.pid, *FREQUENT_BURSTS)
    workload.go()
    gather_windows(tracer, lambda: workload.child.has_ended(1))
    workload.child.signal(signal.SIGTERM)
    truth = workload.truth()
    shares = tracer.finish().shares(truth.sites)
    return 100 * max(abs(shares[site] - share) for site, share in truth.shares.items())


def bursts_on_program(lab: Lab, kind: type[Program]) -> tuple[Recording, float]:
    """With the true bytes, from every call of the same work, which the program must repeat."""
    program = kind(lab, batches=20)
    program.work()  # Caches fill during the first round.
    tracer = attach(lab, program.pid, *EXACT, "--interval", "16K")
    program.work()
    exact = tracer.stop()

    tracer = attach(lab, program.pid, *FREQUENT_BURSTS)
    rounds = gather_windows(tracer, program.work)
    return tracer.stop(), rounds * exact.allocated().bytes
