"""What no probe can see is found by other evidence, and said."""

import platform
import re
import shutil

import pytest

from harness.lab import installed
from harness.tracer import attach, launch
from harness.workload import Workload

KERNEL = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])


def notes_of(recording):
    return " ".join(recording.json["notes"])


def assert_is_blind(tracer, recording):
    assert recording.lost["blind_spots"] > 0
    for wrong in ("Nothing lost", "while the process is busy", "pause happened", "none happened"):
        assert wrong not in tracer.said()


def trace_growth(lab, *arguments):
    workload = Workload(lab, "hidden_memory", *arguments)
    tracer = attach(lab, workload.pid)
    workload.go()
    # Older kernels cannot tell the size of a process as it ends.
    if KERNEL < (6, 16):
        workload.ready()
        tracer.checkpoint()
    workload.go()
    return tracer, tracer.finish()


@pytest.mark.parametrize("beside", [(), ("malloc",)], ids=["alone", "beside-malloc"])
@pytest.mark.parametrize("how", ["mmap", "shared", "brk", "reserved"])
def test_memory_from_an_unknown_allocator_is_a_blind_spot(lab, how, beside):
    tracer, recording = trace_growth(lab, how, *beside)

    assert_is_blind(tracer, recording)
    assert re.search(r"grew by 6[345] MiB", notes_of(recording))
    assert ("mapped earlier" in notes_of(recording)) == (how == "reserved")


@pytest.mark.parametrize("how", ["malloc", "threads", "code"])
def test_ordinary_growth_is_none(lab, how):
    _, recording = trace_growth(lab, how)

    assert recording.lost["blind_spots"] == 0, notes_of(recording)


@pytest.mark.parametrize("how", ["whole", "memfd", "part"])
def test_an_allocator_in_remapped_code_has_no_total_and_that_is_said_first(lab, how):
    workload = Workload(lab, "moved_code", how, "before")
    tracer = attach(lab, workload.pid)
    workload.run()
    recording = tracer.finish()

    assert_is_blind(tracer, recording)
    assert (recording.heap()["runtime"], recording.heap()["bytes"]) == ("glibc", None)
    assert "remapped" in tracer.child.stderr.all().split("gctrace: tracing ")[0]


@pytest.mark.parametrize("how", ["whole", "memfd", "part"])
def test_breakpoints_that_were_copied_with_the_code_are_taken_out(lab, how):
    workload = Workload(lab, "moved_code", how, "during")
    tracer = attach(lab, workload.pid)
    workload.go()
    tracer.child.stderr.next("remapped")
    workload.run()
    recording = tracer.finish()

    assert_is_blind(tracer, recording)
    assert recording.heap()["bytes"] is None


def test_a_breakpoint_that_was_discarded_with_its_page_is_noticed(lab):
    workload = Workload(lab, "moved_code", "discard", "during")
    tracer = attach(lab, workload.pid)
    workload.go()
    workload.ready()
    tracer.child.stderr.next("a breakpoint is missing")
    recording = tracer.stop()

    assert_is_blind(tracer, recording)
    assert recording.heap()["bytes"] is None


def test_pauses_in_remapped_code_are_unknown_and_the_heap_is_still_counted(lab):
    workload = Workload(lab, "moved_code", "collector", "before")
    tracer = attach(lab, workload.pid, "--pause", "gc=collector")
    truth = workload.run()
    recording = tracer.finish()

    assert_is_blind(tracer, recording)
    assert "The pauses of" in notes_of(recording)
    assert recording.processes()[0]["has_unseen_pauses"]
    assert recording.heap()["bytes"] == truth.total.bytes


@pytest.mark.parametrize(
    "variables, options",
    [((), ("--use-largepages=on",)), (("NODE_OPTIONS=--use_largepages silent",), ())],
    ids=["option", "variable"],
)
def test_node_survives_a_launch_in_which_it_copies_its_code(lab, variables, options):
    node = shutil.copy(installed("node"), lab.new_directory())
    script = "for (let i = 0; i < 20; i++) gc()"
    tracer = launch(lab, ["env", *variables, node, *options, "--expose-gc", "-e", script])
    recording = tracer.finish()
    pauses = sum(kind["count"] for each in recording.processes() for kind in each["pauses"])

    # Not every build of Node does copy it, and none does without huge pages.
    assert (pauses >= 20) != ("--use-largepages" in notes_of(recording))


def test_collections_that_only_the_runtime_counted_are_a_blind_spot(lab):
    libc = lab.private_copy("libc.so.6")
    shutil.copy(lab.private_copy("libgc.so.1"), libc.parent)
    workload = Workload(lab, "miscounted", libc=libc)
    tracer = attach(lab, workload.pid)
    workload.go()
    workload.ready()
    assert tracer.checkpoint().lost["blind_spots"] == 0
    workload.go()
    tracer.child.stderr.next("by its own count")
    recording = tracer.stop()

    assert_is_blind(tracer, recording)
