"""The Java workloads, which speak the protocol of tests/workloads/jvm/Protocol.java."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .child import Argument
from .lab import Lab, Unavailable, built, installations

LOG = "jvm.log"


def java_home(version: int) -> Path:
    for program in installations("java"):
        home = program.resolve().parents[1]
        if f'JAVA_VERSION="{version}.' in (home / "release").read_text():
            return home
    raise Unavailable(f"Java {version} is not installed")


def command(
    version: int, main: str, *arguments: Argument, options: Sequence[str] = ()
) -> list[Argument]:
    java = java_home(version) / "bin/java"
    return [java, *options, "-cp", built("jvm_classes"), main, *arguments]


class Safepoint(NamedTuple):
    operation: str
    collections: str  # the lines of -Xlog:gc about the pauses in it
    stop_ns: int
    total_ns: int


class Java:
    """Once constructed, it waits. Its log has the safepoints and collections."""

    def __init__(self, lab: Lab, words: Sequence[Argument]) -> None:
        self.log = lab.new_directory() / LOG
        after = list(words).index("-cp")
        logged = [*words[:after], f"-Xlog:gc,safepoint:file={self.log}", *words[after:]]
        self.child = lab.start(logged, lab.private_copy("libc.so.6"))
        self.pid = self.child.pid
        self.child.stdout.next('"ready"')

    def work(self) -> Any:
        self.child.send("go")
        return json.loads(self.child.stdout.next('"bytes"'))

    def safepoints(self) -> list[Safepoint]:
        found, pauses = [], ""
        pattern = r'Safepoint "(\w+)".*Reaching safepoint: (\d+) ns.*Total: (\d+) ns'
        for line in self.log.read_text().splitlines():
            if match := re.search(pattern, line):
                found.append(Safepoint(match[1], pauses, int(match[2]), int(match[3])))
                pauses = ""
            elif " Pause " in line:
                pauses += line
        return found
