"""A call ends at its function's exits. One that is left by another way is lost, never timed."""

import pytest

from harness.host import patched_files
from harness.tracer import attach
from harness.workload import Workload


def trace(lab, scene, function, program="ways_out"):
    workload = Workload(lab, program, scene)
    tracer = attach(lab, workload.pid, "--pause", f"toy={function}", "--only", "pauses")
    workload.go()
    truth = workload.message("returned")
    assert workload.child.finish() == 0
    recording = tracer.finish()
    return recording.pauses("toy").get("pause"), recording.lost["pauses"], truth


@pytest.mark.parametrize(
    "scene, function, program",
    [
        ("library", "into_library", "ways_out"),
        ("library", "into_library", "ways_out-no-plt"),
        ("both-ways", "into_library", "ways_out"),
        ("longjmp", "may_jump", "ways_out"),
        ("throw", "may_throw", "ways_out"),
        ("recursion", "recurse", "ways_out"),
    ],
)
def test_calls_that_come_back_are_timed_and_the_others_are_lost(lab, scene, function, program):
    row, lost, truth = trace(lab, scene, function, program)

    assert (row["count"], lost) == (truth["returned"], truth["left"])
    assert truth["at_least_ns"] <= row["total_ns"] <= truth["at_most_ns"]


def test_calls_that_only_seem_to_be_inside_another_do_not_vanish(lab):
    row, lost, truth = trace(lab, "stale", "may_jump")

    assert row is None and lost == truth["returned"] + truth["left"]


def test_coroutines_go_their_own_ways_and_their_calls_are_not_timed(lab, each_link_kind):
    row, lost, truth = trace(lab, "coroutines", "hand_over")

    assert (truth["returned"], truth["left"]) == (20, 40)
    assert row is None and lost == 40


def test_a_function_whose_end_cannot_be_found_is_refused_with_the_alternative(lab):
    workload = Workload(lab, "ways_out", "pointer")
    tracer = attach(lab, workload.pid, "--pause", "toy=by_pointer_only")
    assert patched_files(workload.pid) == {"libc.so.6"}
    workload.go()
    recording = tracer.finish()
    said = " ".join(tracer.said().split())

    assert not recording.pauses("toy")
    assert "by_pointer_only are not timed" in said and "--pause NAME=BEGIN,END" in said
