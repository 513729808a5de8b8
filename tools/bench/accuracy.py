"""The errors of bursts. A target is set only where one is promised."""

from collections.abc import Iterator

from harness.bursts import (
    SHARE_POINTS,
    TOTAL_FACTOR,
    BurstError,
    error_on_pattern,
    error_on_program,
)
from harness.host import require_uprobe_multi
from harness.lab import Lab
from harness.programs import Jq, Program, Redis, Sqlite

from .table import Row


def rows(name: str, error: BurstError, points: float | None) -> Iterator[Row]:
    total = f"bursts on {name}: total, {error.windows:,} windows", f"{error.total_ratio - 1:+.0%}"
    share = "  the share furthest off", f"{error.share_points:.1f} points"
    if points is None:
        yield Row(*total, f"within {TOTAL_FACTOR} times", error.total_factor <= TOTAL_FACTOR)
        yield Row(*share)
    else:
        yield Row(*total)
        yield Row(*share, f"≤ {points}", error.share_points <= points)


def measure() -> Iterator[Row]:
    require_uprobe_multi()
    for pattern, points in SHARE_POINTS.items():
        with Lab() as lab:
            yield from rows(pattern, error_on_pattern(lab, pattern), points)
    repeatable: list[type[Program]] = [Jq, Sqlite, Redis]
    for kind in repeatable:
        with Lab() as lab:
            yield from rows(kind.name, error_on_program(lab, kind), None)
