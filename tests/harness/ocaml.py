"""OCaml's workloads, and its compiler as seen by Gc.Memprof and by gctrace."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

from .child import Argument, Child
from .lab import WORKLOADS, Lab, Unavailable, built, installations
from .programs import Program
from .recording import Recording, Stack

SOURCES = ("map.ml", "set.ml", "hashtbl.ml", "format.ml", "scanf.ml", "arg.ml")


def versions(major: int) -> list[str]:
    """Those built; a major version with none gets a name that makes its test skip."""
    paths = WORKLOADS.glob(f"ocaml_sites-{major}.*")
    return sorted(path.name.split("-")[1] for path in paths) or [str(major)]


def prefix_of(version: str) -> Path:
    for runner in installations("ocamlrun"):
        if subprocess.check_output([runner, "-vnum"], text=True).startswith(f"{version}."):
            return runner.resolve().parents[1]
    raise Unavailable(f"OCaml {version} is not installed")


def library_of(version: str) -> Path:
    """Debian 13 keeps it under the architecture's directory."""
    prefix = prefix_of(version)
    return next(prefix.glob(f"lib/*/ocaml/{version}.*"), prefix / "lib/ocaml")


def keeper(lab: Lab, version: str, mode: str, count: int = 100_000) -> Child:
    """It has built its heap, and waits in the given mode."""
    child = lab.start([built(f"ocaml_keeper-{version}"), count, mode])
    child.stdout.next('"ready"')
    return child


class Compiler(Program):
    """ocamlopt with Gc.Memprof built in. A batch is one module of its own library."""

    name = "ocamlopt"
    sampling_rate = 0.0  # for each word; it may be set until the work starts

    def __init__(self, lab: Lab, batches: int, version: str = "") -> None:
        self.version = version or versions(4)[0]
        super().__init__(lab, batches)

    def command(self) -> list[Argument]:
        library = library_of(self.version)
        sources = [
            shutil.copy(library / SOURCES[batch % len(SOURCES)], self.directory / f"m{batch}.ml")
            for batch in range(self.batches)
        ]
        options: list[Argument] = ["-c", "-w", "-a", "-stop-after", "scheduling", "-nostdlib"]
        return [built(f"ocaml_compiler-{self.version}"), *options, "-I", library, *sources]

    def wait_until_idle(self) -> None:
        self.child.stdout.next("ready")

    def work(self) -> str:
        self.child.send(str(self.sampling_rate))
        assert self.finish() == 0, self.child.stderr.all()
        return self.child.stdout.all()


def to_shares(amounts: Counter[str]) -> dict[str, float]:
    return {name: amount / amounts.total() for name, amount in amounts.most_common()}


def memprof_shares(compiler: Compiler) -> dict[str, float]:
    """By the function that allocated, largest first. Code with no line has no name, and is left out."""
    compiler.sampling_rate = 1e-3
    samples: Counter[str] = Counter()
    for line in map(json.loads, compiler.work().splitlines()[1:]):
        module, dot, rest = line["site"].partition(".")
        samples[module.replace("__", ".") + dot + rest] += line["samples"]
    return {name: share for name, share in to_shares(samples).items() if name != "?"}


def own_stacks(recording: Recording) -> Counter[Stack]:
    """Those of OCaml's heap, without what the runtime takes from malloc."""
    own = ("minor, ", "major, ", "[not sampled]")
    return Counter({s: size for s, size in recording.stacks().items() if s[-1].startswith(own)})


def traced_shares(recording: Recording) -> dict[str, float]:
    """The same. Gc.Memprof sees no C frames."""
    amounts: Counter[str] = Counter()
    for stack, amount in own_stacks(recording).items():
        amounts[next((name for name in stack[::-1] if name[0].isupper()), "?")] += amount
    return to_shares(amounts)
