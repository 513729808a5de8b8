"""What is traced, and how: one entry for each row of the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness.child import Argument
from harness.lab import built

from .patterns import ALLOCATING

# About a microsecond of computing between two calls.
WORK = 100


@dataclass(frozen=True)
class Row:
    command: Callable[[], Sequence[Argument]]
    heap: str
    library: str = ""  # of which it gets a private copy, beside the C library
    collected: bool = False  # its total is the runtime's count, and its sites count calls
    work: int = 0
    launched: bool = False
    live: bool = False
    beside_tracer: bool = False
    patterns: Sequence[str] = tuple(ALLOCATING)


def player(name: str) -> Callable[[], Sequence[Argument]]:
    return lambda: [built(f"calibrate/{name}")]


ALLOCATORS = {
    "glibc": Row(player("glibc"), "glibc"),
    "musl": Row(player("musl"), "musl"),
    "jemalloc": Row(player("jemalloc"), "jemalloc", "libjemalloc.so.2"),
    "tcmalloc": Row(player("tcmalloc"), "tcmalloc", "libtcmalloc_minimal.so.4"),
    "mimalloc": Row(player("mimalloc"), "mimalloc", "libmimalloc.so.2"),
}
RUNTIMES = {
    "boehm": Row(player("boehm"), "boehm", "libgc.so.1", collected=True),
}

QUIET = ("quiet-leaking", "quiet-steady")
ROWS: dict[str, Row] = {}
for name, row in ALLOCATORS.items():
    ROWS[name] = row
    ROWS[f"{name}-work"] = replace(row, work=WORK)
    ROWS[f"{name}-launched"] = replace(row, launched=True)
ROWS["glibc-beside-tracer"] = replace(ALLOCATORS["glibc"], work=WORK, beside_tracer=True)
ROWS |= RUNTIMES
ROWS["glibc-live"] = replace(ALLOCATORS["glibc"], live=True, patterns=QUIET)
for name, row in ALLOCATORS.items():
    # The sampler library is not for musl.
    patterns = QUIET if name == "musl" else ("leaking", "steady")
    ROWS[f"{name}-launched-live"] = replace(row, live=True, launched=True, patterns=patterns)
for name, row in RUNTIMES.items():
    ROWS[f"{name}-live"] = replace(row, live=True, patterns=("leaking",))
