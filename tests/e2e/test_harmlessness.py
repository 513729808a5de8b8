"""Tracing changes nothing for the target, and touches no one else."""

import math
import os
import select
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from harness.bursts import FREQUENT_BURSTS
from harness.child import wait_until
from harness.host import children_of, cpu_ns, patched_code, patched_files
from harness.lab import GCTRACE, built, installed
from harness.programs import Jq
from harness.tracer import EXACT, Tracer, attach, launch
from harness.workload import Workload


def wait_until_unpatched(pid):
    wait_until(lambda: not patched_files(pid), f"the code of {pid} is as on disk")


def moments_of_a_start(lab):
    """gctrace's CPU time at steps through its start, which other load does not shift."""
    tracer = attach(lab, Workload(lab, "call_chain").pid, *EXACT)
    start_ns = cpu_ns(tracer.child.pid)
    tracer.stop()
    return [*(start_ns * step // 11 for step in range(1, 12)), math.inf]


def kill_at(tracer, moment, sign_of_tracing="gctrace: tracing "):
    """Or once it is tracing, and so has next to nothing to do."""

    def has_come():
        is_tracing = any(sign_of_tracing in line for line in tracer.stderr.seen)
        return is_tracing or cpu_ns(tracer.pid) >= moment

    wait_until(has_come, "the moment has come")
    tracer.signal(signal.SIGKILL)


def test_a_launched_commands_input_output_and_status_are_its_own(lab):
    command = [
        "sh",
        "-c",
        "read word; echo $word; ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; exit 3",
    ]
    untraced = lab.start(command)
    traced = launch(lab, command).child
    for child in (untraced, traced):
        child.send("hello")

    assert traced.finish() == untraced.finish() == 3
    assert traced.stdout.all() == untraced.stdout.all()


@pytest.mark.parametrize("options", [[], ["--live"]], ids=["plain", "live"])
def test_exceptions_pass_through_a_probed_operator_new(lab, options):
    workload = Workload(lab, "bad_alloc")
    tracer = attach(lab, workload.pid, *EXACT, *options)
    workload.go()

    assert workload.message("caught") == {"caught": 10}
    assert tracer.finish().lost["impossible_requests"] == 10


@pytest.mark.parametrize("options", [EXACT, FREQUENT_BURSTS], ids=["every-call", "burst"])
def test_a_target_is_unharmed_whenever_gctrace_is_killed(lab, each_link_kind, options):
    program = Jq(lab, batches=1)
    untraced_answer = program.work()
    for moment in moments_of_a_start(lab)[1::2]:
        tracer = Tracer(lab, "-p", program.pid, *options).child
        threading.Thread(target=kill_at, args=(tracer, moment)).start()
        while not tracer.has_ended():
            assert program.work() == untraced_answer
        assert tracer.finish() == -signal.SIGKILL
        wait_until_unpatched(program.pid)

    assert program.work() == untraced_answer
    assert program.finish() == 0


def test_a_launched_command_runs_whole_or_not_at_all_whenever_gctrace_is_killed(lab):
    script = f"echo released >&2; {built('shares')} shuffled 1000 | grep sites; echo status $?"
    command = ["sh", "-c", script]
    untraced = lab.start(command)
    untraced.finish()

    for moment in moments_of_a_start(lab):
        # The command then waits for its input, so gctrace is still there to be killed.
        tracer = launch(lab, command, *EXACT).child
        kill_at(tracer, moment, "released")
        assert tracer.finish() == -signal.SIGKILL
        assert tracer.stdout.all() in ("", untraced.stdout.all())


def test_a_launched_command_outlives_a_killed_gctrace(lab):
    tracer = launch(lab, ["sh", "-c", f"{built('call_chain')}; echo status $?"], *EXACT).child
    tracer.stdout.next("ready")
    tracer.signal(signal.SIGKILL)
    tracer.finish()

    assert tracer.stdout.all().endswith('"objects": 100}}}\nstatus 0\n')


def test_a_pause_that_is_under_way_is_unharmed_when_gctrace_is_killed(lab, each_link_kind):
    workload = Workload(lab, "collector", 0, 10)
    tracer = attach(lab, workload.pid, "--pause", "toy=collect")
    workload.go()
    workload.message("at_least_ns")
    tracer.child.signal(signal.SIGKILL)

    assert workload.child.finish() == 0
    assert workload.child.stdout.all().count("at_least_ns") == 10


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_probe_outlives_gctrace(lab, each_link_kind, how):
    workload = Workload(lab, "collector")
    tracer = attach(lab, workload.pid, *EXACT, "--pause", "toy=usdt/toy/gc_start,usdt/toy/gc_done")
    assert patched_files(workload.pid) == {"collector", "libc.so.6"}
    tracer.child.signal(how)
    tracer.child.finish()

    wait_until_unpatched(workload.pid)
    assert workload.run().total.objects == 200


@pytest.fixture
def slow_to_probe(lab, each_link_kind):
    """For each probe the kernel visits every mapping of the file, so these give a kill its time."""
    workload = Workload(lab, "call_chain")
    script = """if True:
        import ctypes, mmap, os, sys
        fd = os.open(sys.argv[1], os.O_RDONLY)
        size = os.fstat(fd).st_size
        for _ in range(20_000):
            ctypes.CDLL(None).mmap(None, size, mmap.PROT_READ, mmap.MAP_PRIVATE, fd, None)
        print("mapped", flush=True)
        input()"""
    lab.start([sys.executable, "-c", script, workload.libc]).stdout.next("mapped")
    return workload.pid


def children_named(tracer, name):
    """One that has yet to run, and to leave its parent's session, still has its parent's name."""
    found = []
    for pid in children_of(tracer.pid):
        with suppress(OSError):
            if os.getsid(pid) == pid and Path(f"/proc/{pid}/comm").read_text() == f"{name}\n":
                found.append(pid)
    return found


def test_a_kill_while_the_probes_go_on_leaves_none_behind(lab, slow_to_probe):
    for _ in range(3):
        tracer = Tracer(lab, "-p", slow_to_probe, *EXACT).child
        wait_until(lambda: patched_files(slow_to_probe), "a probe has gone on")
        assert not children_named(tracer, "gctrace"), "pkill would reach these"
        tracer.signal(signal.SIGKILL)
        tracer.finish()

        wait_until_unpatched(slow_to_probe)


def test_a_kill_while_the_probes_come_off_leaves_none_behind(lab, slow_to_probe):
    for _ in range(3):
        tracer = attach(lab, slow_to_probe, *EXACT).child
        with_all_probes = patched_code(slow_to_probe)
        tracer.signal(signal.SIGINT)
        wait_until(lambda: patched_code(slow_to_probe) != with_all_probes, "a probe has come off")
        tracer.signal(signal.SIGKILL)
        tracer.finish()

        wait_until_unpatched(slow_to_probe)


def worker_of_a_busy_trace(lab):
    workload = Workload(lab, "leaky-glibc", "slow", 0)
    workload.go()
    tracer = attach(lab, workload.pid, *FREQUENT_BURSTS).child
    workers = []

    def holds_one():
        """A worker that has been idle for a while ends."""
        with suppress(IndexError, ProcessLookupError):
            workers.append(os.pidfd_open(children_named(tracer, "uprobe-worker")[0]))
        return workers

    wait_until(holds_one, "there is a worker")
    return workload, tracer, workers[0]


def test_a_stopped_worker_ends_with_gctrace(lab):
    workload, tracer, worker = worker_of_a_busy_trace(lab)
    signal.pidfd_send_signal(worker, signal.SIGSTOP)
    tracer.signal(signal.SIGKILL)

    assert select.select([worker], [], [], 20)[0]
    wait_until_unpatched(workload.pid)
    os.close(worker)


def test_gctrace_ends_with_a_killed_worker_and_says_so(lab):
    _, tracer, worker = worker_of_a_busy_trace(lab)
    signal.pidfd_send_signal(worker, signal.SIGKILL)
    os.close(worker)

    assert tracer.finish() == 128 + signal.SIGKILL
    assert "without its process uprobe-worker" in tracer.stderr.all()


def test_bystanders_that_map_the_same_library_keep_their_code(lab, each_link_kind):
    target = Workload(lab, "call_chain")
    earlier = Workload(lab, "call_chain", libc=target.libc)
    tracer = attach(lab, target.pid, *EXACT)
    later = Workload(lab, "call_chain", libc=target.libc)

    assert patched_files(target.pid) == {"libc.so.6"}
    for bystander in (earlier, later):
        assert patched_files(bystander.pid) == set()
        bystander.run()
    assert tracer.stop().heaps() == []


def test_a_forked_child_that_is_not_followed_loses_the_probes_it_inherited(lab, each_link_kind):
    workload = Workload(lab, "forker")
    attach(lab, workload.pid, *EXACT)
    workload.go()

    wait_until_unpatched(workload.ready())
    assert patched_files(workload.pid) == {"libc.so.6"}


def test_an_older_kernel_sets_no_probe_under_a_shadow_stack(lab, replacing):
    workload = Workload(lab, "call_chain")
    real, claimed = Path(f"/proc/{workload.pid}/status"), lab.new_directory() / "status"
    claimed.write_text(real.read_text() + "x86_Thread_features:\tshstk\n")
    older = [*replacing(real, claimed), installed("setarch"), "--uname-2.6"]
    tracer = lab.start([*older, GCTRACE, "-p", workload.pid, "-d", "100ms", "-o", "-"])
    tracer.finish()

    assert "with a shadow stack is not traced" in tracer.stdout.all() + tracer.stderr.all()


def test_no_probe_goes_on_an_instruction_that_the_kernel_would_misread(lab):
    tracer = launch(lab, [built("collector"), 1, 0], "--pause", "toy=store_vector")
    tracer.child.finish()

    assert "would misread an AVX instruction" in tracer.said()
