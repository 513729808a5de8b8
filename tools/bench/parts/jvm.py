"""The JVM: what tracing javac costs beside the flight recorder, and how far the two agree."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.child import Argument
from harness.jvm import command
from harness.lab import Lab
from harness.programs import Program
from harness.tracer import attach

from ..overhead import Pair
from ..table import Row

LIMIT = 1.03
VERSION = 25
# What the recorder's default settings ask for, and enough to judge by.
RECORDER_RATE = "150/s"
THOROUGH_RATE = "5000/s"
SECONDS_PER_BATCH = 5
COMPARED_BATCHES = 3
SHOWN = 5
PRIMITIVES = dict(zip("BCDFIJSZ", "byte char double float int long short boolean".split()))


class Javac(Program):
    """A batch compiles java.util, which takes seconds. The JVM starts cold, as javac does."""

    name = "javac"
    recorder: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    def command(self) -> list[Argument]:
        options = ("-XX:+UseG1GC", "-Xms512m", "-Xmx512m", *self.options)
        return command(VERSION, "Compile", self.directory, *self.recorder, options=options)

    def wait_until_idle(self) -> None:
        self.child.stdout.next('"ready"')
        self.start_ticks = self.cpu_ticks()

    def cpu_ticks(self) -> int:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    def work(self) -> str:
        for _ in range(self.batches):
            self.child.send("go")
            self.child.stdout.next('"bytes"')
        self.work_seconds = (self.cpu_ticks() - self.start_ticks) / os.sysconf("SC_CLK_TCK")
        return ""


class RecordedJavac(Javac):
    recorder = (RECORDER_RATE,)


class ThoroughlyRecordedJavac(Javac):
    recorder = (THOROUGH_RATE,)
    # Both sample where a TLAB ends, so small ones give them more to go by.
    options = ("-XX:TLABSize=128k", "-XX:-ResizeTLAB")


def seconds_of(program: Program) -> float:
    """Without its start and the recorder's, and without the printing of the recorder's profile."""
    assert isinstance(program, Javac)
    return program.work_seconds


def ratio(pair: Pair, tracer_seconds: float = 0) -> float:
    return (seconds_of(pair.subject) + tracer_seconds) / seconds_of(pair.reference)


def measure(seconds: float) -> Iterator[Row]:
    batches = math.ceil(seconds / SECONDS_PER_BATCH)
    with Lab() as lab:
        control = Pair(lab, Javac, batches)
        control.run()
        traced = Pair(lab, Javac, batches)
        tracer = attach(lab, traced.subject.pid)
        traced.run()
        recording = tracer.finish()
        recorded = Pair(lab, Javac, batches, subject=RecordedJavac)
        recorded.run()

    whole, untraced = ratio(traced, tracer.child.cpu_seconds), seconds_of(traced.reference)
    yield Row(
        f"javac: CPU over untraced, {untraced:.1f} s",
        f"{whole:.3f}",
        f"≤ {LIMIT}",
        whole <= LIMIT,
        f"JFR {ratio(recorded):.3f} at {RECORDER_RATE}",
    )
    yield Row(
        f"  without gctrace's own CPU ({recording.heap_of('jvm')['samples']:,} Java stacks)",
        f"{ratio(traced):.3f}",
        beside=f"control {ratio(control):.3f}",
    )
    stacks = recording.heap_sites("jvm")
    flawed = sum(
        size
        for stack, size in stacks.items()
        if any(frame.name in ("[unknown]", "[truncated]") for frame in stack)
    )
    whole_share = 1 - flawed / stacks.total()
    yield Row(
        "  bytes whose stack is whole and named", f"{whole_share:.1%}", "≥ 99%", whole_share >= 0.99
    )


def spelled(name: str) -> str:
    """[B is byte[]."""
    match = re.fullmatch(r"(\[+)(?:L(.*);|(.))", name)
    return (match[2] or PRIMITIVES[match[3]]) + "[]" * len(match[1]) if match else name


def compare(_: float) -> Iterator[Row]:
    """Both watch one run."""
    with Lab() as lab:
        javac = ThoroughlyRecordedJavac(lab, COMPARED_BATCHES)
        tracer = attach(lab, javac.pid, "--method", "refill", "--interval", "128K")
        javac.work()
        stacks = tracer.stop().heap_sites("jvm")
        assert javac.finish() == 0, javac.child.stderr.all()
        profile = json.loads(javac.child.stdout.next('"classes"'))

    for depth, table in enumerate(("classes", "methods")):
        recorded = Counter({spelled(name): size for name, size in profile[table].items()})
        traced: Counter[str] = Counter()
        for stack, size in stacks.items():
            traced[stack[min(depth, len(stack) - 1)].name] += size
        top = {name for sizes in (recorded, traced) for name, _ in sizes.most_common(SHOWN)}
        for name in sorted(top, key=recorded.__getitem__, reverse=True):
            ours, theirs = traced[name] / traced.total(), recorded[name] / recorded.total()
            yield Row(
                f"javac: {'in ' * depth}{name.removeprefix('com.sun.tools.javac.')}",
                f"{ours:.1%}",
                "within 3 points",
                abs(ours - theirs) <= 0.03,
                f"JFR {theirs:.1%}",
            )


PARTS = {"jvm": measure, "jvm-sites": compare}
