"""However slow one process's stacks are to name, the others are traced as ever."""

import signal
import time

import pytest

from harness.agent import Agent
from harness.child import wait_until
from harness.isolated_lab import inner_pid
from harness.stall import BLOCK_SIZE, StallingJit, is_stalled
from harness.tracer import EVERY_STACK, EXACT, attach
from harness.workload import Workload

TOY = ("--pause", "toy=collect")
PAUSES = 2000


def traced(agent, workload):
    agent.wait_until_tracing(inner_pid(workload.pid))
    return workload


def await_pauses(agent):
    count = "gc_pause_seconds_count"
    return agent.metrics_when(lambda metrics: metrics.sum(count, comm="collector") == PAUSES)


def pause_callers(recording):
    (process,) = recording.processes(comm="collector")
    (kind,) = process["pauses"]
    stacks = recording.sites(kind, "samples")
    return {stack[2].name for stack in +stacks}, kind["count"]


def test_a_stalled_process_holds_up_no_pause_and_gets_its_names_later(lab, private_mounts):
    jit, collector = StallingJit(lab, private_mounts), Workload(lab, "collector", PAUSES, 0)
    tracer = attach(lab, f"{jit.pid},{collector.pid}", *TOY, *EVERY_STACK, "--log")
    jit.stall(tracer.child.pid)
    collector.run()
    for _ in range(PAUSES):
        tracer.child.stdout.next(f"collector[{collector.pid}] ")
    assert is_stalled(tracer.child.pid)
    jit.release()
    recording = tracer.stop()
    assert pause_callers(recording) == ({"cause_short_pause"}, PAUSES)
    assert recording.under(["run"]) == {"run": BLOCK_SIZE}
    assert recording.lost["pauses"] == recording.lost["samples"] == 0


def test_the_agent_answers_and_names_others_while_a_file_never_does(isolated_lab, private_mounts):
    agent = Agent(isolated_lab, *TOY, *EVERY_STACK)
    jit = traced(agent, StallingJit(isolated_lab, private_mounts))
    collector = traced(agent, Workload(isolated_lab, "collector", PAUSES, 0))
    shares = traced(agent, Workload(isolated_lab, "shares", "periodic", 10))
    jit.stall(agent.child.pid)
    collector.run()
    truth = shares.run()
    assert await_pauses(agent).sum("lost_total", what="pauses") == 0
    expected = {function: site.bytes for function, site in truth.sites.items()}
    agent.metrics_when(lambda _: agent.recording().under(expected) == expected)
    assert is_stalled(agent.child.pid)
    jit.release()
    agent.stop()


def test_a_flood_of_new_stacks_costs_no_pause_and_no_scrape(isolated_lab):
    agent = Agent(isolated_lab, *TOY, *EVERY_STACK)
    flood = traced(agent, Workload(isolated_lab, "many_stacks"))
    collector = traced(agent, Workload(isolated_lab, "collector", PAUSES, 0))
    flood.go()
    agent.metrics_when(lambda metrics: metrics.sum("allocated_bytes_total", comm="many_stacks"))
    collector.run()
    assert await_pauses(agent).sum("lost_total", what="pauses") == 0
    flood.child.signal(signal.SIGTERM)
    agent.stop()


def test_what_overflows_a_queue_is_counted_and_no_free_is_lost(lab, private_mounts):
    blocks = 16_000
    jit = StallingJit(lab, private_mounts)
    tracer = attach(lab, jit.pid, *EVERY_STACK, "--live")
    jit.stall(tracer.child.pid)
    jit.allocate(blocks - 1)
    jit.release()
    recording = tracer.stop()
    heap, lost = recording.heap(), recording.lost["samples"]
    assert lost > 0 and heap["samples"] + lost == blocks
    assert recording.under(["run", "[lost samples]"]) == {
        "run": (blocks - lost) * BLOCK_SIZE,
        "[lost samples]": lost * BLOCK_SIZE,
    }
    assert heap["live"]["bytes"] == recording.lost["frees"] == 0


@pytest.mark.slow
def test_samplers_back_off_and_a_trace_ends_while_a_file_never_answers(lab, private_mounts):
    jit = StallingJit(lab, private_mounts)
    tracer = attach(lab, jit.pid, *EXACT)
    jit.stall(tracer.child.pid)
    jit.allocate(300_000)
    recording = tracer.stop()
    assert "naming_stalled" in [each["code"] for each in recording.json["diagnostics"]]
    assert recording.heap()["bytes"] == 300_001 * BLOCK_SIZE
    # All that waited: each has a page at least, and backing off keeps them within 16 MiB.
    assert 0 < recording.lost["samples"] < (16 << 20) / 4096


def test_a_stack_that_is_named_late_stays_with_the_time_of_its_bytes(lab, private_mounts):
    jit = StallingJit(lab, private_mounts)
    tracer = attach(lab, jit.pid, *EVERY_STACK)
    jit.stall(tracer.child.pid)
    stalled = time.monotonic()
    wait_until(lambda: time.monotonic() > stalled + 2.3, "two seconds have passed their ends")
    jit.release()
    recording = tracer.stop()
    for stretch in ("--until", "1s"), ("--until", "2s"):
        assert "[not sampled]" not in recording.report("folded", *stretch)
    assert recording.under(["run"]) == {"run": BLOCK_SIZE}
