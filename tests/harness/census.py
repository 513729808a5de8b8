"""A running gctrace census, and questions to ask of its result."""

import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .child import Argument, wait_until
from .lab import GCTRACE, Lab
from .recording import Recording


def status_field(pid: int, name: str) -> str:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


class Census:
    def __init__(self, path: Path) -> None:
        self.recording = Recording(path)
        (self.process,) = self.recording.processes()
        self.totals: dict[str, Any] = self.process["census"]
        self.types: dict[str, Any] = {row["name"]: row for row in self.totals["types"]}
        self.pages: list[Any] = self.process.get("pages", [])
        self.notes: list[str] = self.recording.json["notes"]

    def objects(self, name: str) -> int:
        assert name in self.types, list(self.types)[:40]
        return int(self.types[name]["objects"])

    def assert_sound(self) -> None:
        """All was read, the types add up, and gctrace had nothing to warn of."""
        assert not self.notes and not self.totals["unreadable_parts"], (self.notes, self.totals)
        for column in ("bytes", "objects"):
            assert sum(row[column] for row in self.types.values()) == self.totals[column]


class Taker:
    def __init__(
        self, lab: Lab, pid: int, *options: Argument, env: Mapping[str, str] | None = None
    ) -> None:
        self.pid = pid
        self.path = lab.new_directory() / "census.json"
        self.child = lab.start([GCTRACE, "census", "-p", pid, "-o", self.path, *options], env=env)

    def wait_until_seized(self) -> None:
        wait_until(lambda: status_field(self.pid, "TracerPid") != "0", "the census has begun")

    def wait_until_armed(self) -> None:
        """The thread that has seized the process first sleeps when it waits for the trigger."""
        self.wait_until_seized()
        holder = int(status_field(self.pid, "TracerPid"))
        wait_until(lambda: status_field(holder, "State") == "S", "the trigger is armed")

    def so_far(self) -> Census | None:
        """Asks for a checkpoint of a series, and returns the last that was written."""
        self.child.signal(signal.SIGUSR1)
        return Census(self.path) if self.path.exists() else None

    def series_length(self) -> int:
        census = self.so_far()
        return len((census.totals.get("series") or {}).get("time_ns", [])) if census else 0

    def stop(self) -> Census:
        self.child.signal(signal.SIGINT)
        return self.finish()

    def finish(self) -> Census:
        assert self.child.finish() == 0, self.child.stderr.all()
        return Census(self.path)

    def failure(self) -> str:
        assert self.child.finish() == 1, self.child.stdout.all()
        assert not self.path.exists()
        return self.child.stderr.all()


def take_census(lab: Lab, pid: int, *options: Argument) -> Census:
    return Taker(lab, pid, *options).finish()
