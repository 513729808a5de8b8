"""The agent, on made-up hosts that are PID namespaces of their own."""

import gzip
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness.agent import Agent
from harness.host import children_of, cpu_ns, patched_files
from harness.isolated_lab import IsolatedLab
from harness.lab import Lab, built, installed
from harness.ocaml import versions
from harness.programs import Jq, MallocLoop, Ocamlopt, Program, Sqlite
from harness.workload import Workload

from .. import overhead
from ..footprint import MIB, unmapped_map_bytes
from ..table import Row

BUSY: list[type[Program]] = [Jq, Sqlite, Ocamlopt, MallocLoop, Jq] * 2
OCAML = f"one_domain-{versions(4)[0]}"
SITES = f"ocaml_sites-{versions(4)[0]}"
SCRAPE_SECONDS = 15
SETTLING_SECONDS = 3
STORM = 20_000
# Freed memory that the allocator keeps is not growth.
NO_GROWTH_MIB = 2


def cpu_seconds(pid: int) -> float:
    """With that of its children, which set its probes and parse its files."""
    ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    seconds = sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
    for child in children_of(pid):
        with suppress(OSError):
            seconds += cpu_seconds(child)
    return seconds + cpu_ns(pid) / 1e9


def parsers_bytes(pid: int) -> int:
    """What its broker and parsers hold that is no file's, with shared pages counted once."""
    total = 0
    for child in children_of(pid):
        with suppress(OSError):
            if Path(f"/proc/{child}/comm").read_text().startswith("gctrace-"):
                rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
                total += 1024 * sum(map(int, re.findall(r"Pss_Anon: +(\d+)", rollup)))
                total += parsers_bytes(child)
    return total


def resident_mib(agent: Agent) -> float:
    resident = agent.metrics().sum("agent_resident_bytes") + parsers_bytes(agent.child.pid)
    return (resident + unmapped_map_bytes(agent.child.pid)) / MIB


def descriptors(agent: Agent) -> int:
    return len(os.listdir(f"/proc/{agent.child.pid}/fd"))


