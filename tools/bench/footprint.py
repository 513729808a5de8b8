"""How soon gctrace sees something, and how much memory it takes."""

import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.lab import Lab
from harness.programs import Jq, Ocamlopt
from harness.tracer import Tracer, attach

from .table import Row

STARTS = 9
MIB = 1 << 20
BPF_MAP_TYPE_RINGBUF = 27
# Growth up to this much over a run ten times as long counts as flat.
FLAT = 1.1


def milliseconds_to_first_pause() -> float:
    """From the start of gctrace to its first --log line about a busy ocamlopt."""
    with ThreadPoolExecutor() as pool, Lab() as lab:
        compiler = Ocamlopt(lab, batches=30)
        work = pool.submit(compiler.work)
        started = time.monotonic()
        Tracer(lab, "-p", compiler.pid, "--log").child.stdout.next("minor")
        elapsed = time.monotonic() - started
        work.result()
    return 1000 * elapsed


def start() -> Iterator[Row]:
    times = [milliseconds_to_first_pause() for _ in range(STARTS)]
    median = statistics.median(times)
    what = f"from start to first event, median of {STARTS}"
    yield Row(what, f"{median:.0f} ms", "≤ 300 ms", median <= 300, f"slowest {max(times):.0f} ms")


def unmapped_map_bytes(pid: int) -> int:
    """What BPF maps hold in the kernel. Rings are mapped, and so part of the RSS already."""
    total = 0
    for descriptor in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            fields = dict(re.findall(r"(\w+):\s+(\d+)", descriptor.read_text()))
        except FileNotFoundError:  # a burst's link, closed meanwhile
            continue
        if "map_type" in fields and int(fields["map_type"]) != BPF_MAP_TYPE_RINGBUF:
            total += int(fields["memlock"])
    return total


def peak_mib(seconds: float) -> float:
    with Lab() as lab:
        program = Jq(lab, batches=1)
        tracer = attach(lab, program.pid)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            program.work()
        in_kernel = unmapped_map_bytes(tracer.child.pid)
        tracer.stop()
    return (tracer.child.peak_rss_bytes + in_kernel) / MIB


def memory(seconds: float) -> Iterator[Row]:
    short = peak_mib(seconds)
    yield Row(
        f"peak RSS and BPF maps, {seconds:g} s of jq", f"{short:.1f} MiB", "≤ 64 MiB", short <= 64
    )
    long = peak_mib(10 * seconds)
    holds = long <= min(64, FLAT * short)
    yield Row(f"  over {10 * seconds:g} s", f"{long:.1f} MiB", f"≤ 64 MiB, ≤ {FLAT} times", holds)
