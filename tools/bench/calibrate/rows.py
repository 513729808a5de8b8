"""What is traced, and how: one entry for each row of the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.child import Argument
from harness.lab import built, installations, installed

from .patterns import ALLOCATING

SOURCES = Path(__file__).resolve().parents[3] / "tests/workloads/calibrate"
# About a microsecond of computing between two calls.
WORK = 100


@dataclass(frozen=True)
class Row:
    command: Callable[[], Sequence[Argument]]
    heap: str
    library: str = ""  # of which it gets a private copy, beside the C library
    collected: bool = False  # its total is the runtime's count, and its sites count calls
    uncounted_bytes: int = 0  # at most: what its interpreter takes from malloc for itself
    work: int = 0
    slowness: int = 1
    launched: bool = False
    live: bool = False
    sees_leak: bool = True  # if not, the leak may show as the growth of any stack
    beside_tracer: bool = False
    patterns: Sequence[str] = tuple(ALLOCATING)


def player(name: str) -> Callable[[], Sequence[Argument]]:
    return lambda: [built(f"calibrate/{name}")]


def newest(program: str) -> Path:
    return (installations(program) or [installed(program)])[-1]


def script(program: str, name: str, *options: str) -> Callable[[], Sequence[Argument]]:
    return lambda: [newest(program), *options, SOURCES / name]


def java() -> Sequence[Argument]:
    return [newest("java"), "-cp", built("calibrate/Player.class").parent, "Player"]


def interpreter(command: Callable[[], Sequence[Argument]]) -> Row:
    return Row(command, "glibc", uncounted_bytes=256 << 10, slowness=10)


ALLOCATORS = {
    name: Row(player(name), name, library)
    for name, library in (
        ("glibc", ""),
        ("musl", ""),
        ("jemalloc", "libjemalloc.so.2"),
        ("tcmalloc", "libtcmalloc_minimal.so.4"),
        ("mimalloc", "libmimalloc.so.2"),
    )
}
RUNTIMES = {
    "ocaml4": Row(player("ocaml4"), "ocaml", collected=True),
    "ocaml5": Row(player("ocaml5"), "ocaml", collected=True),
    "ghc": Row(player("ghc"), "ghc", collected=True),
    "julia": Row(
        script("julia", "player.jl", "--startup-file=no", "--threads=2,0"), "julia", collected=True
    ),
    "jvm": Row(java, "jvm", collected=True),
    "go": Row(player("go"), "go", collected=True),
    "node": Row(script("node", "player.js"), "v8", collected=True),
    "boehm": Row(player("boehm"), "boehm", "libgc.so.1", collected=True),
    "cpython": interpreter(script("python3", "player.py", "-B", "-s")),
    "ruby": interpreter(script("ruby", "player.rb", "--disable-gems")),
}

BUSY = ("leaking", "steady")
QUIET = ("quiet-leaking", "quiet-steady")
ROWS: dict[str, Row] = {}
for name, row in ALLOCATORS.items():
    ROWS[name] = row
    ROWS[f"{name}-work"] = replace(row, work=WORK, slowness=20)
    ROWS[f"{name}-launched"] = replace(row, launched=True)
ROWS["glibc-beside-tracer"] = replace(
    ALLOCATORS["glibc"], work=WORK, slowness=20, beside_tracer=True
)
ROWS |= RUNTIMES
for name in ("glibc", "musl"):
    ROWS[f"{name}-live"] = replace(ALLOCATORS[name], live=True, patterns=QUIET)
# The sampler library is not for musl.
for name in ("glibc", "jemalloc", "tcmalloc", "mimalloc"):
    ROWS[f"{name}-launched-live"] = replace(ROWS[f"{name}-launched"], live=True, patterns=BUSY)
for name, row in RUNTIMES.items():
    ROWS[f"{name}-live"] = replace(row, live=True, sees_leak=False, patterns=("quiet-leaking",))