def add_sleepers(isolated_lab: IsolatedLab, count: int) -> None:
    """One in ten has a collector."""
    for _ in range(count // 10):
        Workload(isolated_lab, OCAML, libc=isolated_lab.libc)
    script = f"for i in $(seq {count - count // 10}); do sleep infinity & done; echo ready; wait"
    isolated_lab.start(["sh", "-c", script]).stdout.next("ready")


def busy_host(seconds: float) -> Iterator[Row]:
    """Two hosts share the cores, and each program has its twin on the same one."""
    with Lab() as lab, IsolatedLab(lab) as traced, IsolatedLab(lab) as reference:
        batches = {kind: overhead.batches_for(lab, kind, seconds) for kind in set(BUSY)}
        cores = sorted(os.sched_getaffinity(0))
        sides = [
            [kind(isolated_lab, batches[kind]) for kind in BUSY]
            for isolated_lab in (traced, reference)
        ]
        for programs in sides:
            for number, program in enumerate(programs):
                os.sched_setaffinity(program.pid, {cores[number // 5 % len(cores)]})
        add_sleepers(traced, 200 - len(BUSY))
        agent = Agent(traced)
        at_start = cpu_seconds(agent.child.pid)

        def run(program: Program) -> None:
            program.work()
            assert program.finish() == 0

        with ThreadPoolExecutor(2 * len(BUSY)) as pool:
            runs = [pool.submit(run, program) for pair in zip(*sides) for program in pair]
            memory = 0.0
            while not all(each.done() for each in runs):
                time.sleep(SCRAPE_SECONDS)
                memory = max(memory, resident_mib(agent))
                profile = agent.get("/debug/pprof/allocs")
            for each in runs:
                each.result()
        own = cpu_seconds(agent.child.pid)
        lost = agent.metrics().sum("lost_total", what="pauses")
    with_agent, without = (sum(program.child.cpu_seconds for program in side) for side in sides)
    ratio = (with_agent + own) / without
    what = f"200 processes, 10 busy: CPU over untraced, {without:.0f} s"
    yield Row(what, f"{ratio:.3f}", "≤ 1.02", ratio <= 1.02, f"{lost:.0f} pauses lost")
    beside = f"the agent's start {at_start:.2f} s"
    yield Row("  without the agent's own CPU", f"{with_agent / without:.3f}", beside=beside)
    beside = f"a profile: {len(profile) / 1024:.0f} KiB"
    yield Row("  RSS and BPF maps", f"{memory:.0f} MiB", "≤ 150 MiB", memory <= 150, beside)


def idle_host(seconds: float) -> Iterator[Row]:
    with Lab() as lab, IsolatedLab(lab) as isolated_lab:
        add_sleepers(isolated_lab, 200)
        agent = Agent(isolated_lab)
        time.sleep(SETTLING_SECONDS)
        before = cpu_seconds(agent.child.pid)
        for _ in range(3):
            time.sleep(seconds)
            agent.metrics()
        share = (cpu_seconds(agent.child.pid) - before) / (3 * seconds)
        yield Row("200 idle processes: share of a core", f"{share:.2%}", "≤ 0.2%", share <= 0.002)

        delays = []
        for _ in range(15):
            started = time.monotonic()
            workload = Workload(isolated_lab, OCAML, libc=isolated_lab.libc)
            while OCAML not in patched_files(workload.pid):
                time.sleep(0.002)
            delays.append(1000 * (time.monotonic() - started))
        slowest, beside = max(delays), f"median {statistics.median(delays):.0f} ms"
        what = "a new process is traced within, slowest of 15"
        yield Row(what, f"{slowest:.0f} ms", "≤ 200 ms", slowest <= 200, beside)


def storm(_: float) -> Iterator[Row]:
    """One in ten lives long enough to be taken on, and has a collector."""
    with Lab() as lab, IsolatedLab(lab) as isolated_lab:
        agent = Agent(isolated_lab)
        lasting = f"{built(SITES)} random 100"
        brief = f"{installed('true')};" * 8

        def blow(count: int) -> tuple[float, int]:
            script = f"for i in $(seq {count // 10}); do sleep 0.1 | {lasting} & {brief} done"
            isolated_lab.run("sh", "-c", f"{script} >/dev/null; wait")
            time.sleep(SETTLING_SECONDS)
            return resident_mib(agent), descriptors(agent)

        before = blow(STORM // 4)
        cpu = cpu_seconds(agent.child.pid)
        after = blow(STORM)
        cpu = cpu_seconds(agent.child.pid) - cpu
        taken = agent.metrics().sum("lost_total", what="late_processes")
    mib, more = after[0] - before[0], after[1] - before[1]
    what = f"{STORM:,} short-lived processes: growth"
    beside = f"{1e6 * cpu / STORM:.0f} µs each, {taken:,.0f} taken on"
    yield Row(what, f"{mib:+.1f} MiB", f"≤ {NO_GROWTH_MIB} MiB", mib <= NO_GROWTH_MIB, beside)
    yield Row("  in descriptors", f"{more:+}", "none", more <= 0)


def crowded_host(_: float) -> Iterator[Row]:
    with Lab() as lab, IsolatedLab(lab) as isolated_lab:
        services = []
        for number in range(100):
            (isolated_lab.directory / f"service{number}").symlink_to(built(SITES))
            name = str(isolated_lab.directory / f"service{number}")
            services.append(Workload(isolated_lab, name, "steady", 200_000, libc=isolated_lab.libc))
        add_sleepers(isolated_lab, 900)
        agent = Agent(isolated_lab)
        for service in services:
            service.go()
            service.message("minor")
        time.sleep(SETTLING_SECONDS)
        times = []
        for _scrape in range(21):
            time.sleep(0.2)
            started = time.monotonic()
            text = agent.get("/metrics")
            times.append(1000 * (time.monotonic() - started))
        metrics, memory = agent.metrics(), resident_mib(agent)
    median = statistics.median(times)
    what = f"/metrics with {metrics.sum('traced_processes'):,.0f} processes, median of 21"
    yield Row(what, f"{median:.0f} ms", "≤ 50 ms", median <= 50, f"slowest {max(times):.0f} ms")
    sizes = f"{len(text) / 1024:.0f} KiB, gzipped {len(gzip.compress(text)) / 1024:.0f} KiB"
    what = f"  series of {metrics.sum('services'):.0f} services"
    yield Row(what, f"{len(metrics.samples):,}", beside=sizes)
    yield Row("  RSS and BPF maps", f"{memory:.0f} MiB")


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "host-busy": busy_host,
    "host-idle": idle_host,
    "host-storm": storm,
    "host-metrics": crowded_host,
}
