"""gctrace and its target, each with clocks of its own."""

import json
import shutil
import time

import pytest

from harness.agent import Agent
from harness.child import wait_until
from harness.host import children_of
from harness.isolated_lab import inner_pid
from harness.lab import built, installed
from harness.tracer import EVERY_STACK, Tracer
from harness.workload import Workload

TOY = ("--pause", "toy=collect")


def shifted(direction):
    """The start of a command whose clocks are days ahead, or nearly as far behind as can be."""
    behind = -int(time.monotonic()), -int(time.clock_gettime(time.CLOCK_BOOTTIME))
    monotonic, boottime = {"ahead": (86400, 3 * 86400), "behind": behind}.get(direction, (0, 0))
    return [installed("unshare"), "--time", f"--monotonic={monotonic}", f"--boottime={boottime}"]


@pytest.mark.parametrize(
    "ours, theirs", [("ahead", "same"), ("behind", "ahead"), ("same", "behind")]
)
def test_pauses_have_their_time_of_day(lab, ours, theirs):
    workload = Workload(lab, "collector", 5, 1, wrapper=shifted(theirs))
    before = time.time()
    tracer = Tracer(lab, "-p", workload.pid, *TOY, wrapper=shifted(ours))
    tracer.wait_until_tracing()
    began = time.time()
    workload.run()
    ended = time.time()
    recording = tracer.finish()

    seconds, nanoseconds = recording.json["start"]["unix"]
    times = [seconds + (nanoseconds + ns) / 1e9 for ns in recording.json["timeline"]["start_ns"]]
    assert len(times) == 6 and began <= min(times) and max(times) <= ended
    (process,) = recording.processes()
    assert 0.05e9 <= process["stopped_ns"] <= process["traced_ns"] <= (time.time() - before) * 1e9


@pytest.mark.parametrize("ours", ["ahead", "behind"])
def test_execs_are_followed_and_timers_end(isolated_lab, ours):
    agent = Agent(isolated_lab, *TOY, wrapper=shifted(ours))
    workload = Workload(isolated_lab, "collector", 5, 0)
    agent.wait_until_tracing(inner_pid(workload.pid))
    workload.run()
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count") == 5)

    asked = time.monotonic()
    agent.get("/debug/pprof/allocs?seconds=1")
    assert time.monotonic() - asked >= 1
    agent.stop()


@pytest.mark.parametrize("ours", ["ahead", "behind"])
def test_a_perf_map_is_judged_by_when_its_process_began(lab, container, ours):
    tmp = lab.private_copy("libc.so.6").parent
    shutil.copy(built("jit"), tmp)
    script = 'mount --bind "$0" /tmp && LD_LIBRARY_PATH=/tmp exec /tmp/jit'
    jit = lab.start([*container, "sh", "-c", script, tmp])
    code = json.loads(jit.stdout.next('"ready"'))["code"]
    began = time.monotonic()
    (tmp / "perf-1.map").write_text(f"{code:x} 8 generated\n")
    # So that it began before the 0 of a boot clock that is behind.
    wait_until(lambda: int(time.monotonic()) > began + 0.1, "the next second has begun")
    tracer = Tracer(lab, "-p", *children_of(jit.pid), *EVERY_STACK, wrapper=shifted(ours))
    tracer.wait_until_tracing()
    jit.send("go")
    jit.stdout.next('"done"')

    assert tracer.stop().under(["generated"])["generated"] > 0
