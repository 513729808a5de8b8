"""What a census is turned into: the summary, graphs, a diff and the HTML report."""

import json
import re
from xml.etree import ElementTree

import pytest

from harness.census import Taker, take_census
from harness.child import wait_until
from harness.pprof import pprof, pprof_total
from harness.workload import Workload
from html_page import ESCAPE, HOME, RIGHT
from made_up import HOSTILE, Recording, gctrace, report, shown, typical

KIB = 1024
TYPES = {"Node": 3 * KIB, "Leaf": KIB}


def minimal(types=TYPES, pages=None, **fields):
    """Only what docs/format.md has in bold, unless told. Every object has 16 bytes."""
    recording = Recording().process()
    rows = [{"name": name, "bytes": size, "objects": size // 16} for name, size in types.items()]
    total = sum(types.values())
    process = recording.fields["processes"][0]
    process["census"] = {"bytes": total, "objects": total // 16, "types": rows, **fields}
    if pages is not None:
        process["pages"] = [
            {"address": 4096 * (place + 1), "object_size": 16, "objects": slots}
            for place, slots in enumerate(pages)
        ]
    return recording


def census_of(recording):
    return recording.fields["processes"][0]["census"]


def with_series(recording, totals, listed):
    """A census each second. `listed` has the bytes of the types that each lists."""
    rows = [(point, *pair) for point, types in enumerate(listed) for pair in types.items()]
    census_of(recording)["series"] = {
        "time_ns": [10**9 * point for point in range(len(totals))],
        "held_ns": [10**6] * len(totals),
        "bytes": totals,
        "objects": [total // 16 for total in totals],
        "types": {
            "point": [point for point, _, _ in rows],
            "name": [recording.strings.setdefault(n, len(recording.strings)) for _, n, _ in rows],
            "bytes": [size for _, _, size in rows],
            "objects": [size // 16 for _, _, size in rows],
        },
    }
    return recording


def hostile_census(size=KIB):
    types = dict.fromkeys(HOSTILE, size)
    recording = minimal(types, [[name] for name in HOSTILE])
    for row in census_of(recording)["types"]:
        row.update(kind=row["name"], module=row["name"], sparse_objects=1, sparse_bytes=KIB)
    return with_series(recording, [0, size * len(types)], [{}, types])


@pytest.fixture
def save(tmp_path):
    return lambda recording, name="census.json": recording.save(tmp_path / name)


def as_format(name, *arguments):
    return shown(*arguments, "-o", "-", "--format", name)


def rows(text):
    """The lines, with one space for each run of them."""
    return [" ".join(line.split()) for line in text.splitlines()]


def svg_text(source):
    return "\n".join(ElementTree.fromstring(source).itertext())


def test_the_fixed_fields_are_enough_and_the_rest_is_unknown(tmp_path):
    recording = minimal(pages=[["Node", "empty", "garbage"]])
    del recording.fields["start"]
    path = tmp_path / "census.json"
    path.write_text(json.dumps(recording.fields))
    summary = rows(shown(path))
    (process,) = json.loads(as_format("json", path))["processes"]

    assert "Live: 4 KiB in 256 objects" in summary and "3 KiB 75% 192 Node" in summary
    assert "Heap: unknown garbage: unknown free: unknown" in summary
    assert "The process was held for an unknown time" in summary and "Pages: 1" in summary
    assert process["census"]["heap_bytes"] is None and process["pages"][0]["live_bytes"] is None
    assert process["pages"][0]["objects"] == ["Node", "empty", "garbage"]


@pytest.mark.parametrize(
    "recording, complaint",
    [
        (minimal(bytes=None), '"bytes" has something else where a number belongs'),
        (minimal(objects=-1), '"objects" has -1, which is out of range'),
        (minimal(bytes=KIB), 'the types have more "bytes" than the whole census'),
        (minimal({"empty": KIB}), '"empty" cannot be the name of a type'),
        (minimal(pages=[["Stranger"]]), '"Stranger" is not among the census\'s types'),
        (minimal(pages=[[7]]), '"objects" has something else where a string belongs'),
        (minimal({f"T{i}": 16 for i in range(50_001)}), "more than 50000 types"),
        (with_series(minimal(), [KIB], [TYPES]), 'the types have more "bytes"'),
        (with_series(minimal(), [4 * KIB], [TYPES, TYPES]), '"point" has 1, which is out of range'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_census_is_refused_with_the_reason(save, recording, complaint):
    result = report(save(recording))

    assert (result.returncode, result.stdout) == (1, "")
    assert "in a census" in result.stderr and complaint in result.stderr


def test_a_type_that_comes_twice_is_refused(save):
    recording = minimal()
    census_of(recording)["types"][1]["name"] = "Node"

    assert '"Node" comes twice' in report(save(recording)).stderr


def test_graphs_show_live_bytes_unless_told(save, tmp_path):
    recording = minimal()
    census_of(recording)["types"][0].update(kind="constructor", module="Tree")
    path, profile = save(recording), tmp_path / "census.pb.gz"
    shown(path, "-o", profile)

    assert rows(as_format("folded", path)) == ["app;Leaf 1024", "app;constructor;Tree;Node 3072"]
    assert "app;Leaf 64" in rows(as_format("folded", path, "--metric", "live-objects"))
    assert "Live bytes" in svg_text(as_format("svg", path))
    assert "Type: inuse_space" in pprof(profile, "-top")
    assert pprof_total(profile, "inuse_space") == 4 * KIB
    assert pprof_total(profile, "inuse_objects", "-focus=Tree") == 192


def test_what_makes_a_figure_doubtful_is_said_in_every_report(save, tmp_path, page):
    doubts = {"includes_garbage": True, "unreadable_parts": 2, "unreadable_bytes": 8 * KIB}
    path, profile = save(minimal(bytes=5 * KIB, **doubts)), tmp_path / "census.pb.gz"
    shown(path, "-o", profile)
    page.show_file(path)
    graph = svg_text(as_format("svg", path))

    for text in (shown(path), graph, pprof(profile, "-comments"), page.text("#caveats")):
        assert "Garbage is included" in text
        assert "2 parts of the heap with at least 8 KiB could not be read" in text
        assert "lists no type for 1 KiB" in text
    assert "app;[not listed] 1024" in rows(as_format("folded", path))


def test_pages_that_are_not_listed_are_counted_and_owned_up_to(save, page):
    path = save(minimal(pages=[["Node"]], omitted_pages=1200))
    summary = shown(path)
    page.show_file(path)

    assert "Pages: 1,201" in summary
    assert all("the map omits 1,200 pages." in text for text in (summary, page.text("#pages")))


def test_growth_from_an_unlisted_size_is_only_a_bound(save):
    types = {"Node": 8 * KIB, "Leaf": 4 * KIB}
    summary = rows(
        shown(save(with_series(minimal(types), [3 * KIB, 12 * KIB], [{"Node": 2 * KIB}, types])))
    )

    assert "+6 KiB 2 KiB 8 KiB Node" in summary
    assert "≥ 3 KiB unknown 4 KiB Leaf" in summary


def test_a_timeline_has_each_hold_and_each_total(save):
    path = save(with_series(minimal(), [KIB, 4 * KIB], [{"Leaf": KIB}, TYPES]))
    shown(path, "-o", path.with_suffix(".trace.json"))
    events = json.loads(path.with_suffix(".trace.json").read_text())["traceEvents"]
    counted = [(e["name"], e["args"]) for e in events if e["ph"] == "C"]

    assert [event["dur"] for event in events if event["ph"] == "X"] == [1000, 1000]
    assert ("census bytes of", {"Node": 3 * KIB}) in counted
    assert [[*args.values()] for name, args in counted if name == "census bytes"] == [
        [KIB],
        [4 * KIB],
    ]


def test_two_censuses_of_one_process_are_not_added_up(save):
    later = save(minimal({"Node": 8 * KIB}, time_ns=10**9), "later.json")
    earlier = save(minimal())

    for paths in ((earlier, later), (later, earlier)):
        summary = shown(*paths)
        assert "Live: 4 KiB" in summary and "Live: 8 KiB" in summary
        assert "only the latest of them counts" in summary
        assert rows(as_format("folded", *paths)) == ["app;Node 8192"]


def test_a_census_and_a_trace_merge_and_both_are_shown(save, tmp_path, page):
    census = with_series(minimal(pages=[["Leaf"]]), [KIB, 4 * KIB], [{"Leaf": KIB}, TYPES])
    merged = tmp_path / "merged.json"
    summary = shown(save(typical(), "trace.json"), save(census), "-o", merged)
    page.show_file(merged)

    assert "read_token" in summary and "+3 KiB 0 B 3 KiB Node" in rows(summary)
    assert "read_token" in page.text("#sites")
    page.find("#process option", "Census of").click()
    assert page.texts("#readout li") == ["Leaf1 KiB", "Node3 KiB"]
    assert page.texts("#page li") == ["Leaf1"]


@pytest.mark.parametrize("narrowing", [("--focus", "^Le"), ("--ignore", "Node")])
def test_narrowing_keeps_types_and_drops_what_is_of_the_whole_heap(save, narrowing):
    summary = shown(save(minimal(pages=[["Node"]], heap_bytes=64 * KIB)), *narrowing)

    assert "Live: 1 KiB in 64 objects" in summary and "Heap: unknown" in summary
    assert "Pages:" not in summary and "A census keeps only the types" in summary


def test_a_diff_shows_which_types_grew_and_shrank(save):
    old, new = save(minimal()), save(minimal({"Node": 5 * KIB, "Fresh": KIB}), "new.json")
    grew, shrank = gctrace("diff", old, new).stdout.split("Types that shrank")

    assert "Live bytes 4 KiB 6 KiB +2 KiB +50%" in rows(grew)
    assert rows(grew)[-3:-1] == ["+2 KiB +128 3 KiB 5 KiB Node", "+1 KiB +64 0 B 1 KiB Fresh"]
    assert "-1 KiB -64 1 KiB 0 B Leaf" in rows(shrank)
    folded = gctrace("diff", old, new, "-o", "-", "--format", "folded").stdout
    assert "app;Node 3072 5120" in rows(folded)
    for limit, status in (("49", 1), ("51", 0)):
        assert gctrace("diff", old, new, "--fail-above", limit).returncode == status


def test_a_diff_of_unlike_things_warns_or_refuses(save):
    census = save(minimal())
    with_garbage = gctrace("diff", census, save(minimal(includes_garbage=True), "now.json"))
    with_trace = gctrace("diff", census, save(typical(), "trace.json"))
    of_pauses = gctrace("diff", census, census, "--metric", "pause-time")

    assert with_garbage.returncode == 0
    assert "Only one of the censuses includes garbage" in with_garbage.stdout
    assert with_trace.returncode == 1 and "trace.json is a trace" in with_trace.stderr
    assert of_pauses.returncode == 1 and "knows only what is live" in of_pauses.stderr


def test_hostile_type_names_stay_text(save, tmp_path):
    path, profile = save(hostile_census()), tmp_path / "census.pb.gz"
    diff = gctrace("diff", path, save(hostile_census(2 * KIB), "new.json")).stdout
    shown(path, "-o", profile)

    for text in (shown(path), diff, svg_text(as_format("svg", path)), pprof(profile, "-raw")):
        assert all(name in text for name in HOSTILE.values())
        assert "\x1b" not in text and "\u202e" not in text
    assert [line.count(";") for line in rows(as_format("folded", path))] == [2] * len(HOSTILE)


def test_hostile_type_names_stay_text_in_the_page(page):
    page.show(hostile_census())
    page.find("#coloring button", "Type").click()
    for part in ("#types", "#keepers", "#readout", "#map-legend"):
        assert set(HOSTILE.values()) <= set(page.texts(f"{part} .name"))
    page.find("#types button.name", "<img").click()

    assert "<img" in page.text("#map-caption") and "<img" in page.text("#page")
    assert page.texts("img") == []


def test_the_map_shows_pages_slots_and_where_a_type_is(page):
    page.show(minimal(pages=[["Node"] * 4, ["Leaf", "empty", "empty", "garbage"], ["empty"] * 4]))
    whole = ["nearly empty: up to 25%1", "over 90%1", "empty1"]
    assert page.texts("#map-legend li") == whole
    assert page.texts("#page li") == ["Node4"]

    page.find("#map").send_keys(RIGHT)
    assert page.text("#page h3") == "Page 0x2000"
    assert page.texts("#page li") == ["Leaf1", "empty2", "garbage1"]

    page.find("#types button.name", "Node").click()
    assert page.text("#map-caption") == "Node is seen on 1 of 3 pages."
    page.find("#map").send_keys(ESCAPE)
    assert page.texts("#map-legend li") == whole


def test_the_chart_stacks_types_and_does_not_make_up_an_unlisted_one(page):
    page.show(with_series(minimal(), [2 * KIB, 4 * KIB], [{"Node": KIB}, TYPES]))
    node, leaf, _ = page.browser.find_elements("css selector", "#chart polygon")
    assert leaf.rect["y"] < node.rect["y"]
    assert page.texts("#readout li") == ["all other types0 B", "Leaf1 KiB", "Node3 KiB"]

    page.find("#chart").send_keys(HOME)
    assert page.texts("#readout li") == ["all other types1 KiB", "Leafunknown", "Node1 KiB"]


def test_the_types_can_be_searched(page):
    page.show(minimal())
    page.find("#search").send_keys("lea")

    assert page.texts("#types .name") == ["Leaf"]
    assert page.text("#matched") == "1 type, 1 KiB, 25%"


def test_an_empty_census_opens(page, save):
    page.show(with_series(minimal({}, []), [0, 0], []))

    assert page.text("#verdict .live strong") == "0 B"
    assert "The census has no objects" in svg_text(as_format("svg", save(minimal({}))))


@pytest.mark.parametrize("version", ["4.14", "5.3"])
def test_a_real_census_blames_the_type_that_is_spread_thinly(lab, page, version):
    workload = Workload(lab, f"ocaml_keeper-{version}", 100_000, "collect")
    direct = lab.directory / "direct.txt"
    census = take_census(lab, workload.pid, "--pages", "-o", direct)
    summary = census.recording.report("summary")
    page.show_file(census.recording.path)
    sparse = f"{census.totals['sparse_pages']:,}"

    assert summary == direct.read_text()
    assert re.search(r"100,000  tag 1, 7 fields\n", summary)
    assert re.search(r"keep them alive\n.*\n.* tag 2, 5 fields\n", summary)
    assert f"of which {sparse} nearly empty" in summary
    assert page.texts("#map-legend li")[0] == f"nearly empty: up to 25%{sparse}"
    assert page.texts("#keepers .name")[0] == "tag 2, 5 fields"


def has_grown(taker):
    """By a whole step of the workload, in the file that SIGUSR1 has a series save."""
    census = taker.so_far()
    objects = census.totals["series"]["objects"] if census else [0]
    return objects[-1] - objects[0] >= 1000


def test_a_real_series_and_a_real_diff_show_the_type_that_grows(lab, page):
    workload = Workload(lab, "ocaml_keeper-5.3", 1000, "grow")
    first = take_census(lab, workload.pid)
    taker = Taker(lab, workload.pid, "--every", "200ms", "-d", "10m")
    taker.wait_until_seized()
    wait_until(lambda: has_grown(taker), "the series shows growth")
    series = taker.stop()
    diff = gctrace("diff", first.recording.path, series.recording.path).stdout
    more = series.objects("tag 0, 1 field") - first.objects("tag 0, 1 field")
    page.show_file(series.recording.path)

    assert re.search(rf"Types that grew:\n.*\n.* \+{more:,} .* tag 0, 1 field\n", diff)
    assert re.search(r"grew by.*\n.* tag 0, 1 field\n", series.recording.report("summary"))
    assert "tag 0, 1 field" in page.texts("#readout .name")
