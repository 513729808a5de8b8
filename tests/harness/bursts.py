"""How far the estimates from bursts are from the truth."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .child import PATIENCE_SECONDS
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


@dataclass(frozen=True)
class BurstError:
    windows: int
    total_ratio: float  # estimated bytes over true bytes
    share_points: float  # of the site whose share is furthest off

    @property
    def total_factor(self) -> float:
        return max(self.total_ratio, 1 / self.total_ratio)


def compare(
    recording: Recording,
    shares: Mapping[str, float],
    true_bytes: float,
    true_shares: Mapping[str, float],
) -> BurstError:
    heap = recording.heap()
    worst = max(
        abs(shares.get(site, 0) - true_shares.get(site, 0)) for site in {*shares, *true_shares}
    )
    return BurstError(heap["windows"], heap["bytes"] / true_bytes, 100 * worst)


def gather_windows(tracer: Tracer, pass_time: Callable[[], object]) -> int:
    """Calls `pass_time` until there are enough windows, and returns how often."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    calls = windows = 0
    while windows < WINDOWS:
        if time.monotonic() > deadline:
            raise TimeoutError(f"only {windows} windows so far")
        pass_time()
        calls += 1
        windows = sum(heap["windows"] for heap in tracer.checkpoint().heaps())
    return calls


def error_on_pattern(lab: Lab, pattern: str) -> BurstError:
    """Against the `shares` workload's own count."""
    workload = Workload(lab, "shares", pattern)
    tracer = attach(lab, workload.pid, *FREQUENT_BURSTS)
    workload.go()
    gather_windows(tracer, lambda: time.sleep(1))
    workload.child.signal(signal.SIGTERM)
    truth = workload.truth()
    recording = tracer.finish()
    return compare(recording, recording.shares(truth.sites), truth.total.bytes, truth.shares)


def shares_by_call_site(recording: Recording) -> dict[str, float]:
    """A site is three frames deep, as real programs wrap their allocator."""
    sites: Counter[str] = Counter()
    for stack, value in recording.stacks().items():
        sites[";".join(stack[-3:])] += value
    return {site: value / sites.total() for site, value in sites.items()}


def error_on_program(lab: Lab, kind: type[Program]) -> BurstError:
    """Against every call of the same work, which the program must be able to repeat."""
    program = kind(lab, batches=20)
    program.work()  # Caches fill during the first round.
    tracer = attach(lab, program.pid, *EXACT, "--interval", "16K")
    program.work()
    exact = tracer.stop()

    tracer = attach(lab, program.pid, *FREQUENT_BURSTS)
    rounds = gather_windows(tracer, program.work)
    estimate = tracer.stop()
    true_bytes = rounds * exact.allocated().bytes
    return compare(estimate, shares_by_call_site(estimate), true_bytes, shares_by_call_site(exact))
