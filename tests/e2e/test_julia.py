"""Julia's pauses and heap, against Base.gc_num() and Profile.Allocs."""

import math

import pytest

from harness.julia import (
    SCRIPTS,
    Script,
    command,
    compare_with_profiler,
    julia,
    renumber,
    with_runtime_changed,
)
from harness.tracer import attach, launch

# Every page, and some 4,000 stacks for each GB.
THOROUGH = ("--method", "refill", "--interval", "256K")
THREADS = ["--threads=3"]


def trace(lab, words, *options):
    lab.favour()
    script = Script(lab, words)
    tracer = attach(lab, script.pid, *options)
    counters = script.work()
    return tracer.stop(), counters


def shares(recording, *methods):
    stacks = recording.heap_sites("julia")
    return [
        sum(size for stack, size in stacks.items() if any(f.name == method for f in stack))
        / stacks.total()
        for method in methods
    ]


def types_under(recording, method):
    return {s[0].name for s in recording.heap_sites("julia") if any(f.name == method for f in s)}


def place_of(text):
    lines = (SCRIPTS / "sites.jl").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return f"sites.jl:{number}"


def assert_agrees(recording, counters):
    pauses = recording.pauses("julia")

    assert set(pauses) <= {"incremental", "full"}
    assert sum(row["count"] for row in pauses.values()) == counters["pauses"]
    assert pauses.get("full", {"count": 0})["count"] == counters["full"]
    assert sum(row["stop_ns"] for row in pauses.values()) == counters["stopping_ns"]
    assert sum(row["total_ns"] for row in pauses.values()) == pytest.approx(
        counters["collecting_ns"] + counters["stopping_ns"], rel=0.05
    )
    assert recording.heap_of("julia")["bytes"] == pytest.approx(counters["bytes"], rel=0.01)


def test_pauses_have_their_kinds_and_the_live_heap(lab):
    recording, counters = trace(lab, command("sites.jl", "collections", 2))

    assert_agrees(recording, counters)
    assert counters["pauses"] > counters["full"] >= 2
    assert recording.pauses("julia")["full"]["live_bytes"] == counters["live"]
    assert {"name": "julia", "version": "1.12"} in [
        {**runtime, "version": (runtime["version"] or "")[:4]}
        for runtime in recording.processes()[0]["runtimes"]
    ]


@pytest.mark.alone
def test_sites_in_tasks_get_their_shares_names_lines_and_types(lab):
    words = command("sites.jl", "threads", 400_000, options=THREADS)
    recording, counters = trace(lab, words, *THOROUGH)
    ((largest, _),) = recording.heap_sites("julia").most_common(1)

    assert_agrees(recording, counters)
    assert shares(recording, "three!", "one!") == pytest.approx([0.75, 0.25], abs=0.03)
    assert types_under(recording, "three!") == {"Shapes.Cell{Int64, 3}"}
    assert types_under(recording, "one!") == {"Shapes.Cell{Float64, 3}"}
    assert tuple((frame.name, frame.place, frame.inlined) for frame in largest[2:5]) == (
        ("cell", place_of("@inline cell("), True),
        ("three!", place_of("@noinline three!"), False),
        ("mixed", place_of("rand() < 0.75"), False),
    )
    assert largest[-1].name == "start_task"
    assert recording.lost["truncated_stacks"] == 0


def test_a_site_that_only_fills_gaps_gets_its_share(lab):
    recording, counters = trace(lab, command("sites.jl", "fragmented", 150_000), *THOROUGH)

    assert_agrees(recording, counters)
    assert shares(recording, "wide!", "one!") == pytest.approx([0.75, 0.25], abs=0.03)


def test_big_objects_are_counted_with_their_types(lab):
    recording, counters = trace(lab, command("sites.jl", "big", 100), *THOROUGH)
    (bulky,) = types_under(recording, "bulky!")

    assert_agrees(recording, counters)
    assert shares(recording, "array!", "text!", "bulky!", "counted!", "three!") == pytest.approx(
        [0.4, 0.2, 0.1, 0.1, 0.2], abs=0.03
    )
    assert "Memory{Float32}" in types_under(recording, "array!")
    assert types_under(recording, "text!") == {"String"}
    assert types_under(recording, "counted!") == {"counted malloc"}
    assert bulky.startswith("RefValue{NTuple{1242, Int64}")


def test_rare_huge_blocks_keep_their_share_while_pools_are_in_bursts(lab):
    recording, counters = trace(lab, command("sites.jl", "rare", 3))

    assert_agrees(recording, counters)
    assert recording.heap_of("julia")["estimated"]
    assert shares(recording, "huge!") == pytest.approx([0.25], abs=0.01)


def test_a_short_dense_run_has_its_sites_under_default_options(lab):
    recording, counters = trace(lab, command("sites.jl", "mixed", 1_500_000))
    three, one = shares(recording, "three!", "one!")
    error = math.sqrt(0.75 * 0.25 / recording.heap_of("julia")["effective_samples"])

    assert_agrees(recording, counters)
    assert three + one > 0.9
    assert three / (three + one) == pytest.approx(0.75, abs=4 * error)


def test_the_top_sites_are_those_of_julias_own_profiler(lab):
    sites = compare_with_profiler(lab, rounds=2000)

    assert len(sites) <= 14
    for site in sites:
        assert site.traced == pytest.approx(site.profiled, abs=0.03), sites


def test_a_launched_program_is_traced_from_its_start(lab):
    program = """
        @noinline record(i) = Ref{Any}((id = i, tags = Union{Nothing,Symbol}[:a]))
        for i in 1:2_000_000; Base.donotdelete(record(i)); end
        sleep(0.3)
        println(Base.gc_num().pause, " ", Base.gc_bytes())"""
    tracer = launch(lab, [julia(), "--startup-file=no", "-e", program], *THOROUGH)
    pauses, size = map(int, tracer.child.stdout.next().split())
    recording = tracer.finish()

    # Its loader forks, to look for a C++ library.
    rows = [row for process in recording.processes() for row in process["pauses"]]
    assert sum(row["count"] for row in rows) == pauses
    assert recording.heap_of("julia")["bytes"] == pytest.approx(size, rel=0.02)
    assert "NamedTuple{(:id, :tags), Tuple{Int64, Vector{Union{Nothing, Symbol}}}}" in types_under(
        recording, "record"
    )


def test_an_unknown_version_gets_pauses_and_no_guess(lab, replacing):
    words = with_runtime_changed(lab, replacing, renumber, command("sites.jl", "mixed", 50_000))
    recording, counters = trace(lab, words)

    assert {kind: row["count"] for kind, row in recording.pauses("julia").items()} == {
        "collection": counters["pauses"]
    }
    assert all(heap["runtime"] != "julia" for heap in recording.heaps())
    assert "Julia's version is 1.99" in recording.report("txt")


def test_an_unknown_allocator_gets_a_total_and_no_stacks(lab, replacing):
    def rename(library):
        return library.replace(b"\0gc_add_page\0", b"\0gc_new_page\0")

    words = with_runtime_changed(lab, replacing, rename, command("sites.jl", "mixed", 50_000))
    recording, counters = trace(lab, words)

    assert_agrees(recording, counters)
    assert recording.heap_of("julia")["samples"] == 0
    assert "a total but no stacks" in recording.report("txt")
