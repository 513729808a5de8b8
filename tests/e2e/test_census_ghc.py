"""A census of GHC's heap, against what a program keeps and what the runtime counts."""

import json
import re
from pathlib import Path

import pytest

from harness.census import Taker, take_census
from harness.child import wait_until
from harness.lab import Unavailable, built, installations, installed

COUNT = 20_000
TESTS = Path(__file__).parents[1]
SOURCE = TESTS / "workloads" / "ghc" / "keeper" / "Kept.hs"
SCRIPT = TESTS.parent / "tools" / "packages.sh"
KEPT = {
    "Kept.Wide": COUNT,
    "Kept.:+": COUNT,
    "ARR_WORDS, 64-128 KiB": 7,
    "MUT_ARR_PTRS, 104 B": 200,
    "MUT_ARR_PTRS, 128-256 KiB": 5,
    "SMALL_MUT_ARR_PTRS, 56 B": 100,
    "pinned ARR_WORDS, 256-512 KiB": 3,
    "compact region": 2,
}


def start(lab, program, mode, *rts_options):
    child = lab.start([program, COUNT, mode, "+RTS", *rts_options])
    child.stdout.next('"ready"')
    return child


def keeper(lab, way, mode="collect", *rts_options):
    return start(lab, built(f"ghc_keeper-{way}"), mode, *rts_options)


def assert_exact(census):
    census.assert_sound()
    assert census.totals["bytes"] == census.totals["runtime_bytes"]


@pytest.mark.parametrize(
    "way, options",
    [
        ("plain", ()),
        ("plain", ("-G1",)),
        ("plain", ("-c",)),
        ("threaded", ("-N2",)),
        ("dynamic", ("-N2",)),
        ("stripped", ("-N2", "-G3")),
        ("8.10", ("-N2",)),
    ],
)
def test_what_is_kept_is_counted_exactly(lab, way, options):
    account = lab.new_directory() / "account"
    child = keeper(lab, way, "collect", f"-S{account}", *options)
    census = take_census(lab, child.pid)
    assert child.finish() == 0
    live = re.findall(r"^ *\d+ +\d+ +(\d+) .*Gen:", account.read_text(), re.M)
    wide = census.types["Kept.Wide"]

    assert_exact(census)
    assert str(census.totals["bytes"]) in live
    assert {name: census.objects(name) for name in KEPT} == KEPT
    assert (wide["kind"], wide["module"], wide["bytes"]) == ("constructor", "Kept", 40 * COUNT)
    assert 70 < census.objects("TSO") <= census.objects("STACK, 512-1024 B") + 5
    assert census.objects("TREC_CHUNK") >= 20
    assert census.objects("pinned block") >= 99


@pytest.mark.parametrize("way, options", [("plain", ("-c",)), ("stripped", ("-N2",)), ("8.10", ())])
def test_dead_pinned_arrays_are_told_from_those_that_keep_their_blocks(lab, way, options):
    # A few arrays, so that in both programs the last large one has left the block being filled.
    usual = take_census(lab, keeper(lab, way, "sprinkle", *options).pid)
    taker = Taker(lab, keeper(lab, way, "scatter", *options).pid, "--pages")
    census = taker.finish()
    kept = census.types["pinned block"]["bytes"] - usual.types["pinned block"]["bytes"]
    dead = census.types["dead pinned ARR_WORDS"]["bytes"]

    assert_exact(census)
    # The block that each capability is filling is on none of the runtime's lists.
    assert kept == pytest.approx((COUNT - 4) * 64, abs=4096 * (2 if "-N2" in options else 1))
    assert dead >= 0.99 * COUNT * 64 * 49
    assert dead <= census.totals["fragmented_bytes"] <= census.totals["heap_bytes"] - kept
    assert census.totals["sparse_pages"] >= 0.99 * dead / 4096
    assert "is reachable. The runtime also counts as live" in taker.child.stdout.all()


def closures(census, kind):
    return {name: row["objects"] for name, row in census.types.items() if row.get("kind") == kind}


