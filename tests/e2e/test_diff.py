"""gctrace diff: rates, sampling error, and the exit status for a CI."""

import re
from xml.etree import ElementTree

import pytest

from made_up import Recording, gctrace, hostile, sampled, shown

PARSE, RENDER = ("main", "parse", "malloc"), ("main", "render", "malloc")


@pytest.fixture
def save(tmp_path):
    def saver(name, allocated, seconds=2, samples=None, paused=None, comm="app", **heap_fields):
        """With `samples`, each site was seen that often, of a million blocks."""
        recording = Recording()
        recording.fields["duration_ns"] = seconds * 10**9
        recording.process(comm, allocated, paused, **heap_fields)
        if samples:
            heap = recording.fields["processes"][0]["allocations"][0]
            heap["objects"] = 10**6 * len(allocated)
            heap["sites"].update(
                objects=[10**6] * len(allocated), samples=[samples] * len(allocated)
            )
        recording.save(tmp_path / name)
        return tmp_path / name

    return saver


def row(table, name):
    return next(line for line in table.splitlines() if name in line)


def test_a_longer_trace_of_the_same_rate_is_no_change(save):
    old = save("old.json", {PARSE: 2 << 20})
    new = save("new.json", {PARSE: 20 << 20}, seconds=20)
    result = gctrace("diff", old, new, "--fail-above", "0")

    assert result.returncode == 0
    assert re.search(r"1 MiB/s +1 MiB/s +none", row(result.stdout, "parse"))


def test_changes_within_sampling_error_are_marked(save):
    old = save("old.json", {PARSE: 1000_000, RENDER: 1000_000}, samples=100)
    new = save("new.json", {PARSE: 1100_000, RENDER: 3000_000}, samples=100)
    table = gctrace("diff", old, new).stdout

    assert "+10% ~" in row(table, "parse")
    assert "+200%" in row(table, "render") and "~" not in row(table, "render")
    assert table.index("render") < table.index("parse")


def compare(tmp_path, old, new, *options):
    paths = old.save(tmp_path / "old.json"), new.save(tmp_path / "new.json")
    return gctrace("diff", *paths, *options).stdout


def test_one_light_sample_against_one_heavy_one_is_noise(tmp_path):
    old, new = sampled({PARSE: 400, RENDER: 1}), sampled({PARSE: 400, RENDER: 1})
    sites = old.heap["sites"]
    sites["bytes"][1], sites["objects"][1], sites["variance"][1] = 1024, 1, 0

    assert re.search(r"\+\d{5,}% ~", row(compare(tmp_path, old, new), "render"))
    assert not re.search('class="(more|less)', compare(tmp_path, old, new, "--format", "svg"))


def test_bytes_with_no_stack_may_belong_to_any_site(save):
    old = save("old.json", {PARSE: 1000, ("[not sampled]",): 9000})
    table = gctrace("diff", old, save("new.json", {PARSE: 10000})).stdout

    assert "+900% ~" in row(table, "parse") and "gone ~" in row(table, "B/s      gone")


