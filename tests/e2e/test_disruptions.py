"""Whatever goes wrong around a trace, gctrace ends in order and the target is unharmed."""

import os
import signal
import time

import pytest

from harness.census import status_field
from harness.child import wait_until
from harness.lab import GCTRACE, built
from harness.recording import Recording
from harness.tracer import EVERY_STACK, EXACT, Tracer, attach
from harness.workload import Workload

MOMENTS = 12


def assert_ends_in_order(child):
    """With a result, or with a message of its own."""
    status = child.finish()
    said = child.stderr.all()
    assert status in (0, 1) and all(
        line.startswith("gctrace: ") for line in said.splitlines()
    ), said
    assert said or not status
    return status


def test_while_gctrace_is_stopped_the_ring_fills_and_the_loss_is_counted_exactly(lab):
    workload = Workload(lab, "entry_points-glibc", 2, 10_000)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    tracer.child.signal(signal.SIGSTOP)
    wait_until(lambda: status_field(tracer.child.pid, "State") == "T", "it has stopped")
    workload.go()
    truth = workload.truth()
    tracer.child.signal(signal.SIGCONT)
    assert workload.child.finish() == 0
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    assert 0 < recording.lost["samples"] == truth.total.objects - recording.heap()["samples"]


def test_a_full_disk_leaves_the_old_file_and_the_recording_goes_elsewhere(lab, private_mounts):
    disk = lab.new_directory()
    script = f"""mount -t tmpfs -o size=8k none {disk} && echo old >{disk}/a.json || exit
        cat /dev/zero >{disk}/ballast 2>/dev/null
        "$@"; echo "status $?"; cat {disk}/a.json; ls -A {disk}"""
    workload = Workload(lab, "call_chain")
    command = [GCTRACE, "-p", workload.pid, "-o", disk / "a.json"]
    env = {"TMPDIR": str(lab.directory)}
    child = lab.start([*private_mounts, "sh", "-c", script, "sh", *command], env=env)
    child.stderr.next("gctrace: tracing ")
    truth = workload.run()
    child.finish()
    (rescued,) = lab.directory.glob("*.json.gz")

    assert child.stdout.all().endswith("status 1\nold\na.json\nballast\n")
    assert "No space left" in child.stderr.all() and rescued.name in child.stderr.all()
    assert Recording(rescued).allocated() == truth.total


@pytest.mark.parametrize("options", [["--log"], ["-o", "-", "--format", "folded"]])
def test_a_closed_pipe_costs_no_other_output(lab, options):
    workload = Workload(lab, "call_chain")
    pauses = ("--pause", "p=inner")
    tracer = Tracer(
        lab, "-p", workload.pid, *pauses, *options, wrapper=["sh", "-c", '"$@" | true', "sh"]
    )
    tracer.wait_until_tracing()
    truth = workload.run()

    assert tracer.finish().allocated() == truth.total


def test_too_few_descriptors_to_start_with(lab):
    workload = Workload(lab, "call_chain")
    tracer = Tracer(lab, "-p", workload.pid, wrapper=["prlimit", "--nofile=20"])

    assert assert_ends_in_order(tracer.child) == 1 and "ulimit -n" in tracer.said()
    workload.run()


def test_descriptors_that_run_out_in_mid_trace_are_reported_and_cost_no_output(lab):
    limit = 100 + os.cpu_count()
    script = """if True:
        import ctypes, shutil, sys
        print("ready", flush=True)
        input()
        for i in range(int(sys.argv[2])):
            ctypes.CDLL(shutil.copy(sys.argv[1], f"./{i}.so"))
        print("loaded", flush=True)
        input()"""
    command = ["/usr/bin/python3", "-c", script, built("plugin-lazy.so"), limit]
    target = lab.start(command, lab.private_copy("libc.so.6"))
    target.stdout.next("ready")
    tracer = Tracer(lab, "-p", target.pid, wrapper=["prlimit", f"--nofile={limit}"])
    tracer.wait_until_tracing()
    target.send("go")
    target.stdout.next("loaded")

    assert any("too many open files" in note for note in tracer.stop().json["notes"])
    target.send("go")
    assert target.finish() == 0


@pytest.mark.parametrize("options", [(), ("--inject",)], ids=["probes", "inject"])
@pytest.mark.parametrize("fate", ["exit 7", "exec sh -c 'exit 7'"])
def test_a_target_that_ends_or_calls_exec_at_any_stage_of_the_attach(lab, fate, options):
    def start():
        target = lab.start(
            ["sh", "-c", f"echo ready; read _; {fate}"], lab.private_copy("libc.so.6")
        )
        target.stdout.next("ready")
        return target, Tracer(lab, "-p", target.pid, *options)

    began = time.monotonic()
    start()[1].wait_until_tracing()
    seconds = time.monotonic() - began
    for moment in range(MOMENTS):
        target, tracer = start()
        # Closer together towards the end, which is when it turns to the target.
        time.sleep(seconds * (moment / MOMENTS) ** 0.3)

        assert target.finish() == 7
        assert_ends_in_order(tracer.child)


def test_a_thousand_threads(lab, each_link_kind):
    workload = Workload(lab, "entry_points-glibc", 1000, 3)
    tracer = attach(lab, workload.pid, *EXACT)
    truth = workload.run()

    assert tracer.finish().allocated() == truth.total


def test_two_gctraces_each_get_the_truth_and_a_third_leaves_early(lab, each_link_kind):
    workload = Workload(lab, "entry_points-glibc", 4, 100)
    *tracers, early = (attach(lab, workload.pid, *EXACT) for _ in range(3))
    early.stop()
    truth = workload.run()

    assert [tracer.finish().allocated() for tracer in tracers] == [truth.total] * 2
