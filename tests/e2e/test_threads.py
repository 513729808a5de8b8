"""Any thread may exit at any time, the first one too."""

import ctypes
import os
import signal
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.host import require_uprobe_multi, workers_of
from harness.lab import built
from harness.tracer import EVERY_STACK, Tracer, attach
from harness.workload import Workload

STEPS = ["root", "exe", "maps", "map_files", "link"]


class Relay(Workload):
    def __init__(self, lab, idlers):
        super().__init__(lab, "relay", idlers)
        self.idlers = [int(tid) for tid in os.listdir(f"/proc/{self.pid}/task")][:-1]

    def end_oldest_thread(self):
        tid = self.idlers.pop(0)
        assert ctypes.CDLL(None).tgkill(self.pid, tid, signal.SIGUSR1) == 0
        wait_until(lambda: not os.path.exists(f"/proc/{self.pid}/task/{tid}/cwd"), "it has exited")

    def work(self):
        """Returns the bytes so far."""
        self.go()
        return self.truth().total.bytes


def assert_whole_though_threads_exit(lab, steps):
    relay = Relay(lab, len(steps))
    relay.libc.unlink()
    shim = ["env", f"LD_PRELOAD={built('step_by_step.so')}", f"STEPS={' '.join(steps)}"]
    tracer = Tracer(lab, "-p", relay.pid, *EVERY_STACK, wrapper=shim)
    for _ in steps:
        assert tracer.child.stderr.next().startswith("before ")
        relay.end_oldest_thread()
        tracer.child.send("")
    tracer.wait_until_tracing()
    allocated = relay.work()
    recording = tracer.stop()

    assert recording.under(["survivor"]) == {"survivor": allocated}
    assert not recording.lost["blind_spots"]


@pytest.mark.parametrize("step", STEPS)
def test_the_first_thread_exits_during_the_attach(lab, each_link_kind, step):
    assert_whole_though_threads_exit(lab, [step])


def test_a_thread_exits_at_each_step_of_the_attach(lab, each_link_kind):
    assert_whole_though_threads_exit(lab, [*STEPS, "event"])


def perf_links(tracer):
    """Their IDs, which are never used twice."""
    found = set()
    for descriptor in Path(f"/proc/{tracer.child.pid}/fdinfo").iterdir():
        try:
            text = descriptor.read_text()
        except OSError:
            continue
        if "link_type:\tperf" in text:
            found.add(text.split("link_id:")[1].split()[0])
    return found


def test_the_probes_move_from_thread_to_thread_and_leave_no_descriptor(lab, each_link_kind):
    relay = Relay(lab, 2)
    relay.end_oldest_thread()
    tracer = attach(lab, relay.pid, *EVERY_STACK)
    while relay.idlers:
        before = perf_links(tracer)
        relay.end_oldest_thread()
        wait_until(lambda: not perf_links(tracer) & before, "the old links are gone")
        wait_until(lambda: not workers_of(tracer.child.pid), "the workers have closed them")
        assert len(perf_links(tracer)) == len(before) > 0
        allocated = relay.work()
    recording = tracer.stop()

    assert recording.under(["survivor"]) == {"survivor": allocated}
    assert recording.lost["blind_spots"] == (each_link_kind == "perf")


def test_no_call_is_missed_before_the_probes_have_moved(lab):
    require_uprobe_multi()
    relay = Relay(lab, 1)
    relay.end_oldest_thread()
    tracer = attach(lab, relay.pid, *EVERY_STACK)
    with tracer.stopped():
        relay.end_oldest_thread()
        allocated = relay.work()

    assert tracer.stop().allocated().bytes == allocated


def test_breakpoints_that_went_before_the_probes_had_moved_are_a_blind_spot(lab, each_link_kind):
    relay = Relay(lab, 0)
    other = Workload(lab, "call_chain", libc=relay.libc)
    tracer = attach(lab, relay.pid, *EVERY_STACK)
    before = perf_links(tracer)
    with tracer.stopped():
        relay.end_oldest_thread()
        attach(lab, other.pid, *EVERY_STACK).stop()
        missed = relay.work()
    wait_until(lambda: perf_links(tracer) - before, "the probes are moving")
    tracer.checkpoint()
    allocated = relay.work()
    recording = tracer.stop()

    assert recording.under(["survivor"]) == {"survivor": allocated - missed}
    assert recording.lost["blind_spots"]
    assert "events were missed" in tracer.said()
