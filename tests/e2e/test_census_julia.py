"""A census of Julia's heap, against what a workload keeps and Base.gc_live_bytes()."""

import json
import re
import subprocess
from collections import Counter

import pytest

from harness.census import Taker, take_census
from harness.julia import (
    Script,
    command,
    julia,
    renumber,
    runtime_library,
    with_runtime_changed,
)
from harness.lab import GCTRACE, installed

KEPT = 40_000
DOOMED = 500
CELL = "Shapes.Cell{Tuple{Int64, Float64}}"
BIG = "Shapes.Wide"
BUFFERED = "Memory{Shapes.Sample}"
THREADS = ["--threads=4", "--gcthreads=2,1"]
# It stays until its input ends.
WAITER = [
    "--startup-file=no",
    "-e",
    """println("\\"ready\\""); flush(stdout); readline()""",
]


def keeper(lab, mode, options=()):
    return Script(lab, command("keeper.jl", KEPT, mode, options=options))


def at_collection(lab, child, *options, request="go"):
    """Returns the census, and Julia's live bytes after the same collection."""
    taker = Taker(lab, child.pid, *options)
    taker.wait_until_armed()
    child.send(request)
    census = taker.finish()
    census.assert_sound()
    return census, json.loads(child.stdout.next('"bytes"'))["bytes"]


def counts(census):
    return [census.objects(name) for name in (CELL, BIG, BUFFERED)]


@pytest.mark.parametrize("options", [[], THREADS], ids=["one thread", "four threads"])
def test_it_counts_what_is_kept_and_not_garbage_of_the_same_types(lab, options):
    script = keeper(lab, "idle", options)
    before = take_census(lab, script.pid, "--now")
    census, live = at_collection(lab, script.child)
    after = take_census(lab, script.pid, "--now")

    assert counts(census) == counts(after) == [KEPT, KEPT // 100, KEPT // 100]
    assert counts(before) == [count + DOOMED for count in counts(census)]
    before.assert_sound()
    assert before.objects("Twice") == census.objects("Twice") == after.objects("Twice")
    assert census.totals["bytes"] == pytest.approx(live, rel=0.05)
    assert census.totals["runtime_bytes"] == pytest.approx(live, rel=0.01)
    assert before.totals["runtime_bytes"] == pytest.approx(before.totals["bytes"], rel=0.05)
    assert census.totals["garbage_bytes"] >= DOOMED * (32 + 3200 + 8000)
    assert census.types[BUFFERED]["bytes"] == KEPT // 100 * (32 + 8000)
    assert census.types["Memory{Union{Int8, Shapes.Sample}}"]["bytes"] == 32 + 64_000 * 9
    # The thread that made these has ended.
    assert census.objects("Shapes.Cell{Int16}") == KEPT // 10
    assert script.child.finish() == 0


def test_types_are_told_apart_and_pages_show_each_slot(lab):
    census, _ = at_collection(lab, keeper(lab, "idle").child, "--pages")

    def described(start):
        rows = [row for name, row in census.types.items() if name.startswith(start)]
        return sorted((row["objects"], row["kind"], row["module"]) for row in rows)

    assert described(CELL) == [(KEPT, "mutable struct", "Shapes")]
    assert described(BUFFERED) == [(KEPT // 100, "array", "Core")]
    assert described("#adder") == [(70, "closure", "Main")]
    assert [row[0] for row in described("Twice")] == [7, 9]
    assert [row[0] for row in described("Shapes.Cell{Val{")] == [3, 5]
    assert "[unknown]" not in census.types
    assert "contents-stay" not in json.dumps(census.recording.json)

    slots = Counter(
        (page["object_size"], slot) for page in census.pages for slot in page["objects"]
    )
    assert slots[32, CELL] == KEPT
    # A doomed cell, and the array and the owner of a doomed buffer; and a few of Julia's own.
    assert 3 * DOOMED <= slots[32, "garbage"] < 4 * DOOMED
    assert slots[32, "empty"] > KEPT // 2
    for page in census.pages:
        assert page["address"] % 16384 == 0
        assert len(page["objects"]) == (16384 - 8) // page["object_size"]
    assert census.types["Shapes.Thin"]["sparse_objects"] > 80


def test_threads_that_allocate_and_collect_are_counted_and_run_on(lab):
    script = keeper(lab, "collect", THREADS)

    for _ in range(3):
        census = take_census(lab, script.pid)
        census.assert_sound()
        # Each thread may have its latest in hand, and one more may be in the sink.
        assert KEPT <= census.objects(CELL) <= KEPT + 5
        census = take_census(lab, script.pid, "--now")
        census.assert_sound()
        assert census.objects(CELL) >= KEPT
    assert script.child.finish() == 0


def test_an_interactive_session_adds_up_to_its_live_bytes(lab):
    session = lab.start([julia(), "--startup-file=no", "-i"], lab.private_copy("libc.so.6"))
    session.send("using Dates, LinearAlgebra, Markdown, TOML")
    session.send("""page(i) = Markdown.parse("# $(Date(2000) + Day(i))\\n\\nSome *text*.");""")
    session.send("""pages = Dict("$i" => page(i) for i in 1:5000); length(pages)""")
    session.send("factors = lu(rand(500, 500)); issuccess(factors)")
    session.send("""live() = (GC.gc(); println("{\\"bytes\\": $(Base.gc_live_bytes())}"));""")
    session.send("live()")
    session.stdout.next('{"bytes"')
    census, live = at_collection(lab, session, request="live()")

    assert census.totals["bytes"] == pytest.approx(live, rel=0.05)
    assert census.objects("Markdown.Header{1}") == 5000
    assert census.objects("Dict{String, Markdown.MD}") == 1
    assert "[unknown]" not in census.types

    session.send("digits = big(1) << (8 * 2^26); live()")
    session.stdout.next('{"bytes"')
    summary = lab.new_directory() / "summary.txt"
    taker = Taker(lab, session.pid, "--now", "-o", summary)
    taker.finish()
    report = lab.start([GCTRACE, "report", taker.path])

    assert report.finish() == 0
    for text in (summary.read_text(), report.stdout.all()):
        assert re.search(r"so 6[45][.\d]* MiB is left out: .* BigInt", text)


def refusal(lab, replacing, change):
    script = Script(lab, with_runtime_changed(lab, replacing, change, [julia(), *WAITER]))
    return Taker(lab, script.pid, "--now").failure()


def test_an_unknown_version_is_refused(lab, replacing):
    message = refusal(lab, replacing, renumber)

    assert "Julia's version is 1.99" in message and "knows the heap of 1.12" in message


def test_a_stripped_runtime_is_refused(lab, replacing):
    stripped = lab.new_directory() / "stripped.so"
    subprocess.run([installed("strip"), "-o", stripped, runtime_library()], check=True)
    message = refusal(lab, replacing, lambda _: stripped.read_bytes())

    assert "is stripped" in message and "debug symbols" in message