def test_functions_and_thunks_are_named_by_their_lines(lab):
    census = take_census(lab, keeper(lab, "plain").pid)
    lines = SOURCE.read_text().splitlines()

    def line_of(text):
        return next(number for number, line in enumerate(lines, 1) if line.startswith(text))

    assert census.objects(f"FUN Kept.(local) at Kept.hs:{line_of('adder n')}") == 700
    assert census.objects(f"THUNK Kept.(local) at Kept.hs:{line_of('postponed n')}") == 900


@pytest.mark.parametrize("way, name", [("threaded", "THUNK Kept.(local)"), ("stripped", "THUNK")])
def test_a_thunk_without_a_symbol_does_not_take_its_neighbours(lab, way, name):
    thunks = closures(take_census(lab, keeper(lab, way).pid), "thunk")

    assert [thunk for thunk, objects in thunks.items() if objects >= 900] == [name]


def test_threads_woken_by_the_collection_leave_slop(lab):
    census = take_census(lab, keeper(lab, "plain", "abandon").pid)

    assert_exact(census)
    assert census.objects("slop") == census.objects("IND") > 0


def test_pages_are_the_blocks_without_their_contents(lab):
    census = take_census(lab, keeper(lab, "plain").pid, "--pages")
    large = ("64-128 KiB", "128-256 KiB", "32-64 KiB", "pinned ARR_WORDS", "compact")
    on_pages = [row for name, row in census.types.items() if not any(s in name for s in large)]

    assert {page["bytes"] for page in census.pages} == {4096}
    assert sum(page["live_bytes"] for page in census.pages) == sum(row["bytes"] for row in on_pages)
    assert "contents-stay" not in json.dumps(census.recording.json)


def census_of_busy(lab, command, least_bytes=0):
    child = lab.start(command)
    # By then the runtime's library is loaded, and the heap is reserved.
    wait_until(lambda: "4200000000-" in Path(f"/proc/{child.pid}/maps").read_text(), "it started")
    while (census := take_census(lab, child.pid)).totals["bytes"] < least_bytes:
        assert_exact(census)

    assert_exact(census)
    return census


@pytest.mark.parametrize("index", [0, 1], ids=["debian", "conda"])
def test_a_stripped_shellcheck(lab, index):
    programs = installations("shellcheck")
    if index >= len(programs):
        raise Unavailable("that shellcheck is not installed")
    script = lab.directory / "long.sh"
    script.write_text(SCRIPT.read_text() * 20)
    census = census_of_busy(lab, [programs[index], *[script] * 200])

    assert census.objects("GHC.Types.:") > 1000


def test_ghc_compiling(lab):
    source = lab.directory / "Long.hs"
    types = (f"data T{i} = T{i} Int String deriving (Eq, Ord, Show, Read)\n" for i in range(2000))
    source.write_text("module Long where\n" + "".join(types))
    census = census_of_busy(lab, [installed("ghc"), "-O", "-c", source], least_bytes=10_000_000)

    assert census.objects("GHC.Data.FastString.FastString") > 100
    assert any(name.startswith("THUNK GHC.") for name in census.types)


@pytest.mark.parametrize(
    "rts_options, options, cure",
    [
        (("-xn",), (), "without +RTS --nonmoving-gc"),
        (("-w",), (), "without +RTS -w"),
        ((), ("--now",), "leave out --now"),
    ],
)
def test_a_heap_that_cannot_be_walked_is_refused(lab, rts_options, options, cure):
    child = keeper(lab, "threaded", "collect", *rts_options)

    assert cure in Taker(lab, child.pid, *options).failure()
    assert child.finish() == 0


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (b"\0rts_thr\0", b"\0rts_p\0\0\0", "built for profiling"),
        (b"\x009.0.2\0", b"\x007.0.2\0", "GHC's version is 7.0.2"),
    ],
    ids=["profiled", "unknown"],
)
def test_another_layout_is_refused(lab, old, new, cause):
    child = start(lab, lab.changed_copy(built("ghc_keeper-threaded"), old, new), "collect")

    assert cause in Taker(lab, child.pid).failure()


def test_without_a_collection_it_says_how_to_cause_one(lab):
    assert (
        "performMajorGC" in Taker(lab, keeper(lab, "plain", "idle").pid, "--wait", "0.2s").failure()
    )
