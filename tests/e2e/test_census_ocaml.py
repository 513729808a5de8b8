"""A census of OCaml's heap, against what a program keeps and what Gc.stat counts."""

import json
import shutil
import subprocess
from collections import Counter

import pytest

from harness.census import Taker, take_census
from harness.child import PATIENCE_SECONDS, wait_until
from harness.lab import built
from harness.ocaml import Compiler, keeper, versions

VERSIONS = [*versions(4), *versions(5)]
KEPT = {
    "tag 1, 7 fields": 100_000,
    "tag 2, 5 fields": 20_000,
    "custom _i (Int32)": 25_000,
    "float array, 256-512 KiB": 20,
}


def assert_kept(census):
    assert {name: census.objects(name) for name in KEPT} == KEPT
    closures = [row for row in census.types.values() if row["name"].startswith("closure Keeper.")]
    assert max(row["objects"] for row in closures) == 20_000


@pytest.mark.parametrize("version", VERSIONS)
def test_it_equals_gc_stat_and_holds_no_contents(lab, version):
    child = keeper(lab, version, "collect")
    census = take_census(lab, child.pid, "--pages")
    assert child.finish() == 0
    stat = json.loads(child.stdout.next('"bytes"'))

    census.assert_sound()
    assert_kept(census)
    assert census.totals["bytes"] == census.totals["runtime_bytes"]
    # The loop's own few blocks differ from one collection to the next.
    assert abs(census.totals["bytes"] - stat["bytes"]) < 512
    assert abs(census.totals["objects"] - stat["objects"]) < 10
    assert "stay-private" not in census.recording.path.read_text()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_program_that_churns_is_caught_at_a_collection_of_its_own(lab, version):
    census = take_census(lab, keeper(lab, version, "churn").pid, "--wait", "2m")

    census.assert_sound()
    assert census.objects("custom _i (Int32)") == 25_000
    assert not census.totals["includes_garbage"]


@pytest.mark.parametrize("version", VERSIONS)
def test_now_needs_no_collection_and_says_that_garbage_is_included(lab, version):
    taker = Taker(lab, keeper(lab, version, "idle").pid, "--now")
    census = taker.finish()

    census.assert_sound()
    assert_kept(census)
    assert census.totals["includes_garbage"] and "garbage" in taker.child.stdout.all()


@pytest.mark.parametrize("version", versions(4))
def test_what_is_left_of_a_split_free_block_is_no_object(lab, version):
    census = take_census(lab, keeper(lab, version, "split").pid, "--now")

    census.assert_sound()
    assert census.objects("tag 0, 9 fields") == 1000
    assert "abstract, 56 B" not in census.types


@pytest.mark.parametrize("version", VERSIONS)
def test_pages_add_up_and_blame_the_type_that_is_scattered(lab, version):
    census = take_census(lab, keeper(lab, version, "collect").pid, "--pages")
    classes = census.totals["size_classes"]
    slots = Counter(slot for page in census.pages for slot in page["objects"])

    for column in ("bytes", "live_bytes"):
        assert sum(page[column] for page in census.pages) == sum(row[column] for row in classes)
    assert 0 < census.totals["fragmented_bytes"] < census.totals["heap_bytes"]
    assert (
        max(census.types.values(), key=lambda row: row["sparse_bytes"])["name"] == "tag 2, 5 fields"
    )
    if version.startswith("5"):
        assert slots["tag 1, 7 fields"] == 100_000 and slots["empty"] > 0


def test_a_series_shows_the_type_that_grows(lab):
    child = keeper(lab, versions(5)[-1], "grow")
    taker = Taker(lab, child.pid, "--every", "300ms", "-d", "10m")
    taker.wait_until_seized()
    wait_until(lambda: taker.series_length() >= 5, "there is a series", PATIENCE_SECONDS)
    census = taker.stop()
    rows, strings = census.totals["series"]["types"], census.recording.json["strings"]
    counts = {name: [] for name in ("tag 0, 1 field", "tag 1, 7 fields")}
    for name, objects in zip(rows["name"], rows["objects"]):
        counts.get(strings[name], []).append(objects)

    assert set(counts["tag 1, 7 fields"]) == {100_000}
    assert counts["tag 0, 1 field"][-1] >= counts["tag 0, 1 field"][0] + 1000


@pytest.mark.parametrize("version", [VERSIONS[0], VERSIONS[-1]])
def test_the_compiler_at_work(lab, version):
    compiler = Compiler(lab, batches=60, version=version)
    taker = Taker(lab, compiler.pid)
    taker.wait_until_armed()
    compiler.child.send("0")
    census = taker.finish()

    census.assert_sound()
    assert census.totals["bytes"] == census.totals["runtime_bytes"] > 500_000
    assert any(name.startswith("closure Stdlib.") for name in census.types)


def test_a_stripped_ocaml_5_program_is_refused_with_the_cure(lab):
    program = shutil.copy(built(f"ocaml_keeper-{versions(5)[-1]}"), lab.new_directory())
    subprocess.run(["strip", program], check=True)
    child = lab.start([program, 1000, "collect"])
    child.stdout.next('"ready"')

    assert "not stripped" in Taker(lab, child.pid).failure()
