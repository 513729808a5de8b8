"""The ranges of shares, which only the summary has."""

import math
import re
from collections import Counter

from harness.recording import Frame

from .patterns import SITES

SITE_LINE = re.compile(r"^ *<?(\d+)% +(?:([\d.]+)–([\d.]+)% +)?(.*)", re.MULTILINE)
# What a reader is told of a site that has no line.
UNLISTED = re.compile(r"–([\d.]+)% +[\d,]+ other sites?|no burst met may have up to (\d+)%")
# A share is printed with no range if that would be within a point each way, and is rounded.
UNPRINTED_POINTS = 1.5

Stacks = Counter[tuple[Frame, ...]]


def site_of(names: str, stacks: Stacks) -> str | None:
    """A line has the first few names of a stack, which may stop short of its site."""
    chain = " ".join(names.split()).partition("…")[0]
    found: Counter[str | None] = Counter()
    for stack, size in stacks.items():
        text = " <- ".join(frame.name for frame in stack)
        if chain in text:
            found[next((site for site in SITES if site in text), None)] += size
    return found.most_common(1)[0][0] if found else None


def printed_range(summary: str, heap: str, site: str, stacks: Stacks) -> tuple[float, float]:
    """In percent. A site may have several lines, with different callers or callees."""
    sections = [part for part in summary.split("\n\n") if part.startswith("Allocations")]
    own = next(part for part in sections if f" {heap} heap" in part).partition("By type")[0]
    lines = [line for line in SITE_LINE.findall(own) if site_of(line[-1], stacks) == site]
    if not lines:
        stated = (float(rest or unmet) for rest, unmet in UNLISTED.findall(" ".join(own.split())))
        return 0, max(stated, default=UNPRINTED_POINTS)
    total, below, above = 0, 0.0, 0.0
    for share, low, high, _ in lines:
        total += int(share)
        if low:
            below = math.hypot(below, int(share) - float(low))
            above = math.hypot(above, float(high) - int(share))
    if not below and not above:
        below = above = UNPRINTED_POINTS
    return max(total - below, 0), min(total + above, 100)
