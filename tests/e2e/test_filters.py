"""gctrace report's filters, and --annotate."""

import json
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

from harness.lab import built
from harness.tracer import EXACT, launch
from made_up import Recording, report, sampled, shown

PARSE, RENDER, LOG = (("main", name, "malloc") for name in ("parse", "render", "log"))
REPOSITORY = Path(__file__).parents[2]


@pytest.fixture
def path(tmp_path):
    recording = Recording()
    paused = {("main", "parse", "gc"): 1000, ("main", "render", "gc"): 3000}
    recording.process("app", {PARSE: 5000, RENDER: 3000, LOG: 100}, paused)
    recording.process("helper", {LOG: 700}, runtime="other")
    recording.fields["processes"][1]["runtimes"] = [{"name": "other", "version": None}]
    recording.save(tmp_path / "in.json")
    return tmp_path / "in.json"


def folded(path, *options):
    return dict(
        line.rsplit(" ", 1) for line in shown(path, "--format", "folded", *options).splitlines()
    )


def filtered(path, *options):
    return json.loads(shown(path, "--format", "json", *options))


@pytest.mark.parametrize("options", [("--pid", "101"), ("--runtime", "other")])
def test_a_process_or_a_runtime_is_picked(path, options):
    assert folded(path, *options) == {"helper;main;log;malloc": "700"}
    assert [process["comm"] for process in filtered(path, *options)["processes"]] == ["helper"]


def test_focus_and_ignore_narrow_stacks_and_totals(path):
    options = ("--pid", "100", "--focus", "^(parse|log)$", "--ignore", "^log")

    assert folded(path, *options) == {"app;main;parse;malloc": "5000"}
    assert folded(path, *options, "--metric", "pause-time") == {"app;main;parse;gc": "1000"}
    assert filtered(path, *options)["processes"][0]["allocations"][0]["bytes"] == 5000
    assert "Only stacks through" in shown(path, *options)


def test_top_keeps_the_largest_and_the_total(path):
    assert folded(path, "--top", "1") == {"app;main;parse;malloc": "5000", "[other stacks]": "3800"}
    assert "render" not in shown(path, "--pid", "100", "--top", "1").split("Allocations")[1]


def test_since_and_until_cut_pauses_by_offset_or_by_date(lab):
    recording = launch(lab, [built("collector"), 60, 1], "--pause", "toy=collect").finish()
    document = json.loads(recording.path.read_text())
    starts, lengths = (document["timeline"][column] for column in ("start_ns", "own_ns"))
    since, until = ((starts[index - 1] + starts[index]) // 2 for index in (10, 30))
    seconds, nanoseconds = document["start"]["unix"]
    date = datetime.fromtimestamp(seconds + (nanoseconds + until) / 1e9, timezone.utc)

    for end in (f"{until}ns", date.isoformat()):
        (process,) = filtered(recording.path, "--since", f"{since}ns", "--until", end)["processes"]
        assert (process["pauses"][0]["count"], process["stopped_ns"]) == (20, sum(lengths[10:30]))
        assert process["pauses"][0]["max_ns"] == max(lengths[10:30])


def ten_pauses(path, starts_ms, **fields):
    """The timeline lists only those that have a start."""
    recording = Recording().process("app", {PARSE: 10}, {(f"f{i}", "gc"): 1000 for i in range(10)})
    return recording.timeline([ms * 10**6 for ms in starts_ms], **fields).save(path)


def test_a_stretch_that_passes_the_end_is_cut_to_the_trace(tmp_path):
    path = ten_pauses(tmp_path / "in.json", range(100, 2000, 200))
    summary = shown(path, "--since", "1s", "--until", "10m")

    assert "from 1 s to 2 s into the trace" in summary and "those of all 2 s" in summary
    assert re.search(r"minor +5 ", summary) and "Nothing lost" not in summary
    assert "none seen in this stretch" in shown(path, "--until", "50ms")
    assert re.search(r"minor +10 ", shown(path, "--until", "10m"))


def test_a_stretch_whose_pauses_were_dropped_has_only_lower_bounds(tmp_path):
    starts = [100, *range(1100, 2000, 200)]
    path = ten_pauses(tmp_path / "in.json", starts, dropped=4, complete_from_ns=10**9)
    early, late = shown(path, "--until", "1s"), shown(path, "--since", "1s")

    assert "Pauses: at least 1 µs" in early and re.search(r"minor +1 +1 µs +\? +\?", early)
    assert "Pauses: unknown" in shown(path, "--since", "200ms", "--until", "1s")
    assert "Pauses: 5 µs" in late and "lower bounds" not in late


def test_a_filtered_recording_gives_the_report_of_its_filter(path, tmp_path):
    shown(path, "--focus", "parse", "-o", tmp_path / "part.json")

    assert shown(tmp_path / "part.json") == shown(path, "--focus", "parse")
    assert folded(tmp_path / "part.json", "--metric", "pause-time") == {"app;main;parse;gc": "1000"}


def test_the_total_of_some_stacks_has_the_range_of_their_share(tmp_path):
    path = sampled({PARSE: 1, RENDER: 99}).save(tmp_path / "in.json")
    heap = filtered(path, "--focus", "parse")["processes"][0]["allocations"][0]

    assert heap["estimated"] and 0 < heap["bytes_low"] < 0.03 * heap["bytes"]
    assert heap["bytes_high"] == pytest.approx(5.45 * heap["bytes"], rel=0.05)
    assert "--budget" not in shown(path, "--focus", "parse")


@pytest.mark.parametrize(
    "options, status, cause",
    [
        (("--pid", "5"), 1, "no process 5"),
        (("--runtime", "jvm"), 1, "has 'jvm'"),
        (("--focus", "("), 2, "no regular expression"),
        (("--top", "0"), 2, "--top cannot be"),
        (("--since", "yesterday"), 2, "2026-12-25T14:03:00Z"),
        (("--since", "2s", "--until", "1s"), 1, "no later than --since"),
        (("--since", "10m"), 1, "past the end of the trace"),
        (("--since", "2030-01-01T00:00:00Z"), 1, "past the end of the trace"),
        (("--until", "2001-01-01T00:00:00Z"), 1, "no later than the start"),
        (("--focus", "nowhere"), 1, "no sampled stack matches 'nowhere'"),
        (("--ignore", "main"), 1, "leaves no stack"),
        (("--pid", "100", "--runtime", "other"), 1, "no process matches both"),
        (("--annotate", "PARS"), 1, "perhaps parse"),
    ],
)
def test_a_filter_that_cannot_be_meant_names_the_cause(path, options, status, cause):
    result = report(path, *options)

    assert result.returncode == status and cause in result.stderr


def test_annotate_shows_each_lines_share_beside_the_source(lab):
    recording = launch(lab, [built("leaky-glibc")], *EXACT, "--interval", "1").finish()
    text = shown(recording.path, "--annotate", "keep_every_other", cwd=REPOSITORY)

    assert re.search(r"25%\s+500 .*malloc\(i\)", text)
    assert re.search(r"75%\s+500 .*calloc\(i, 3\)", text)
    assert re.search(r"leaky-glibc\+0x[0-9a-f]+ +line \d+ +-> calloc", text)
    assert "Misses: 0 samples" in text


def test_annotate_counts_samples_in_no_known_code_as_misses(tmp_path):
    recording = Recording()
    recording.process("app", {PARSE: 10, ("main", "[unknown]", "malloc"): 10})
    recording.save(tmp_path / "in.json")
    text = shown(tmp_path / "in.json", "--annotate", "parse")

    assert "Misses: 1 sample" in text and "no line" in text
