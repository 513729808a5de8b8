"""The longest that a budget decision would have had to wait, while gctrace has slow work to do."""

import re
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness.lab import Lab, installed
from harness.stall import StallingJit
from harness.tracer import EVERY_STACK, Tracer, attach, launch
from harness.workload import Workload

from ..table import Row

LIMIT_MS = 20
LARGE_BYTES = 300_000_000
WORKLOADS = Path(__file__).parents[3] / "tests" / "workloads"


def row(what: str, tracer: Tracer, beside: str) -> Row:
    ((wall, cpu),) = re.findall(r"loop took (\S+) ms, and at most (\S+) of CPU", tracer.said())
    what, beside = f"longest step of the loop, {what}", f"{cpu} ms of CPU; {beside}"
    return Row(what, f"{wall} ms", f"≤ {LIMIT_MS} ms", float(wall) <= LIMIT_MS, beside)


def flood(lab: Lab, seconds: float) -> Row:
    workload = Workload(lab, "many_stacks")
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    workload.go()
    time.sleep(seconds)
    workload.child.signal(signal.SIGTERM)
    return row("a flood of stacks", tracer, f"{tracer.finish().heap()['samples']:,} samples")


def build_large_program(lab: Lab) -> Path:
    """`shares`, linked with one unit of code and DWARF again and again."""
    source, unit, program = (lab.directory / name for name in ("unit.c", "unit.o", "large"))
    function = """
        struct s{0} {{ long a, b; struct s{0} *next; }};
        static inline long get{0}(struct s{0} *s) {{ return s->a * s->b; }}
        static __attribute__((used)) long sum{0}(struct s{0} *s)
        {{ long n = 0; for (; s; s = s->next) n += get{0}(s); return n; }}
    """
    source.write_text("".join(map(function.format, range(500))))
    gcc: list[str | Path] = [installed("gcc"), "-O1", "-g", "-D_GNU_SOURCE", "-fno-builtin"]
    subprocess.run([*gcc, "-c", "-o", unit, source], check=True)
    sources = [WORKLOADS / "shares.c", WORKLOADS / "workload.c"]
    subprocess.run([*gcc, "-o", program, *sources, *[unit] * 10], check=True)
    copies = 10 * LARGE_BYTES // program.stat().st_size + 1
    subprocess.run([*gcc, "-o", program, *[unit] * copies, *sources], check=True)
    return program


def large_binary(lab: Lab, seconds: float) -> Row:
    program = build_large_program(lab)
    # It is mapped while the loop runs, rather than before the trace starts.
    tracer = launch(lab, ["sh", "-c", 'read line && exec "$0" periodic 0', program])
    tracer.child.send("exec")
    tracer.child.stdout.next('"ready"')
    tracer.child.send("go")
    time.sleep(seconds)
    tracer.child.signal(signal.SIGTERM)
    has_lines = any(file.endswith("shares.c") for _, file, _ in tracer.finish().places())
    size = f"{program.stat().st_size / 1e6:.0f} MB"
    return row(f"a binary of {size}", tracer, "with lines" if has_lines else "with no lines")


def silent_file(lab: Lab, seconds: float) -> Row:
    jit = StallingJit(lab, [installed("unshare"), "--mount", "--propagation", "private"])
    busy = Workload(lab, "shares", "periodic", 0)
    tracer = attach(lab, f"{jit.pid},{busy.pid}")
    jit.stall(tracer.child.pid)
    busy.go()
    time.sleep(seconds)
    jit.release()
    samples = tracer.stop().heap(pid=busy.pid)["samples"]
    return row("a silent file", tracer, f"{samples:,} samples")


def measure(seconds: float) -> Iterator[Row]:
    for part in flood, large_binary, silent_file:
        with Lab() as lab:
            lab.environment["GCTRACE_DEBUG"] = "1"
            yield part(lab, seconds)


PARTS = {"control-loop": measure}