@pytest.mark.parametrize("count, length, marks", [(12, 1300, 4), (300, 5000, 0)])
def test_counts_and_quantiles_of_pauses_are_marked_too(save, count, length, marks):
    old = save("old.json", {}, paused={(f"f{i}", "gc"): 1000 for i in range(count // 2)})
    new = save("new.json", {}, paused={(f"f{i}", "gc"): length for i in range(count)})
    table = gctrace("diff", old, new).stdout

    assert sum("~" in row(table, name) for name in ("minor", "  count", "p99", "max")) == marks


def test_a_busy_process_that_got_more_cpu_has_not_changed(tmp_path):
    def busy(amount, cpu_seconds):
        recording = Recording().process("app", {PARSE: amount})
        recording.fields["processes"][0]["cpu_ns"] = int(cpu_seconds * 1e9)
        return recording

    table = compare(tmp_path, busy(1000, 1), busy(1900, 2))

    assert "+90% ~" in row(table, "parse") and "from 50% to 100% of a core" in table
    assert "~" not in compare(tmp_path, busy(1000, 2), busy(1900, 2))


def test_a_new_site_stands_out_however_the_rate_wavers(tmp_path):
    old, new = sampled({PARSE: 400}), sampled({PARSE: 300, RENDER: 100})
    for recording in old, new:
        recording.heap["series"] = {
            "time_ns": [i * 10**8 for i in range(17)],
            "bytes": [i // 2 * (50 << 20) + i % 2 * (10 << 20) for i in range(17)],
        }
    table = compare(tmp_path, old, new)

    assert "~" in row(table, "parse") and "~" not in row(table, "render")


def test_sites_are_compared_by_share_where_a_total_is_unknown(tmp_path):
    old = sampled({PARSE: 900, RENDER: 100}, bytes=None)
    new = sampled({PARSE: 19999, RENDER: 20000, ("main", "log", "malloc"): 1})
    graph = ElementTree.fromstring(compare(tmp_path, old, new, "--format", "svg"))

    assert re.search(r"10% +50% +\+400%   render", compare(tmp_path, old, new))
    assert [box for box in graph.iter() if box.get("class") == "more3"]


def test_pauses_of_a_stretch_are_per_second_of_that_stretch(tmp_path):
    recording = Recording().process("app", {}, {(f"f{i}", "gc"): 1000 for i in range(10)})
    whole = recording.timeline([*range(10**8, 2 * 10**9, 2 * 10**8)]).save(
        tmp_path / "all.json"
    )
    shown(whole, "--since", "1s", "-o", tmp_path / "half.json")

    assert "none" in row(gctrace("diff", whole, tmp_path / "half.json").stdout, "  count")


@pytest.mark.parametrize("limit, status", [("49", 1), ("51%", 0)])
def test_fail_above_sets_the_exit_status(save, limit, status):
    result = gctrace(
        "diff",
        save("old.json", {PARSE: 1000}),
        save("new.json", {PARSE: 1500}),
        "--fail-above",
        limit,
    )

    assert result.returncode == status
    assert ("alloc-bytes rose" in result.stderr) == bool(status)


def test_more_pause_time_fails_too(save):
    old = save("old.json", {PARSE: 1000}, paused={(f"f{i}", "gc"): 1000 for i in range(100)})
    new = save("new.json", {PARSE: 1000}, paused={(f"f{i}", "gc"): 3000 for i in range(100)})
    result = gctrace("diff", old, new, "--fail-above", "10")

    assert result.returncode == 1 and "pause-time rose" in result.stderr
    assert "+200%" in row(result.stdout, "toy minor")


def test_what_bursts_cannot_tell_is_said_and_an_unknown_total_fails(save):
    burst = {
        "method": "burst",
        "estimated": True,
        "windows": 40,
        "bytes_low": 1,
        "bytes_high": 9999,
    }
    old = save("old.json", {PARSE: 1000}, **burst)
    rough = gctrace("diff", old, save("new.json", {PARSE: 1500}, **burst), "--fail-above", "10")
    unknown = gctrace(
        "diff", old, save("none.json", {PARSE: 1}, bytes=None, **burst), "--fail-above", "10"
    )

    assert rough.returncode == 0 and "within sampling error" in rough.stderr
    assert unknown.returncode == 1 and "cannot be compared" in unknown.stderr


def test_the_flame_graph_shows_what_came_in_red_and_what_went_in_blue(save):
    old = save("old.json", {PARSE: 4000}, comm="app-v1")
    new = save("new.json", {RENDER: 4000}, comm="app-v2")
    root = ElementTree.fromstring(gctrace("diff", old, new, "--format", "svg").stdout)
    classes = {
        box[0].text.split("\n")[0]: box.get("class") for box in root.iter() if box.get("data-box")
    }

    assert (classes["render"], classes["parse"], classes["main"]) == ("more3", "less3", "aside")
    assert gctrace("diff", old, new, "--format", "folded").stdout == (
        "app-v2;main;parse;malloc 2000 0\napp-v2;main;render;malloc 0 2000\n"
    )


def test_hostile_names_stay_text(tmp_path):
    path = tmp_path / "in.json"
    hostile().save(path)

    assert not re.search(r"[\x00-\x09\x0b-\x1f]", gctrace("diff", path, path).stdout)
    root = ElementTree.fromstring(gctrace("diff", path, path, "--format", "svg").stdout)
    assert not [element for element in root.iter() if element.tag.endswith("img")]


@pytest.mark.parametrize(
    "extra, cause", [([], "two recordings"), (["x", "-o", "d.pb.gz"], "cannot be written as pprof")]
)
def test_wrong_usage_names_the_cause(extra, cause):
    result = gctrace("diff", "a.json", *extra)

    assert result.returncode == 2 and cause in result.stderr
