"""A census: how long it holds a process, beside that one's own full collection."""

import json
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from harness import julia, ocaml
from harness.census import Taker
from harness.child import Argument
from harness.lab import Lab, built

from ..footprint import MIB
from ..table import Row

SMALL_MIB, LARGE_MIB = 100, 1024
RUNS = 3
# The time for each byte may grow this much from the small heap to the large.
LINEAR = 1.3

Command = Callable[[int], list[Argument]]


class Result(NamedTuple):
    held_seconds: float
    heap_gib: float
    own_seconds: float
    peak_mib: float

    @property
    def rate(self) -> float:
        return self.held_seconds / self.heap_gib


def ocaml_keeper(major: int, mib: int) -> list[Argument]:
    return [built(f"ocaml_keeper-{ocaml.versions(major)[-1]}"), mib * MIB // 160, "collect"]


def ghc_keeper(mib: int) -> list[Argument]:
    return [built("ghc_keeper-plain"), mib * MIB // 64, "collect"]


def julia_keeper(mib: int) -> list[Argument]:
    return julia.command("keeper.jl", mib, "collect", "small")


def take(command: list[Argument]) -> Result:
    with Lab() as lab:
        keeper = lab.start(command)
        own_seconds = json.loads(keeper.stdout.next('"ready"'))["collection_seconds"]
        held, peak = [], 0
        for _ in range(RUNS):
            taker = Taker(lab, keeper.pid, "--max-hold", "1m")
            totals = taker.finish().totals
            held.append(totals["held_ns"] / 1e9)
            peak = max(peak, taker.child.peak_rss_bytes)
    return Result(statistics.median(held), totals["heap_bytes"] / 2**30, own_seconds, peak / MIB)


def measure(name: str, command: Command, _: float) -> Iterator[Row]:
    small, large = take(command(SMALL_MIB)), take(command(LARGE_MIB))
    yield Row(
        f"{name}: held, for each GiB of {large.heap_gib:.2f}",
        f"{large.rate:.2f} s",
        f"≤ 1 s, ≤ {LINEAR} times",
        large.rate <= min(1, LINEAR * small.rate),
        f"{small.rate:.2f} s with {small.heap_gib:.2f} GiB",
    )
    times = large.held_seconds / large.own_seconds
    own = f"which takes {large.own_seconds:.2f} s"
    yield Row("  over its own full collection", f"{times:.2f}", "≤ 2", times <= 2, own)
    yield Row(
        "  gctrace's peak RSS", f"{large.peak_mib:.0f} MiB", "≤ 200 MiB", large.peak_mib <= 200
    )


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "census-ocaml4": partial(measure, "OCaml 4", partial(ocaml_keeper, 4)),
    "census-ocaml5": partial(measure, "OCaml 5", partial(ocaml_keeper, 5)),
    "census-ghc": partial(measure, "GHC", ghc_keeper),
    "census-julia": partial(measure, "Julia", julia_keeper),
}
