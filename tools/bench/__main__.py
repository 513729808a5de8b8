"""Measures gctrace against its targets. Run it with `make bench`; it fails if one is missed."""

import argparse
import ctypes
import importlib
import os
import pkgutil
import platform
import sys
from collections.abc import Callable, Iterator
from functools import partial

from harness.host import require_bpf
from harness.lab import Unavailable
from harness.programs import Jq, MallocLoop, Redis, Sqlite

from . import footprint, overhead, parts
from .table import HEADING, Row

ADDR_NO_RANDOMIZE = 0x40000

# Each takes the length of a run, in seconds.
PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "jq": partial(overhead.measure, Jq, 1.03),
    "sqlite3": partial(overhead.measure, Sqlite, 1.03),
    "redis": partial(overhead.measure, Redis, 1.03),
    "loop": partial(overhead.measure, MallocLoop, 1.05),
    "start": lambda _: footprint.start(),
    "memory": footprint.memory,
}
for module in pkgutil.iter_modules(parts.__path__):
    PARTS |= importlib.import_module(f"{parts.__name__}.{module.name}").PARTS


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--seconds", type=float, default=10, help="CPU time of a run (10)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(unknown)}; choose from {', '.join(PARTS)}")

    # Where its code happens to lie makes one copy of jq a sixth slower than another.
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print(HEADING)
    all_held = True
    for part in arguments.parts or PARTS:
        try:
            require_bpf()
            for row in PARTS[part](arguments.seconds):
                print(row, flush=True)
                all_held &= row.holds
        except Unavailable as reason:
            print(f"{part}: not measured, as {reason}", file=sys.stderr)
            all_held = False
    return 0 if all_held else 1


sys.exit(main())
