"""gofmt, from the oldest and the newest Go, on a part of Go's own library."""

import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.child import Argument
from harness.lab import installations, installed

from ..collected import Gated, measure
from ..table import Row


class Gofmt(Gated):
    name = "gofmt"

    def program(self) -> Path:
        return installed("gofmt")

    def command(self) -> list[Argument]:
        root = subprocess.check_output([installed("go"), "env", "GOROOT"], text=True).strip()
        sources = Path(root, "src", "encoding", "json").resolve()
        gate = self.make_gate()
        os.write(self.writer, b"package gate\n")
        # On the one core that it gets, a second P would spin for as long as the other copy runs.
        return ["env", "GOMAXPROCS=1", self.program(), "-l", gate, *[sources] * self.batches]


class NewestGofmt(Gofmt):
    name = "newest gofmt"

    def program(self) -> Path:
        return (installations("gofmt") or [installed("gofmt")])[-1]


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "gofmt": partial(measure, Gofmt),
    "gofmt-newest": partial(measure, NewestGofmt),
}
