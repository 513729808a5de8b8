"""What the parsers of a target's files are left with, and what it costs if one stalls or dies."""

import os
import select
import signal
import sys
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.child import PATIENCE_SECONDS, wait_until
from harness.host import children_of
from harness.isolated_lab import inner_pid
from harness.lab import Unavailable, built
from harness.tracer import EVERY_STACK, EXACT, attach
from harness.workload import Workload

SILENT_FUSE = Path(__file__).parents[1] / "workloads/sandbox/silent_fuse.py"
MAP_AS_CODE = """if True:
    import mmap, sys
    with open(sys.argv[1], "rb") as file:
        code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
    print("ready", flush=True)
    input()"""


def broker_of(pid):
    (broker,) = (
        child
        for child in children_of(pid)
        if Path(f"/proc/{child}/comm").read_text() == "gctrace-broker\n"
    )
    return broker


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def kill(pids):
    for pidfd in [os.pidfd_open(pid) for pid in pids]:
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        assert select.select([pidfd], [], [], PATIENCE_SECONDS)[0]
        os.close(pidfd)


def test_a_parser_has_nothing_but_its_file_and_ends_with_gctrace(lab):
    lab.environment["SECRET"] = "hunter2"
    workload = Workload(lab, "call_chain")
    tracer = attach(lab, workload.pid)
    broker = broker_of(tracer.child.pid)
    parsers = children_of(broker)

    assert len(parsers) >= 3
    for parser in parsers:
        status, proc = status_of(parser), Path(f"/proc/{parser}")
        held = [path for path in (proc / "fd").iterdir() if not path.is_socket()]
        assert status["Seccomp"] == ["2"] and status["NoNewPrivs"] == ["1"]
        assert int(status["CapPrm"][0], 16) == 0 and "0" not in status["Uid"] + status["Gid"]
        assert 1 <= len(held) <= 3 and all(path.read_bytes()[:4] == b"\x7fELF" for path in held)
        assert "anon_inode" not in (proc / "maps").read_text()
        assert b"hunter2" not in (proc / "environ").read_bytes()

    pidfds = [os.pidfd_open(pid) for pid in (broker, *parsers)]
    tracer.child.signal(signal.SIGKILL)
    for pidfd in pidfds:
        assert select.select([pidfd], [], [], PATIENCE_SECONDS)[0]
        os.close(pidfd)


@pytest.mark.parametrize("victims", ["parsers", "broker"])
def test_those_that_are_killed_are_replaced(lab, victims):
    workload = Workload(lab, "leaky-glibc")
    tracer = attach(lab, workload.pid, "--live", *EVERY_STACK)
    broker = broker_of(tracer.child.pid)
    kill(children_of(broker) if victims == "parsers" else [broker])
    truth = workload.run()

    kept = {name: site.bytes for name, site in truth.sites.items()}
    assert tracer.finish().under(truth.sites, "live-bytes") == kept


def serve(isolated_lab, file, silent_on):
    if not os.access("/dev/fuse", os.W_OK):
        raise Unavailable("cannot use FUSE")
    mount = isolated_lab.new_directory()
    server = isolated_lab.start([sys.executable, "-I", SILENT_FUSE, mount, file, silent_on])
    server.stdout.next("ready")
    return server, mount


def test_a_program_whose_file_system_stalls_once_is_traced_later(isolated_lab):
    server, mount = serve(isolated_lab, built("collector"), "first")
    agent = Agent(isolated_lab, "--pause", "toy=collect", *EXACT, "--only", "pauses")
    program = isolated_lab.start([mount / "lib.so", 20, 0])
    program.stdout.next('"ready"')
    assert server.stdout.next("ignored").split()[1] == "gctrace-broker"

    agent.metrics_when(lambda m: m.sum("diagnostics_total", code="file_unread"))
    query = f"?pid={inner_pid(program.pid)}"
    wait_until(
        lambda: "toy" in str(agent.recording(query).json["processes"][0]["runtimes"]),
        "it is traced after all",
    )
    program.send("go")
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count", comm="lib.so") == 20)


@pytest.mark.parametrize("silent_on", ["all", "reads"])
def test_a_file_system_that_never_answers_costs_only_its_file(isolated_lab, silent_on):
    server, mount = serve(isolated_lab, isolated_lab.libc, silent_on)
    agent = Agent(isolated_lab, "--pause", "toy=collect", *EXACT, "--only", "pauses")
    mapper = isolated_lab.start([sys.executable, "-Ic", MAP_AS_CODE, mount / "lib.so"])
    mapper.stdout.next("ready")
    server.stdout.next("ignored")

    bystander = Workload(isolated_lab, "collector", 20, 0)
    agent.wait_until_tracing(inner_pid(bystander.pid))
    bystander.go()
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count", comm="collector") == 20)
    # The other case ends while the file is still being waited for.
    if silent_on == "reads":
        agent.metrics_when(lambda m: m.sum("diagnostics_total", code="file_unread"))
        notes = " ".join(agent.recording().json["notes"])
        assert "lib.so" in notes and "on a file system that does not answer" in notes
        agent.wait_until_tracing(inner_pid(mapper.pid))
        broker = broker_of(agent.child.pid)
        wait_until(lambda: not any(map(holds_lib, children_of(broker))), "its parser is killed")
    agent.stop()

    server.signal(signal.SIGKILL)
    askers = {line.split()[1] for line in server.stdout.all().splitlines() if " " in line}
    assert askers == {"gctrace-broker"}


def holds_lib(pid):
    try:
        return any(os.readlink(fd).endswith("/lib.so") for fd in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False
