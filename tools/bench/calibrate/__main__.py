"""Traces workloads whose truth is known. Run it with `make calibrate`; it fails on a miss."""

import argparse
import json
import os
import platform
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

from harness.host import require_bpf
from harness.lab import Unavailable

from . import results
from .patterns import PATTERNS
from .rows import ROWS
from .run import Run, perform

# With these and two jobs, everything takes under 40 minutes.
LONG_SECONDS = 10
SHORT_RUNS, LONG_RUNS = 2, 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="calibrate", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", default=["*"], help=f"names or globs, of {', '.join(ROWS)}")
    add("--patterns", nargs="+", default=list(PATTERNS), choices=PATTERNS)
    add("--lengths", nargs="+", type=float, default=[2, 20], help="in seconds (2 20)")
    add("--runs", type=int, help=f"of each ({SHORT_RUNS}; {LONG_RUNS} from {LONG_SECONDS} s up)")
    add("--seed", type=int, default=1, help="of the first run; the next ones count up (1)")
    add("--jobs", type=int, default=2, help="runs at a time (2)")
    add("--results", type=Path, help="append each run to this file, as a line of JSON")
    add("--from", nargs="+", type=Path, dest="files", help="run nothing, and print these results")
    add("--keep", type=Path, help="keep the recordings in this directory")
    add("--by-pattern", action="store_true", help="give each pattern a line of its own")
    arguments = parser.parse_args()
    for glob in arguments.rows:
        if not any(fnmatch(row, glob) for row in ROWS):
            parser.error(f"no row is named {glob}; choose from {', '.join(ROWS)}")
    return arguments


def is_chosen(run: Run, arguments: argparse.Namespace) -> bool:
    return run.pattern in arguments.patterns and any(fnmatch(run.row, g) for g in arguments.rows)


def plan(arguments: argparse.Namespace) -> Iterator[Run]:
    """Each round covers every row, so that an interrupted run is of use."""
    for seconds in arguments.lengths:
        runs = arguments.runs or (LONG_RUNS if seconds >= LONG_SECONDS else SHORT_RUNS)
        for seed in range(arguments.seed, arguments.seed + runs):
            for name, row in ROWS.items():
                yield from (Run(name, pattern, seconds, seed) for pattern in row.patterns)


def measure(arguments: argparse.Namespace) -> list[Run]:
    require_bpf()
    planned = [run for run in plan(arguments) if is_chosen(run, arguments)]
    done: list[Run] = []
    with ThreadPoolExecutor(arguments.jobs) as pool:
        try:
            for future in as_completed([pool.submit(perform, r, arguments.keep) for r in planned]):
                done.append(run := future.result())
                print(f"[{len(done)}/{len(planned)}] {results.one_line(run)}", file=sys.stderr)
                if arguments.results:
                    with arguments.results.open("a") as file:
                        print(json.dumps(asdict(run)), file=file)
        except KeyboardInterrupt:
            pool.shutdown(cancel_futures=True)
    print(f"Linux {platform.release()}, {platform.machine()}, {os.cpu_count()} cores\n")
    return done


def read(arguments: argparse.Namespace) -> list[Run]:
    lines = [line for file in arguments.files for line in file.read_text().splitlines()]
    return [run for run in map(Run.parse, lines) if is_chosen(run, arguments)]


def main() -> int:
    arguments = parse_arguments()
    try:
        runs = read(arguments) if arguments.files else measure(arguments)
    except (Unavailable, OSError) as reason:
        sys.exit(f"calibrate: {reason}")
    if not runs:
        sys.exit("calibrate: none of those rows has one of those patterns")
    for line in results.tables([run for run in runs if not run.failure], arguments.by_pattern):
        print(line)
    verdicts = list(results.targets(runs))
    for is_met, text in verdicts:
        print(f"- {'Met' if is_met else '**Missed**'}. {text}.")
    return 0 if all(is_met for is_met, _ in verdicts) else 1


sys.exit(main())
