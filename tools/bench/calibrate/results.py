"""Judges runs, and prints them as Markdown tables and a list of targets."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean, median

from .patterns import PATTERNS
from .rows import ROWS
from .run import Run, Share

EXACT_WITHIN = 0.001
HOLD_AT_LEAST = 0.9
# One row has too few runs to be held to the rate. It misses if chance would seldom do so badly.
SELDOM = 0.02

Runs = Sequence[Run]


def is_excused(run: Run) -> bool:
    return ROWS[run.row].collected and run.pattern == "periodic"


def error_of(size: float, run: Run) -> float:
    nearest = min(max(size, run.true_bytes), run.true_bytes + ROWS[run.row].uncounted_bytes)
    return size / nearest - 1


def total_errors(runs: Runs) -> list[float]:
    return [error_of(run.bytes, run) for run in runs if run.bytes is not None]


def share_errors(runs: Runs) -> list[float]:
    """Of the site that is furthest off in each run, in points."""
    return [max(abs(s.found - s.true) for s in run.shares) for run in runs if run.shares]


def total_range(run: Run) -> tuple[float, float]:
    assert run.bytes is not None
    if not run.estimated:
        return run.bytes, run.bytes
    return run.bytes_low or 0, math.inf if run.bytes_high is None else run.bytes_high


def has_range(run: Run) -> bool:
    return run.bytes is not None and len(set(total_range(run))) > 1


def is_shown_as_exact(run: Run) -> bool:
    return run.bytes is not None and not has_range(run)


def total_holds(run: Run) -> bool:
    low, high = total_range(run)
    return error_of(low, run) <= EXACT_WITHIN and error_of(high, run) >= -EXACT_WITHIN


def share_holds(share: Share) -> bool:
    return share.low <= share.true <= share.high


def totals_held(runs: Runs) -> list[bool]:
    return [total_holds(run) for run in runs if run.bytes is not None]


def ranges_held(runs: Runs) -> list[bool]:
    return totals_held(list(filter(has_range, runs)))


def shares_held(runs: Runs) -> list[bool]:
    return [share_holds(share) for run in runs for share in run.shares]


def is_falsely_clear(run: Run) -> bool:
    return run.all_clear and PATTERNS[run.pattern].leaks


def ratio(held: Sequence[bool]) -> str:
    return f"{sum(held)}/{len(held)}" if held else "–"


def typical_and_worst(errors: Sequence[float], unit: str = "") -> str:
    if not errors:
        return "–"
    return f"{median(abs(error) for error in errors):.1f}{unit} ({max(errors, key=abs):.1f}{unit})"


def typical_span(runs: Runs) -> str:
    """A range holds all too easily if it is wide."""
    ranges = [total_range(run) for run in runs if has_range(run)]
    return f"{median(high / max(low, 1) for low, high in ranges):.3g}×" if ranges else "–"


def percent_unattributed(runs: Runs) -> str:
    if not runs:
        return "–"
    return f"{mean(r.not_sampled for r in runs):.0f}%, {mean(r.lost_samples for r in runs):.0f}%"


def leaking(runs: Runs, leaks: bool = True) -> Runs:
    return [run for run in runs if PATTERNS[run.pattern].leaks == leaks]


Columns = dict[str, Callable[[Runs], str]]
ALLOCATION_COLUMNS: Columns = {
    "total off by": lambda runs: typical_and_worst([100 * e for e in total_errors(runs)], "%"),
    "held": lambda runs: ratio(totals_held(runs)),
    "its range spans": typical_span,
    "absent": lambda runs: str(sum(run.bytes is None for run in runs)),
    "shares off by, in points": lambda runs: typical_and_worst(share_errors(runs)),
    "shares held": lambda runs: ratio(shares_held(runs)),
    "not sampled, lost": percent_unattributed,
}
LIVE_COLUMNS: Columns = {
    "leak named": lambda runs: ratio([run.leak_named for run in leaking(runs)]),
    "all-clear on a leak": lambda runs: ratio([run.all_clear for run in leaking(runs)]),
    "false leak": lambda runs: ratio([run.false_leak for run in runs]),
    "all-clear on none": lambda runs: ratio([run.all_clear for run in leaking(runs, False)]),
}


def grouped(runs: Iterable[Run], name: Callable[[Run], str]) -> dict[str, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[name(run)].append(run)
    return groups


def table(groups: dict[str, list[Run]], columns: Columns) -> Iterator[str]:
    """Each cell has a figure for each length of run."""
    lengths = sorted({run.seconds for runs in groups.values() for run in runs})
    if not lengths:
        return
    yield f"| {' · '.join(f'{length:g} s' for length in lengths)} | {' | '.join(columns)} |"
    yield "| --- " * (1 + len(columns)) + "|"
    for name, runs in groups.items():
        parts = [[run for run in runs if run.seconds == length] for length in lengths]
        cells = (" · ".join(map(cell, parts)) for cell in columns.values())
        yield f"| {name} | {' | '.join(cells)} |"
    yield ""


def tables(runs: Runs, by_pattern: bool) -> Iterator[str]:
    def name(run: Run) -> str:
        if by_pattern:
            return f"{run.row}, {run.pattern}{' †' if is_excused(run) else ''}"
        return "collected heaps, periodic †" if is_excused(run) else run.row

    def place(run: Run) -> tuple[bool, int, int]:
        last = is_excused(run) and not by_pattern
        return last, list(ROWS).index(run.row), list(PATTERNS).index(run.pattern)

    runs = sorted(runs, key=place)
    yield from table(grouped((r for r in runs if not ROWS[r.row].live), name), ALLOCATION_COLUMNS)
    if not all(ROWS[run.row].live for run in runs):
        yield "Errors are the median run's, and the worst in brackets. † may miss the targets.\n"
    yield from table(grouped((r for r in runs if ROWS[r.row].live), name), LIVE_COLUMNS)


def is_too_seldom(held: Sequence[bool]) -> bool:
    count, p = len(held), HOLD_AT_LEAST
    chances = (math.comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(sum(held) + 1))
    return sum(chances) < SELDOM


def holding(what: str, runs: Runs, held_in: Callable[[Runs], list[bool]]) -> tuple[bool, str]:
    held = held_in(runs)
    rows = {row: held_in(own) for row, own in grouped(runs, lambda run: run.row).items()}
    short = [f"{row} {ratio(own)}" for row, own in rows.items() if is_too_seldom(own)]
    text = f"{what} hold the truth at least {HOLD_AT_LEAST:.0%} of the time: {ratio(held)}"
    if short:
        text += f"; too seldom in {', '.join(short)}"
    return sum(held) >= HOLD_AT_LEAST * len(held) and not short, text


def never(what: str, runs: Runs, is_wrong: Callable[[Run], bool]) -> tuple[bool, str]:
    wrong = grouped(filter(is_wrong, runs), lambda run: run.row)
    text = f"{what}: {ratio([not is_wrong(run) for run in runs])}"
    if wrong:
        text += f"; not so in {', '.join(f'{row} ({len(own)})' for row, own in wrong.items())}"
    return not wrong, text


def targets(runs: Runs) -> Iterator[tuple[bool, str]]:
    """Whether each is met, and its wording. One that no run bears on is left out."""
    judged = [run for run in runs if not run.failure and not is_excused(run)]
    live = [run for run in judged if ROWS[run.row].live]
    if ranges_held(judged):
        yield holding("The ranges of totals", judged, ranges_held)
    if shares_held(judged):
        yield holding("The errors of shares", judged, shares_held)
    if exact := list(filter(is_shown_as_exact, judged)):
        yield never(
            f"A total that is shown as exact is within {EXACT_WITHIN:.1%}",
            exact,
            lambda run: abs(total_errors([run])[0]) > EXACT_WITHIN,
        )
    if live:
        yield never("No leak is named where there is none", live, lambda run: run.false_leak)
    if leaking(live):
        yield never("No all-clear is given on a leak", leaking(live), is_falsely_clear)
    yield never("Every run gives a result", runs, lambda run: bool(run.failure))


def one_line(run: Run) -> str:
    """For whoever watches the runs come in."""
    head = f"{run.row} {run.pattern} {run.seconds:g} s, seed {run.seed}: "
    if run.failure:
        return head + f"FAILED, {run.failure}"
    if ROWS[run.row].live:
        said = {
            "leak named": run.leak_named,
            "FALSE LEAK": run.false_leak,
            "FALSE ALL-CLEAR" if is_falsely_clear(run) else "all-clear": run.all_clear,
        }
        return head + (", ".join(word for word in said if said[word]) or "no verdict")

    def part(size: float | None) -> str:
        return "?" if size is None else f"{size / run.true_bytes:.3f}"

    total = part(run.bytes)
    if run.estimated:
        total += f" [{part(run.bytes_low)}, {part(run.bytes_high)}]"
    if not all(totals_held([run])):
        total += " MISS"
    shares = " ".join(
        f"{s.found:.0f}[{s.low:.0f},{s.high:.0f}]/{s.true:.0f}{'' if share_holds(s) else ' MISS'}"
        for s in run.shares
    )
    return head + (
        f"{run.method}, {total} of {run.true_bytes / 1e6:,.0f} MB; shown/true {shares}; "
        f"{run.samples} samples, {run.effective_samples or 0:.0f} effective; "
        f"not sampled, lost {percent_unattributed([run])}"
    )
