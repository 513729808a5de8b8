"""gctrace beside bcc's memleak, heaptrack and async-profiler, on the same jobs in one run.

ASYNC_PROFILER is the path of libasyncProfiler.so. memleak needs the kernel's headers.
"""

import math
import os
import signal
from collections.abc import Iterator
from pathlib import Path

from harness.lab import Lab, Unavailable, installed
from harness.programs import Jq
from harness.tracer import attach

from ..overhead import PEER_DIVISOR, Pair, batches_for
from ..table import Row
from . import jvm
from .preload import heaptrack_ratio, private_library


def async_profiler() -> Path:
    path = Path(os.environ.get("ASYNC_PROFILER", ""))
    if not path.is_file():
        raise Unavailable("ASYNC_PROFILER does not name libasyncProfiler.so")
    return path


def memleak_ratio(lab: Lab, batches: int) -> float:
    pair = Pair(lab, Jq, batches)
    memleak = lab.start(
        [installed("memleak-bpfcc"), "-p", pair.subject.pid, "-O", pair.subject.library, 1],
        env={"PYTHONUNBUFFERED": "1"},
    )
    memleak.stdout.next("stacks with outstanding allocations")
    pair.run()
    memleak.signal(signal.SIGKILL)
    return pair.ratio()


def native_memory_ratio(lab: Lab, batches: int, *options: str) -> float:
    """At the interval that the sampler library reaches."""
    output = lab.new_directory() / "profile.jfr"
    command = ",".join(["start", "nativemem=512k", "cstack=dwarf", f"file={output}", *options])
    pair = Pair(lab, Jq, batches, {"LD_PRELOAD": str(async_profiler()), "ASPROF_COMMAND": command})
    pair.run()
    assert output.stat().st_size > 0
    return pair.ratio()


def leaks(seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = batches_for(lab, Jq, seconds)
        fewer = math.ceil(batches / PEER_DIVISOR)
        control = Pair(lab, Jq, batches)
        control.run()
        traced = Pair(lab, Jq, batches, {"LD_PRELOAD": private_library(lab)})
        tracer = attach(lab, traced.subject.pid, "--live")
        traced.run()
        tracer.finish()
        yield Row(
            "jq, its live heap: CPU over untraced",
            f"{traced.ratio(tracer.child.cpu_seconds):.3f}",
            beside=f"control {control.ratio():.3f}",
        )
        yield Row(
            "  async-profiler",
            f"{native_memory_ratio(lab, fewer):.2f}",
            beside=f"with no frees, so no leaks {native_memory_ratio(lab, batches, 'nofree'):.3f}",
        )
        yield Row("  heaptrack", f"{heaptrack_ratio(lab, Jq, fewer):.2f}")
        yield Row("  memleak", f"{memleak_ratio(lab, fewer):.2f}")


def java(seconds: float) -> Iterator[Row]:
    batches = math.ceil(seconds / jvm.SECONDS_PER_BATCH)
    with Lab() as lab:
        output = lab.new_directory() / "profile.collapsed"

        class ProfiledJavac(jvm.Javac):
            options = (f"-agentpath:{async_profiler()}=start,alloc,file={output}",)

        traced = Pair(lab, jvm.Javac, batches)
        tracer = attach(lab, traced.subject.pid)
        traced.run()
        tracer.finish()
        profiled = Pair(lab, jvm.Javac, batches, subject=ProfiledJavac)
        profiled.run()
        assert output.stat().st_size > 0
    yield Row(
        "javac, its allocations: CPU over untraced",
        f"{jvm.ratio(traced, tracer.child.cpu_seconds):.3f}",
        beside=f"async-profiler {jvm.ratio(profiled):.3f}",
    )


PARTS = {"peers-leaks": leaks, "peers-java": java}
