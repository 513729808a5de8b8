"""--inject: its CPU time beside LD_PRELOAD's, and how long it holds a thread."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

from harness.injection import held_ms, inject
from harness.lab import SAMPLER_LIBRARY, Lab
from harness.programs import Jq, Program, Redis, Sqlite
from harness.tracer import attach

from ..overhead import Pair, batches_for
from ..table import Row

CPU_LIMIT = 1.02
HOLD_LIMIT_MS = 20
HOLDS = 9


def overhead(kind: type[Program], seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = batches_for(lab, kind, seconds)
        injected = Pair(lab, kind, batches)
        tracer = inject(lab, injected.subject.pid, "--live")
        injected.run()
        heap = tracer.finish().heap()
        assert heap["method"] == "preload"

        preloaded = Pair(lab, kind, batches, {"LD_PRELOAD": str(SAMPLER_LIBRARY)})
        peer = attach(lab, preloaded.subject.pid, "--live")
        preloaded.run()
        peer.finish()

    ratio = injected.ratio(tracer.child.cpu_seconds)
    yield Row(
        f"{kind.name} --inject --live: CPU, {injected.reference.child.cpu_seconds:.1f} s",
        f"{ratio:.3f}",
        f"≤ {CPU_LIMIT}",
        ratio <= CPU_LIMIT,
        f"LD_PRELOAD {preloaded.ratio(peer.child.cpu_seconds):.3f}",
    )
    yield Row(
        f"  without gctrace's own CPU ({heap['samples']:,} samples)",
        f"{injected.ratio():.3f}",
        beside=f"LD_PRELOAD {preloaded.ratio():.3f}",
    )


def hold(kind: type[Program]) -> float:
    with Lab() as lab:
        tracer = inject(lab, kind(lab, batches=1).pid, "-d", "50ms")
        tracer.finish()
    return held_ms(tracer.said())


def holds(_: float) -> Iterator[Row]:
    kinds: list[type[Program]] = [Jq, Sqlite, Redis]
    for kind in kinds:
        times = [hold(kind) for _ in range(HOLDS)]
        yield Row(
            f"{kind.name}: a thread is held, longest of {HOLDS} runs",
            f"{max(times):.1f} ms",
            f"≤ {HOLD_LIMIT_MS} ms",
            max(times) <= HOLD_LIMIT_MS,
            f"median {statistics.median(times):.1f} ms",
        )


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "inject-jq": partial(overhead, Jq),
    "inject-sqlite3": partial(overhead, Sqlite),
    "inject-redis": partial(overhead, Redis),
    "inject-hold": holds,
}
