"""Parts of a trace: `report --since` and `--until` on allocations, and the agent's `?seconds=`."""

import re
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.child import wait_until
from harness.isolated_lab import inner_pid
from harness.recording import Recording
from harness.tracer import EVERY_STACK, attach
from harness.workload import Workload

STAGES = ("first_stage", "second_stage", "third_stage")
RECORDINGS = Path(__file__).parents[1] / "recordings"


def cut(recording, directory, *options):
    (directory / "cut.json").write_text(recording.report("json", *options))
    return Recording(directory / "cut.json")


def test_since_and_until_keep_the_stacks_and_the_exact_total_of_their_time(lab):
    workload = Workload(lab, "stages", 100)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    edges = []

    def has_ended_an_interval(samples):
        """A checkpoint ends one."""
        heap = tracer.checkpoint().heap()
        if heap["samples"] == heap["objects"] == samples:
            return edges.append(f"{heap['intervals'][-1]['end_ns']}ns") or True

    for samples in 100, 200:
        workload.go()
        workload.ready()
        wait_until(lambda: has_ended_an_interval(samples), "the stage is recorded")
    truth = workload.run().sites
    recording = tracer.finish()

    stretches = [("--until", edges[0]), ("--since", edges[0], "--until", edges[1])]
    for stage, options in zip(STAGES, [*stretches, ("--since", edges[1])]):
        part = cut(recording, lab.directory, *options)
        assert part.allocated() == truth[stage] and not part.heap()["estimated"]
        assert part.under(STAGES) == {**dict.fromkeys(STAGES, 0), stage: truth[stage].bytes}
        assert "in steps of about" in part.report("txt")


def test_processes_that_ran_at_once_share_the_time_of_a_stretch(lab):
    workloads = [Workload(lab, "stages") for _ in range(3)]
    tracer = attach(lab, ",".join(str(workload.pid) for workload in workloads), *EVERY_STACK)
    for workload in workloads:
        workload.go()
        workload.ready()
        workload.go()
    wait_until(lambda: tracer.checkpoint().json["duration_ns"] > 2.5e9, "it is long", pause=0.1)
    recording, stretch = tracer.stop(), ("--since", "1s", "--until", "2s")
    figure, unit = re.match(r".* ([\d.]+) (m?s)\b", recording.report("summary", *stretch)).groups()
    duration_ns = cut(recording, lab.directory, *stretch).json["duration_ns"]

    assert float(figure) * {"s": 1e9, "ms": 1e6}[unit] == pytest.approx(duration_ns, rel=0.01)


def test_a_process_that_sets_the_same_name_again_stays_one(isolated_lab):
    script = """if True:
        import gc
        while input():
            for _ in range(20):
                open("/proc/self/comm", "w").write("worker")
                gc.collect()
            print(flush=True)"""
    agent = Agent(isolated_lab)
    worker = isolated_lab.start(["/usr/bin/python3", "-c", script])
    agent.wait_until_tracing(inner_pid(worker.pid))
    worker.send("go")
    worker.stdout.next()
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count", comm="worker"))
    worker.send("go")
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count", comm="worker") >= 20)

    assert [process["instances"] for process in agent.recording().processes(comm="worker")] == [1]


def test_a_recording_without_intervals_says_that_it_cannot_be_cut(tmp_path):
    whole = Recording(RECORDINGS / "v1.json.gz")
    part = cut(whole, tmp_path, "--since", f"{whole.json['duration_ns'] // 2}ns")

    assert part.stacks() == whole.stacks()
    assert "cannot be cut" in " ".join(part.report("txt").split())


@pytest.mark.parametrize("query", ["comm=stages", "pid={pid}"])
def test_a_recording_of_some_seconds_has_nothing_from_before(isolated_lab, query):
    agent = Agent(isolated_lab, *EVERY_STACK)
    workload = Workload(isolated_lab, "stages")
    query = query.format(pid=inner_pid(workload.pid))
    agent.wait_until_tracing(inner_pid(workload.pid))
    workload.go()
    workload.ready()
    workload.go()
    wait_until(lambda: agent.recording().under(STAGES)["second_stage"], "the second has begun")
    before = agent.metrics().sum("allocated_bytes_total")
    part = agent.recording(f"?{query}&seconds=1")
    allocated = part.allocated()

    assert 0 < allocated.bytes <= agent.metrics().sum("allocated_bytes_total") - before
    assert allocated.bytes == pytest.approx(2000 * allocated.objects, abs=2000)
    assert part.under(STAGES) == {**dict.fromkeys(STAGES, 0), "second_stage": allocated.bytes}
    assert 1e9 <= part.json["duration_ns"] < agent.recording().json["duration_ns"]


def test_the_page_takes_seconds(isolated_lab):
    assert b"<html" in Agent(isolated_lab).get("/?seconds=1")
