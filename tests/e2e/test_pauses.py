"""Every pause is timed: OCaml's, and those of a collector that the user describes."""

import json
import math
import re
from datetime import datetime, timezone

import pytest

from harness.lab import WORKLOADS, built
from harness.tracer import attach, launch
from harness.workload import Workload

OCAML_KINDS = {"minor", "major-slice", "full", "compaction"}
RFC_3339 = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"
TOY = ("--pause", "toy=collect")


def ocaml_workloads(program, *majors):
    """Every version built; a major version with none gets a name that makes its test skip."""
    return [
        name
        for major in majors
        for name in sorted(path.name for path in WORKLOADS.glob(f"{program}-{major}.*"))
        or [f"{program}-{major}"]
    ]


def trace_ocaml(lab, name, *options):
    workload = Workload(lab, name)
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    counters = workload.message("minor")
    return tracer.stop(), counters


def trace_collector(lab, short_pauses, long_pauses, *options):
    """Returns the tracer, its recording, and sorted lower and upper bounds of the pauses."""
    workload = Workload(lab, "collector", short_pauses, long_pauses)
    tracer = attach(lab, workload.pid, *options)
    workload.run()
    pauses = [json.loads(line) for line in workload.child.stdout.seen if "at_least" in line]
    at_least, at_most = (
        sorted(p[bound] for p in pauses) for bound in ("at_least_ns", "at_most_ns")
    )
    return tracer, tracer.finish(), at_least, at_most


def log_lines(text):
    return [line for line in text.splitlines() if re.match(RFC_3339, line)]


@pytest.mark.parametrize(
    "name", ocaml_workloads("one_domain", 4, 5) + ocaml_workloads("many_domains", 5)
)
def test_ocaml_minor_count_equals_the_runtimes_own(lab, each_link_kind, name):
    recording, counters = trace_ocaml(lab, name)

    assert recording.pauses("ocaml")["minor"]["count"] == counters["minor"]
    assert {"name": "ocaml", "version": counters["version"]} in recording.processes()[0]["runtimes"]
    assert recording.lost["pauses"] == 0


@pytest.mark.parametrize("name", ocaml_workloads("one_domain", 4, 5))
def test_ocaml_pauses_of_every_kind_are_timed_whatever_the_budget(lab, name):
    recording, counters = trace_ocaml(lab, name, "--budget", "0.01")
    pauses = recording.pauses("ocaml")

    assert set(pauses) == OCAML_KINDS
    assert pauses["minor"]["count"] == counters["minor"]
    assert pauses["compaction"]["count"] == counters["compaction"]
    for row in pauses.values():
        assert 0 < row["p50_ns"] <= row["p99_ns"] <= row["max_ns"] <= row["total_ns"]


@pytest.mark.parametrize("name", ocaml_workloads("one_domain", 4, 5))
def test_ocaml_pause_time_goes_to_the_code_that_set_it_off(lab, name):
    recording, _ = trace_ocaml(lab, name)
    stacks = recording.stacks("pause-time")

    assert any("caml_gc_compaction" in stack for stack in stacks)
    assert any(re.search(r"Churn.*work", frame) for stack in stacks for frame in stack)
    assert recording.lost["truncated_stacks"] == 0


@pytest.mark.parametrize(
    "points",
    [
        "collect",
        "stop_world,start_world",
        "collector:stop_world,start_world",
        "usdt/toy/gc_start,usdt/toy/gc_done",
    ],
)
def test_a_users_own_collector_is_timed_within_its_own_bounds(lab, each_link_kind, points):
    _, recording, at_least, at_most = trace_collector(lab, 400, 1, "--pause", f"toy={points}")
    row = recording.pauses("toy")["pause"]

    assert row["count"] == len(at_least)
    assert sum(at_least) <= row["total_ns"] <= sum(at_most)
    assert at_least[-1] <= row["max_ns"] <= at_most[-1]
    for field, quantile in (("p50_ns", 0.5), ("p99_ns", 0.99)):
        rank = quantile * (len(at_least) - 1)
        assert 0.98 * at_least[math.floor(rank)] <= row[field] <= 1.02 * at_most[math.ceil(rank)]


def test_a_pause_inside_another_keeps_its_count_and_is_taken_out_of_the_outer_one(lab):
    inner_points = ("--pause", "inner=stop_world,start_world")
    _, recording, at_least, at_most = trace_collector(lab, 0, 3, *TOY, *inner_points)
    outer, inner = (recording.pauses(name)["pause"] for name in ("toy", "inner"))

    assert outer["count"] == inner["count"] == 3
    assert sum(at_least) <= inner["total_ns"]
    assert outer["total_ns"] + inner["total_ns"] <= sum(at_most)


def test_long_pauses_keep_their_stacks_and_times_of_day_among_many_short_ones(lab):
    tracer, recording, at_least, _ = trace_collector(lab, 100_000, 3, *TOY)

    assert recording.pauses("toy")["pause"]["count"] == len(at_least)
    assert recording.under(["cause_long_pause"], "pause-time")["cause_long_pause"] >= 150_000_000
    assert len(re.findall(r"\d\d:\d\d:\d\d", tracer.child.stdout.all())) >= 3


def test_the_log_has_a_line_for_each_pause_with_its_time_of_day(lab):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    tracer, _, at_least, _ = trace_collector(lab, 20, 1, *TOY, "--log")
    lines = log_lines(tracer.child.stdout.all())

    assert len(lines) == len(at_least)
    for line in lines:
        assert before <= datetime.fromisoformat(line.split()[0]) <= datetime.now(timezone.utc)
        assert "collector" in line and "pause" in line


def test_min_pause_keeps_short_pauses_out_of_the_log_but_not_out_of_the_count(lab):
    options = (*TOY, "--log", "--min-pause", "40ms")
    tracer, recording, _, at_most = trace_collector(lab, 20, 2, *options)

    could_be_long = sum(bound >= 40_000_000 for bound in at_most)
    assert 2 <= len(log_lines(tracer.child.stdout.all())) <= could_be_long
    assert recording.pauses("toy")["pause"]["count"] == 22


def test_log_lines_arrive_while_the_target_still_runs(lab):
    workload = Workload(lab, ocaml_workloads("one_domain", 4)[0])
    tracer = attach(lab, workload.pid, "--log")
    workload.go()

    assert re.match(RFC_3339, tracer.child.stdout.next("compaction"))
    assert not workload.child.has_ended()


def test_the_log_stays_out_of_a_launched_commands_output(lab):
    tracer = launch(lab, [built("collector"), 5, 0], *TOY, "--log")
    tracer.finish()

    assert len(log_lines(tracer.child.stderr.all())) == 5
    assert log_lines(tracer.child.stdout.all()) == []


@pytest.mark.parametrize(
    ("only", "expected"), [("pauses", (True, False)), ("allocs", (False, True))]
)
def test_only_leaves_the_other_half_out(lab, only, expected):
    options = (*TOY, "--alloc", "arena=arena_take,arg1", "--only", only)
    _, recording, _, _ = trace_collector(lab, 5, 0, *options)

    assert (bool(recording.pauses("toy")), bool(recording.heaps())) == expected
