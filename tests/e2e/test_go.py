"""Go's stops and heap, against runtime.MemStats and runtime/metrics."""

import json
from pathlib import Path

import pytest

from harness.child import PATIENCE_SECONDS, wait_until
from harness.host import patched_files
from harness.lab import built, installations
from harness.tracer import EVERY_STACK, EXACT, attach, launch
from harness.workload import Workload

VERSIONS = ["1.19", "1.26"]
WAYS = ["plain", "stripped", "cgo-pie", "shared"]
BUILDS = [f"{version}-{way}" for version in VERSIONS for way in WAYS]
STRIPPED = [f"{version}-stripped" for version in VERSIONS]
SCENES = Path(__file__).parents[1] / "workloads" / "go" / "scenes.go"
MANY_STACKS = (*EXACT, "--interval", "32K")


def trace(lab, build, scene, rounds, threads=1, options=MANY_STACKS):
    workload = Workload(lab, f"go_sites-{build}", scene, rounds, threads)
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    account = workload.message("bytes")
    recording = tracer.stop()

    assert workload.child.finish() == 0
    return recording, account


def other_stops(recording):
    (process,) = recording.processes()
    return {row["kind"]: row["count"] for row in process["other_stops"]}


def assert_counts_agree(recording, account):
    pauses = recording.pauses("go")

    assert set(pauses) == {"sweep-termination", "mark-termination"}
    assert pauses["sweep-termination"]["count"] == account["cycles"]
    assert sum(row["count"] for row in pauses.values()) == account["stops"]
    assert recording.heap_of("go")["bytes"] == pytest.approx(
        account["bytes"], rel=0.01, abs=1 << 18
    )


def assert_three_to_one(recording):
    sites = recording.under(["main.three", "main.one[...]"])

    assert sites["main.three"] / sum(sites.values()) == pytest.approx(0.75, abs=0.03)


def line_of(function):
    lines = SCENES.read_text().splitlines()
    return 1 + [line.endswith(f"// the line of {function}") for line in lines].index(True)


@pytest.mark.parametrize("build", [*BUILDS, "library"])
def test_pauses_bytes_and_sites_equal_the_runtimes_own(lab, build):
    recording, account = trace(lab, build, "shares", 3000, threads=3)
    stacks = recording.stacks()
    heaviest, _ = stacks.most_common(1)[0]

    assert_counts_agree(recording, account)
    assert_three_to_one(recording)
    assert heaviest[0] == "runtime.goexit"
    assert heaviest[-4:] == ("main.shares", "main.three", "main.fresh", "pointers, 64 B")
    for function in ("fresh", "three"):
        assert (f"main.{function}", str(SCENES), line_of(function)) in recording.places()
    assert any(
        "main.shares" in stack and stack[-1] == "runtime.gcStart"
        for stack in recording.stacks("pause-time")
    )


@pytest.mark.parametrize("build", STRIPPED)
def test_pause_times_equal_the_runtimes_own(lab, build):
    recording, account = trace(lab, build, "shares", 3000, 2, options=("--only", "pauses"))
    rows = recording.pauses("go").values()

    assert sum(row["total_ns"] for row in rows) == account["paused_ns"]
    assert all(0 < row["stop_ns"] < row["total_ns"] for row in rows)


def trace_plugins(lab, version, rounds, *options, windows=0):
    workload = Workload(lab, f"go_sites-{version}-host", "plugins", rounds, 1)
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    workload.message("loaded")
    wait_until(lambda: "-late.so" in str(patched_files(workload.pid)), "the plugin is probed")
    tracer.checkpoint()

    def has_worked_enough():
        workload.child.send("work")
        workload.message("worked")
        return not windows or tracer.checkpoint().heap_of("go")["windows"] >= windows

    wait_until(has_worked_enough, "there were bursts", PATIENCE_SECONDS)
    workload.go()
    account = workload.message("bytes")
    recording = tracer.stop()

    assert workload.child.finish() == 0
    return recording, account


@pytest.mark.parametrize("version", VERSIONS)
def test_plugins_share_the_programs_heap_and_pauses(lab, version):
    recording, account = trace_plugins(lab, version, 600, *MANY_STACKS)
    early, late = (f"sites/plugins/{name}.Fill" for name in ("early", "late"))
    sites = recording.under([early, late, "main.buffers"])
    heaviest, _ = recording.stacks().most_common(1)[0]
    (process,) = recording.processes()

    assert_counts_agree(recording, account)
    assert sum(row["total_ns"] for row in recording.pauses("go").values()) == account["paused_ns"]
    assert [sites[name] / account["bytes"] for name in (early, late, "main.buffers")] == (
        pytest.approx([0.5, 0.25, 0.25], abs=0.04)
    )
    assert heaviest[0] == "runtime.goexit"
    assert heaviest[-4:-1] == ("main.fill", early, "sites/plugins/early.fresh")
    assert [runtime["name"] for runtime in process["runtimes"]].count("go") == 1
    assert "Go's version is" not in recording.report("txt")


def test_bursts_reach_into_plugins(lab):
    recording, account = trace_plugins(lab, "1.26", 12000, "--method", "burst", windows=20)
    early = "sites/plugins/early.Fill"

    assert_counts_agree(recording, account)
    assert recording.under([early])[early] > account["bytes"] / 4


