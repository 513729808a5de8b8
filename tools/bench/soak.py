"""The agent over a churn of mixed runtimes. It fails if memory or descriptors grow."""

import argparse
import gzip
import resource
import sys
import time
from collections import Counter

from harness.agent import Agent
from harness.child import Argument, Child
from harness.isolated_lab import IsolatedLab
from harness.lab import Lab, built, installed
from harness.mixed import collecting_commands
from harness.ocaml import versions

from .parts.host import descriptors, resident_mib
from .table import HEADING, Row

# From the second quarter of the run to the last.
FLAT = 1.1
REST_SECONDS = 4


def programs() -> dict[str, list[Argument]]:
    return {
        **collecting_commands(),
        "ocaml": [built(f"ocaml_sites-{versions(4)[0]}"), "random", 100],
        "ghc": [built("ghc_sites-plain"), "keep", 10],
    }


def run_wave(isolated_lab: IsolatedLab, number: int) -> None:
    """Each has a C library that the agent has never seen, and one in five is killed."""
    libc = isolated_lab.private_copy("libc.so.6")
    children: list[Child] = [isolated_lab.start(command, libc) for command in programs().values()]
    for child in children:
        child.stdout.next('"ready"')
    isolated_lab.run("sh", "-c", f"for i in $(seq 100); do {installed('true')}; done; sleep 1")
    for index, child in enumerate(children):
        child.send("go")
        if (number + index) % 5:
            assert child.finish() == 0, child.stderr.all()
        else:
            child.signal(9)
            child.finish()
    libc.unlink()


def flatness(what: str, values: list[float]) -> Row:
    quarter = len(values) // 4
    early, late = max(values[quarter : 2 * quarter]), max(values[-quarter:])
    return Row(
        what, f"{late:.0f}", f"≤ {FLAT} times", late <= FLAT * early, f"{early:.0f} in the second"
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    deadline = time.monotonic() + 60 * parser.parse_args().minutes
    # The lab keeps a descriptor for each process that it has started.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    memory: list[float] = []
    opened: list[float] = []
    with Lab() as lab, IsolatedLab(lab) as isolated_lab:
        agent = Agent(isolated_lab)
        while time.monotonic() < deadline or len(memory) < 4:
            run_wave(isolated_lab, len(memory))
            time.sleep(REST_SECONDS)
            assert gzip.decompress(agent.get("/debug/pprof/allocs"))
            memory.append(resident_mib(agent))
            opened.append(descriptors(agent))
            print(f"wave {len(memory)}: {memory[-1]:.1f} MiB, {opened[-1]} descriptors", flush=True)
        pauses: Counter[str] = Counter()
        for labels, count in agent.metrics().series("gc_pause_seconds_count"):
            pauses[labels["runtime"]] += int(count)
        agent.stop()
    seen, wanted = len(set(+pauses) & set(programs())), len(programs())
    rows = [
        flatness("MiB of RSS and BPF maps, in the last quarter", memory),
        flatness("descriptors, in the last quarter", opened),
        Row("runtimes that were seen to pause", str(seen), str(wanted), seen == wanted),
    ]
    print(HEADING, *rows, sep="\n")
    return 0 if all(row.holds for row in rows) else 1


sys.exit(main())
