"""Our side of the protocol in tests/workloads/workload.h."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .child import Argument, Lines
from .lab import Lab, built

# For `leaky`: 20 GB, of which 200 MB leak.
SLOW_LEAK = ("slow", 2_000_000)


@dataclass(frozen=True)
class Count:
    bytes: int = 0
    objects: int = 0

    def __add__(self, other: "Count") -> "Count":
        return Count(self.bytes + other.bytes, self.objects + other.objects)


@dataclass(frozen=True)
class Truth:
    """What a workload asked of its allocator, by the function that asked."""

    sites: dict[str, Count]

    @staticmethod
    def read(output: Lines) -> "Truth":
        sites = json.loads(output.next('"sites"'))["sites"]
        return Truth({function: Count(**count) for function, count in sites.items()})

    @property
    def total(self) -> Count:
        return sum(self.sites.values(), Count())

    @property
    def shares(self) -> dict[str, float]:
        return {function: site.bytes / self.total.bytes for function, site in self.sites.items()}


class Workload:
    """Once constructed, it is waiting for go()."""

    def __init__(
        self,
        lab: Lab,
        name: str,
        *arguments: Argument,
        wrapper: Sequence[Argument] = (),
        libc: Path | None = None,
    ) -> None:
        self.libc = libc or lab.private_copy("libc.so.6")
        self.child = lab.start([*wrapper, built(name), *arguments], self.libc)
        self.pid = self.child.pid
        self.ready()

    def message(self, key: str) -> Any:
        return json.loads(self.child.stdout.next(f'"{key}"'))

    def ready(self) -> Any:
        """Waits until it or a descendant waits for go(), and returns that one's PID."""
        return self.message("ready")["ready"]

    def go(self) -> None:
        self.child.send("go")

    def truth(self) -> Truth:
        return Truth.read(self.child.stdout)

    def run(self) -> Truth:
        """From go to a clean exit."""
        self.go()
        truth = self.truth()
        assert self.child.finish() == 0, self.child.stderr.all()
        return truth