@pytest.mark.parametrize("build", STRIPPED)
def test_stops_that_are_not_for_gc_are_shown_apart(lab, build):
    recording, account = trace(lab, build, "stops", 5)
    stops = other_stops(recording)

    assert_counts_agree(recording, account)
    # Each profile stops the world at least twice.
    assert stops.pop("goroutine-profile") >= 2 * 5
    assert stops == {"read-mem-stats": 5 + 1, "stack-dump": 5, "heap-dump": 1}


@pytest.mark.parametrize("build", STRIPPED)
def test_tiny_small_and_large_blocks(lab, build):
    rounds = 400
    recording, _ = trace(lab, build, "sizes", rounds, options=(*EXACT, "--interval", "16K"))
    sizes = {
        stack[-1]: size for stack, size in recording.stacks().items() if "main.buffers" in stack
    }
    kinds = ["no pointers, up to 16 B", "no pointers, 1024 B", "large, 128-256 KiB"]

    assert [sizes[kind] for kind in kinds] == pytest.approx([rounds << 17] * 3, rel=0.06)
    assert recording.pauses("go")["mark-termination"]["live_bytes"] == pytest.approx(
        8.3 * 2**20, rel=0.06
    )


@pytest.mark.parametrize("build", STRIPPED)
def test_a_size_that_never_fills_a_span_is_seen(lab, build):
    rounds = 200
    recording, _ = trace(lab, build, "seldom", rounds, options=EVERY_STACK)

    assert recording.under(["main.buffers"])["main.buffers"] == pytest.approx(
        rounds * 10 * 320, rel=0.15
    )


@pytest.mark.parametrize("build", STRIPPED)
def test_stacks_may_grow_under_the_probes(lab, build, each_link_kind):
    recording, account = trace(lab, build, "grow", 400, 2, options=(*EXACT, "--interval", "256K"))
    deep = [stack for stack in recording.stacks() if "main.descend" in stack]

    assert_counts_agree(recording, account)
    assert max(stack.count("main.descend") for stack in deep) > 300
    assert all(stack[:2] == ("runtime.goexit", "main.grow.func1") for stack in deep)


@pytest.mark.parametrize("build", ["1.19-cgo-pie", "1.26-cgo-pie", "library"])
def test_stacks_lead_through_c_and_back(lab, build):
    recording, _ = trace(lab, build, "foreign", 500, options=EVERY_STACK)
    stacks = [stack for stack in recording.stacks() if "main.foreign" in stack]
    in_c = sum(recording.stacks()[stack] for stack in stacks if stack[-1] == "malloc")

    assert all(stack[0] == "runtime.goexit" for stack in stacks)
    assert in_c == pytest.approx(500 * 1000, rel=0.01)
    assert any(stack[-4:-1] == ("main.calledBack", "main.three", "main.fresh") for stack in stacks)


def test_bursts_keep_the_total_exact(lab):
    recording, account = trace(lab, "1.26-stripped", "shares", 30000, options=("--method", "burst"))

    assert_counts_agree(recording, account)
    assert recording.heap_of("go")["estimated"]


def test_bursts_add_nothing_to_the_total_of_a_program_that_ends(lab):
    for rounds in range(20000, 32000, 2000):
        workload = Workload(lab, "go_sites-1.19-stripped", "shares", rounds, 1)
        tracer = attach(lab, workload.pid, "--method", "burst")
        workload.go()
        assert workload.child.finish() == 0
        own = workload.message("bytes")["bytes"]
        heap = tracer.finish().heap_of("go")

        assert heap["bytes"] == pytest.approx(own, abs=1 << 20)
        assert heap["bytes_low"] <= heap["bytes"] <= heap["bytes_high"]


def test_an_unknown_version_gets_no_inlined_frames_and_a_note(lab):
    program = lab.changed_copy(built("go_sites-1.26-stripped"), b"go1.26.", b"go1.99.")
    tracer = launch(lab, [program, "shares", 6000, 1], *MANY_STACKS)
    tracer.child.finish()
    recording = tracer.finish()
    account = json.loads(tracer.child.stdout.next('"bytes"'))

    assert_counts_agree(recording, account)
    assert_three_to_one(recording)
    assert not any("main.fresh" in stack for stack in recording.stacks())
    assert set(other_stops(recording)) == {"other"}
    assert "Go's version is 1.99" in tracer.said()


def test_each_gofmt_agrees_with_its_own_log(lab):
    for gofmt in installations("gofmt"):
        lab.environment["GODEBUG"] = "gctrace=1"
        tracer = launch(lab, [gofmt, "-l", *[SCENES] * 400], *MANY_STACKS)
        recording = tracer.finish()
        cycles = tracer.said().count(" ms clock, ")

        # The program may end in the middle of a cycle, or before that is logged.
        assert recording.pauses("go")["sweep-termination"]["count"] - cycles in (0, 1, 2)
        assert cycles > 0
        assert recording.under(["go/parser.ParseFile"])["go/parser.ParseFile"] > 0
        assert recording.lost["truncated_stacks"] == 0
