"""The seeded scripts that every player plays. tests/workloads/calibrate/player.c has the protocol."""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

SITES = ("site_small", "site_medium", "site_large", "site_leak")
SMALL, MEDIUM, LARGE, LEAK = range(len(SITES))


class Step(NamedTuple):
    site: int
    calls: int
    work: int = 0
    pause_ms: int = 0


# Takes how many times longer than a bare malloc a call is.
Steps = Callable[[Random, int], Iterator[Step]]


def mixed(random: Random, steps: int) -> Iterator[Step]:
    """Short runs of some 15 calls. Each site has about a third of the bytes."""
    for site in random.choices((SMALL, MEDIUM, LARGE), (60, 38.5, 1.5), k=steps):
        yield Step(site, random.randint(1, {SMALL: 45, MEDIUM: 3, LARGE: 1}[site]))


def shuffled(random: Random, _slowness: int) -> Iterator[Step]:
    return mixed(random, 30_000)


def periodic(random: Random, _slowness: int) -> Iterator[Step]:
    yield Step(SMALL, 128 * random.randint(4, 8))
    yield Step(MEDIUM, 32)
    yield Step(LARGE, 1)


def phased(random: Random, slowness: int) -> Iterator[Step]:
    """Some tens of milliseconds at one site. The larger its blocks, the more work between them."""
    for _ in range(20):
        for step in (Step(SMALL, 2000), Step(MEDIUM, 100, 100), Step(LARGE, 2, 5000)):
            yield from [step] * (random.randint(100, 1000) // slowness)


def clumped(random: Random, _slowness: int) -> Iterator[Step]:
    """Idle, but for 15,000 to 100,000 calls at once, a few times a second."""
    for _ in range(12):
        yield from mixed(random, random.randint(1000, 7000))
        yield Step(SMALL, 0, pause_ms=random.randint(100, 700))


def serving(leaks: bool, steps: int) -> Steps:
    """Some steps every other millisecond or so. A leak is of about 4 MB a second."""

    def script(random: Random, _slowness: int) -> Iterator[Step]:
        for _ in range(200):
            if steps:
                yield from mixed(random, steps)
            else:
                yield Step(random.choice((SMALL, MEDIUM)), 2)
            yield Step(LEAK if leaks else MEDIUM, 2, pause_ms=2)

    return script


class Pattern(NamedTuple):
    steps: Steps
    threads: int = 1
    leaks: bool = False


ALLOCATING = {
    "random": Pattern(shuffled),
    "periodic": Pattern(periodic),
    "phased": Pattern(phased),
    "clumped": Pattern(clumped),
    "threaded": Pattern(shuffled, threads=4),
}
# The quiet ones allocate seldom enough for probes to follow every block within the budget.
KEEPING = {
    "leaking": Pattern(serving(True, 150), leaks=True),
    "steady": Pattern(serving(False, 150)),
    "quiet-leaking": Pattern(serving(True, 0), leaks=True),
    "quiet-steady": Pattern(serving(False, 0)),
}
PATTERNS = ALLOCATING | KEEPING


def script(steps: list[Step], seconds: float, threads: int = 1) -> str:
    numbers = [threads, round(1000 * seconds), *(number for step in steps for number in step)]
    return " ".join(map(str, numbers))
