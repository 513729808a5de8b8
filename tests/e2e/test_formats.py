"""pprof and the Trace Event format, as their own readers see them."""

import json
import re
import time

import pytest

from harness.lab import built
from harness.pprof import pprof, pprof_total
from harness.tracer import EXACT, launch
from made_up import HOSTILE, Recording, hostile, shown, typical


def converted(recording_path, name, *options):
    path = recording_path.with_name(name)
    shown(recording_path, "-o", path, *options)
    return path


def test_pprof_has_the_totals_lines_and_build_ids_of_a_real_trace(lab):
    recording = launch(lab, [built("leaky-glibc")], *EXACT, "--live", "--interval", "4K").finish()
    heap = recording.heap()
    path = converted(recording.path, "heap.pb.gz")
    raw = pprof(path, "-raw")

    assert (
        "alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes" in raw
    )
    assert "PeriodType: space bytes" in raw
    assert pprof_total(path, "alloc_space") == heap["bytes"]
    assert pprof_total(path, "alloc_objects") == heap["objects"]
    assert pprof_total(path, "inuse_space") == heap["live"]["bytes"]
    assert pprof_total(path, "inuse_objects") == heap["live"]["objects"]
    assert re.search(r"spike \S*leaky\.c:\d+", raw)
    assert re.search(r"leaky-glibc [0-9a-f]{40}", raw)
    assert "process:[leaky-glibc]" in raw and "runtime:[glibc]" in raw
    # An inlined function shares the location of the one that it is in.
    assert re.search(r"keep_known_blocks \S+ s=0\S*\n\s+main ", raw)


def test_pprof_of_pauses_has_their_total(tmp_path):
    typical().save(tmp_path / "in.json")
    (kind,) = json.loads(shown(tmp_path / "in.json", "--format", "json"))["processes"][0]["pauses"]
    path = converted(tmp_path / "in.json", "gc.pprof", "--metric", "pause-time")

    assert pprof_total(path, "pause_time") == kind["total_ns"]


def test_pprof_says_what_is_estimated_and_what_was_not_measured(tmp_path):
    typical(method="burst", estimated=True, windows=40).save(tmp_path / "in.json")
    path = converted(tmp_path / "in.json", "heap.pb.gz")

    assert "estimated:[yes]" in pprof(path, "-raw")
    assert "Trace with --live" in pprof(path, "-comments")


def test_an_empty_recording_gives_files_that_can_be_read(tmp_path):
    Recording().save(tmp_path / "in.json")

    assert "No process was traced" in pprof(converted(tmp_path / "in.json", "x.pb.gz"), "-comments")
    assert json.loads(shown(tmp_path / "in.json", "--format", "trace"))["traceEvents"] == []


def test_hostile_names_stay_text(tmp_path):
    hostile().save(tmp_path / "in.json")
    raw = pprof(converted(tmp_path / "in.json", "x.pb.gz"), "-raw")
    events = shown(tmp_path / "in.json", "--format", "trace")

    assert all(text in raw for text in HOSTILE.values())
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", raw + events)
    assert json.loads(events)["traceEvents"]


def test_pauses_are_slices_on_the_monotonic_clock(lab):
    before = time.monotonic_ns()
    tracer = launch(lab, [built("collector"), 50, 2], "--pause", "toy=collect")
    tracer.child.stdout.next("ready")
    tracer.checkpoint()
    recording = tracer.finish()
    after = time.monotonic_ns()
    events = json.loads(converted(recording.path, "x.trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    kind = recording.pauses("toy")["pause"]

    assert len(slices) == kind["count"] > 0
    assert sum(event["dur"] for event in slices) * 1000 == pytest.approx(kind["total_ns"])
    assert all(before < event["ts"] * 1000 < after for event in slices)
    assert {event["tid"] for event in slices} == {recording.processes()[0]["pid"]}
    assert any(event["args"].get("stack") for event in slices)
    assert {"process_name", "RSS"} <= {event["name"] for event in events if event["ph"] in "MC"}
