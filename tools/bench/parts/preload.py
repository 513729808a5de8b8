"""The sampler library and --live: their CPU time, and the memory for a million blocks."""

import math
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.lab import SAMPLER_LIBRARY, Lab, Unavailable
from harness.programs import Jq, Program, Redis, Sqlite
from harness.tracer import attach
from harness.workload import Workload

from ..bpftrace import Bpftrace
from ..footprint import MIB, unmapped_map_bytes
from ..overhead import PEER_DIVISOR, Pair, batches_for
from ..table import Row

HEAPTRACK_LIBRARY = Path("/usr/lib/heaptrack/libheaptrack_preload.so")
MILLION = 1_000_000
# For those that the ring drops on a busy machine.
SPARE = 50_000
# Time for each block may grow this much from a quarter of a million to a million.
LINEAR = 1.3


def private_library(lab: Lab) -> str:
    return str(shutil.copy(SAMPLER_LIBRARY, lab.new_directory()))


def heaptrack_ratio(lab: Lab, kind: type[Program], batches: int) -> float:
    """In the target alone: the processes that interpret and compress its output are left out."""
    if not HEAPTRACK_LIBRARY.exists():
        raise Unavailable("heaptrack is not installed")
    output = lab.new_directory() / "heaptrack"
    env = {"LD_PRELOAD": str(HEAPTRACK_LIBRARY), "DUMP_HEAPTRACK_OUTPUT": str(output)}
    pair = Pair(lab, kind, batches, env)
    pair.run()
    assert output.stat().st_size > 0
    return pair.ratio()


def bpftrace_ratio(lab: Lab, kind: type[Program], batches: int) -> float:
    pair = Pair(lab, kind, batches)
    peer = Bpftrace(pair.subject)
    pair.run()
    peer.stop()
    return pair.ratio()


def overhead(kind: type[Program], seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = batches_for(lab, kind, seconds)
        control = Pair(lab, kind, batches)
        control.run()

        traced = Pair(lab, kind, batches, {"LD_PRELOAD": private_library(lab)})
        tracer = attach(lab, traced.subject.pid, "--live")
        start_seconds = (
            int(Path(f"/proc/{tracer.child.pid}/schedstat").read_text().split()[0]) / 1e9
        )
        traced.run()
        heap = tracer.finish().heap()
        assert heap["method"] == "preload"

        fewer = math.ceil(batches / PEER_DIVISOR)
        heaptrack = heaptrack_ratio(lab, kind, fewer)
        bpftrace = bpftrace_ratio(lab, kind, fewer)

    ratio = traced.ratio(tracer.child.cpu_seconds)
    yield Row(
        f"{kind.name} --live: CPU over untraced, {traced.reference.child.cpu_seconds:.1f} s",
        f"{ratio:.3f}",
        "≤ 1.02",
        ratio <= 1.02,
        f"heaptrack {heaptrack:.2f}, bpftrace {bpftrace:.2f}",
    )
    yield Row(
        f"  without gctrace's start ({1000 * start_seconds:.0f} ms)",
        f"{traced.ratio(tracer.child.cpu_seconds - start_seconds):.3f}",
    )
    yield Row(
        f"  without gctrace's own CPU ({heap['samples']:,} samples)",
        f"{traced.ratio():.3f}",
        beside=f"control {control.ratio():.3f}",
    )


def time_pairs(preloaded: bool, traced: bool) -> tuple[float, float]:
    with Lab() as lab:
        wrapper = ["env", f"LD_PRELOAD={private_library(lab)}"] if preloaded else []
        workload = Workload(lab, "pairs", wrapper=wrapper)
        tracer = attach(lab, workload.pid, "--live") if traced else None
        workload.go()
        times = workload.message("added")
        assert workload.child.finish() == 0
        assert not tracer or tracer.finish().heap()["method"] == "preload"
    return times["added"], times["bare"]


def pairs(_: float) -> Iterator[Row]:
    control = time_pairs(preloaded=False, traced=False)[0]
    for state, traced in (("idle", False), ("traced with --live", True)):
        added, bare = time_pairs(preloaded=True, traced=traced)
        what = f"added to malloc and free, {state}"
        beside = f"bare {bare:.1f} ns, control {control:+.1f} ns"
        yield Row(what, f"{added:.1f} ns", "≤ 3 ns", added <= 3, beside)


def follow(blocks: int) -> tuple[int, float, float]:
    """How many were followed, gctrace's peak MiB, and its CPU seconds for each."""
    with Lab() as lab:
        # Every block is sampled, in the workload and in the kernel.
        workload = Workload(lab, "own_probes", blocks, MIB, 1, 0)
        tracer = attach(lab, workload.pid, "--live", "--interval", "512K")
        in_kernel = unmapped_map_bytes(tracer.child.pid)
        workload.run()
        followed = tracer.finish().heap()["live"]["objects"]
    peak = (tracer.child.peak_rss_bytes + in_kernel) / MIB
    return followed, peak, tracer.child.cpu_seconds / followed


def million(_: float) -> Iterator[Row]:
    each_of_fewer = follow(MILLION // 4)[2]
    followed, peak, each = follow(MILLION + SPARE)
    what = f"peak RSS and BPF maps, {followed:,} live blocks"
    yield Row(what, f"{peak:.0f} MiB", "≤ 128 MiB", peak <= 128 and followed >= MILLION)
    yield Row(
        "  gctrace's CPU for each",
        f"{each * 1e6:.1f} µs",
        f"≤ {LINEAR} times",
        each <= LINEAR * each_of_fewer,
        f"{each_of_fewer * 1e6:.1f} µs with a quarter",
    )


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "live-jq": partial(overhead, Jq),
    "live-sqlite3": partial(overhead, Sqlite),
    "live-redis": partial(overhead, Redis),
    "live-pairs": pairs,
    "live-million": million,
}
