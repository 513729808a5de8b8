"""What a GC tuner asks for beside the pauses themselves."""

import os
from bisect import bisect
from pathlib import Path

import pytest

from harness.lab import Unavailable
from harness.tracer import attach
from harness.workload import Workload
from made_up import shown

MS = 1_000_000


def trace(lab, workload):
    tracer = attach(lab, workload.pid, "--pause", "toy=collect")
    workload.run()
    return tracer.finish()


def test_the_worst_windows_follow_from_the_single_pauses(lab):
    recording = trace(lab, Workload(lab, "collector", 2000, 1))
    (process,) = recording.processes()
    timeline = recording.json["timeline"]
    spans = [(at, at + length) for at, length in zip(timeline["start_ns"], timeline["length_ns"])]
    starts, ends = zip(*spans)

    def stopped_between(first, last):
        overlapping = spans[bisect(ends, first) : bisect(starts, last)]
        return sum(min(end, last) - max(start, first) for start, end in overlapping)

    for window, worst in zip(process["worst"]["window_ns"], process["worst"]["stopped_ns"]):
        assert worst == max(stopped_between(last - window, last) for last in ends)
    assert "At worst 100% of 10 ms" in shown(recording.path)


@pytest.fixture
def tight_quota(lab):
    """A cgroup with a tenth of a core."""
    version_1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    group = Path("/sys/fs/cgroup", "cpu" if version_1 else "", f"gctrace-test-{os.getpid()}")
    try:
        group.mkdir()
        lab.callback(group.rmdir)
        (group / ("cpu.cfs_quota_us" if version_1 else "cpu.max")).write_text("10000")
    except OSError as error:
        raise Unavailable(f"cannot make a cgroup with a CPU quota: {error}") from error
    return group


def test_a_starved_process_is_told_from_a_slow_collector(lab, tight_quota):
    workload = Workload(lab, "collector", 0, 6)
    (tight_quota / "cgroup.procs").write_text(str(workload.pid))
    recording = trace(lab, workload)
    (process,) = recording.processes()
    longest = {key: column[0] for key, column in process["longest"].items()}

    assert longest["cpu_ns"] < longest["length_ns"] / 2
    assert process["throttled_ns"] >= longest["throttled_ns"] > 0
    assert "on the CPU, cgroup throttled" in shown(recording.path)


def test_with_no_quota_throttling_is_unknown(lab):
    (process,) = trace(lab, Workload(lab, "collector", 0, 1)).processes()
    assert process["throttled_ns"] is None
