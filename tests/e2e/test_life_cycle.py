"""Which processes are traced, and how a trace starts and ends."""

import os
import signal
import sys
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.lab import GCTRACE, built
from harness.recording import Recording
from harness.tracer import EVERY_STACK, EXACT, attach, launch, wait_until_joined
from harness.workload import Workload

NOBODY = 65534


def test_the_kind_of_link_can_be_forced(lab, each_link_kind):
    workload = Workload(lab, "call_chain")
    tracer = attach(lab, workload.pid, *EXACT)
    descriptors = "".join(p.read_text() for p in Path(f"/proc/{tracer.child.pid}/fdinfo").iterdir())

    assert ("uprobe_multi" in descriptors) == (each_link_kind == "multi")


def test_several_pids_are_counted_apart_until_the_last_one_ends(lab, each_link_kind):
    first = Workload(lab, "call_chain", 100)
    second = Workload(lab, "call_chain", 250, libc=first.libc)
    tracer = attach(lab, f"{first.pid},{second.pid}", *EXACT)
    truths = {workload.pid: workload.run().total for workload in (first, second)}
    recording = tracer.finish()

    assert {pid: recording.allocated(pid=pid) for pid in truths} == truths


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_trace_with_its_outputs(lab, how):
    workload = Workload(lab, "call_chain", 0)
    tracer = attach(lab, workload.pid, *EXACT, "-o", "graph.svg")
    workload.go()
    wait_until(lambda: tracer.checkpoint().allocated().objects, "something is counted")
    (lab.directory / "graph.svg").unlink(missing_ok=True)

    assert tracer.stop(how).allocated().objects > 0
    assert "inner" in (lab.directory / "graph.svg").read_text()
    assert "inner" in tracer.child.stdout.all()
    assert not workload.child.has_ended()


def test_the_duration_ends_the_trace(lab):
    workload = Workload(lab, "call_chain")
    recording = attach(lab, workload.pid, "-d", "200ms").finish()

    assert recording.json["duration_ns"] >= 200_000_000
    assert not workload.child.has_ended()


def test_with_no_output_named_a_graph_and_a_recording_are_saved_and_named(lab):
    workload = Workload(lab, "call_chain")
    tracer = lab.start([GCTRACE, "-p", workload.pid])
    tracer.stderr.next("gctrace: tracing ")
    truth = workload.run()

    assert tracer.finish() == 0
    stem = f"gctrace-call_chain-{workload.pid}"
    assert Recording(lab.directory / f"{stem}.json.gz").allocated() == truth.total
    assert "inner" in (lab.directory / f"{stem}.svg").read_text()
    said = tracer.stdout.all() + tracer.stderr.all()
    assert f"{stem}.svg" in said and f"{stem}.json.gz" in said


@pytest.mark.parametrize("forks_first", [True, False], ids=["present", "future"])
def test_children_are_left_out_and_the_option_is_named(lab, forks_first):
    workload = Workload(lab, "forker")
    tracer = None if forks_first else attach(lab, workload.pid, *EXACT)
    workload.go()
    workload.ready()
    tracer = tracer or attach(lab, workload.pid, *EXACT)
    workload.run()
    parent_truth = workload.truth()
    recording = tracer.finish()

    assert recording.allocated() == parent_truth.total
    assert "--children" in tracer.said()


@pytest.mark.parametrize("forks_first", [True, False], ids=["present", "future"])
def test_children_are_followed_through_fork_and_exec(lab, each_link_kind, forks_first):
    options = (*EVERY_STACK, "--children")
    workload = Workload(lab, "forker", built("call_chain"))
    tracer = None if forks_first else attach(lab, workload.pid, *options)
    workload.go()
    child = workload.ready()
    tracer = tracer or attach(lab, workload.pid, *options)
    wait_until_joined(tracer, child, "forker")
    workload.go()
    before_exec = workload.truth()
    workload.ready()
    wait_until_joined(tracer, child, "call_chain")
    after_exec = workload.run()
    parent = workload.truth()
    recording = tracer.finish()

    assert recording.allocated(pid=workload.pid) == parent.total
    assert recording.allocated(pid=child, comm="forker") == before_exec.total
    assert recording.allocated(pid=child, comm="call_chain") == after_exec.total
    assert recording.under(["inner"]) == {"inner": after_exec.total.bytes}


@pytest.mark.parametrize("fate", ["late", "missed"])
def test_a_descendant_that_runs_before_its_probes_are_on_is_counted(lab, fate):
    workload = Workload(lab, "forker")
    tracer = attach(lab, workload.pid, *EXACT, "--children")
    tracer.child.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.child.pid, os.WSTOPPED)
    workload.go()
    child = workload.ready()
    if fate == "late":
        tracer.child.signal(signal.SIGCONT)
        wait_until_joined(tracer, child, "forker")
    workload.run()
    tracer.child.signal(signal.SIGCONT)

    assert tracer.finish().lost[f"{fate}_processes"] == 1


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_a_launch_ends_with_the_commands_status_and_its_outputs(lab, script, status):
    tracer = launch(lab, ["sh", "-c", script], *EXACT)

    assert tracer.finish(status).allocated().objects > 0


def test_under_sudo_the_command_and_the_outputs_are_the_invokers(lab):
    os.chown(lab.directory, NOBODY, NOBODY)
    invoker = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY), "SUDO_USER": "nobody"}
    command = [GCTRACE, *EXACT, "-o", "recording.json", "--", "sh", "-c", "id -u; id -G"]
    tracer = lab.start(command, env=invoker)

    assert tracer.finish() == 0, tracer.stderr.all()
    assert tracer.stdout.all().split() == [str(NOBODY)] * 2
    written = (lab.directory / "recording.json").stat()
    assert (written.st_uid, written.st_gid) == (NOBODY, NOBODY)


COUNTS_SIGNALS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGQUIT])
print("ready", flush=True)
while signal.sigwait([signal.SIGTERM, signal.SIGQUIT]):
    print("got one", flush=True)
    sys.stdin.readline()
    print("more" if signal.sigpending() else "no more", flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once_while_tracing_and_after(lab, send):
    tracer = launch(lab, [sys.executable, "-c", COUNTS_SIGNALS])
    tracer.child.stdout.next("ready")
    for _ in ("while tracing", "after"):
        send(tracer.child.pid, signal.SIGTERM)
        tracer.child.stdout.next("got one")
        wait_until(tracer.path.exists, "the recording is saved")
        wait_until(lambda: not has_pending_signal(tracer.child.pid), "gctrace has taken it")
        tracer.child.send("")
        assert tracer.child.stdout.next() == "no more\n"


def has_pending_signal(pid):
    return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{pid}/status").read_text()


def test_sigquit_is_the_commands_and_the_trace_goes_on(lab):
    tracer = launch(lab, [sys.executable, "-c", COUNTS_SIGNALS])
    tracer.child.stdout.next("ready")
    tracer.child.signal(signal.SIGQUIT)
    tracer.child.stdout.next("got one")
    first, second = tracer.checkpoint(), tracer.checkpoint()
    assert second.json["duration_ns"] > first.json["duration_ns"]


def test_a_hail_of_signals_loses_no_output(lab):
    workload = Workload(lab, "call_chain")
    tracer = attach(lab, workload.pid)
    while not tracer.child.has_ended(0.001):
        tracer.child.signal(signal.SIGINT)
    assert tracer.finish().processes(pid=workload.pid)
