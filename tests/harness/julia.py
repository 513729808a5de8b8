"""The Julia workloads, which speak the protocol of tests/workloads/julia/protocol.jl."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .child import Argument
from .lab import Lab, Unavailable, installations
from .tracer import attach

SCRIPTS = Path(__file__).parents[1] / "workloads/julia"


def julia() -> Path:
    found = installations("julia")
    if not found:
        raise Unavailable("julia is not installed")
    return found[-1]


def command(script: str, *arguments: Argument, options: Sequence[str] = ()) -> list[Argument]:
    return [julia(), "--startup-file=no", "--threads=1,0", *options, SCRIPTS / script, *arguments]


def runtime_library() -> Path:
    return (julia().resolve().parents[1] / "lib/julia/libjulia-internal.so").resolve()


def with_runtime_changed(
    lab: Lab,
    replacing: Callable[[Path, Path], Sequence[Argument]],
    change: Callable[[bytes], bytes],
    words: Sequence[Argument],
) -> list[Argument]:
    library = runtime_library()
    changed = lab.new_directory() / library.name
    changed.write_bytes(change(library.read_bytes()))
    changed.chmod(0o755)
    return [*replacing(library, changed), *words]


def renumber(library: bytes) -> bytes:
    return re.sub(rb"\x001\.12(\.\d+\x00)", b"\x001.99\\1", library)


class Script:
    """Once constructed, it has compiled its work and waits."""

    def __init__(self, lab: Lab, words: Sequence[Argument]) -> None:
        self.child = lab.start(words, lab.private_copy("libc.so.6"))
        self.pid = self.child.pid
        self.child.stdout.next('"ready"')

    def work(self) -> Any:
        """Returns the growth of Julia's own counters."""
        self.child.send("go")
        return json.loads(self.child.stdout.next('"bytes"'))

    def profiled_sites(self) -> Counter[str]:
        """Ends it. Bytes by Profile.Allocs, for the line of the innermost method not inlined."""
        assert self.child.finish() == 0, self.child.stderr.all()
        return Counter(dict(json.loads(self.child.stdout.next('"sites"'))["sites"]))


class Comparison(NamedTuple):
    """Shares of the bytes at a line of the innermost method that was not inlined."""

    place: str
    method: str
    profiled: float
    traced: float


def compare_with_profiler(lab: Lab, rounds: int) -> list[Comparison]:
    """Both see the same work. Returns the ten largest sites of either, by the profiler's order."""
    script = Script(lab, command("documents.jl", rounds, "sites"))
    tracer = attach(lab, script.pid, "--budget", "none", "--interval", "32K")
    script.work()
    traced: Counter[str] = Counter()
    methods = {}
    for stack, size in tracer.stop().heap_sites("julia").items():
        for frame in stack:
            # The closure of a generator has "none" for its file.
            if frame.place.rpartition(":")[0].endswith((".jl", "none")) and not frame.inlined:
                traced[frame.place] += size
                methods[frame.place] = frame.name
                break
    profiled = script.profiled_sites()
    top = {place for sites in (profiled, traced) for place, _ in sites.most_common(10)}
    return [
        Comparison(
            place,
            methods.get(place, ""),
            profiled[place] / profiled.total(),
            traced[place] / traced.total(),
        )
        for place in sorted(top, key=lambda place: -profiled[place])
    ]
