"""gctrace report's filters, and --annotate."""

import json
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

from harness.lab import built
from harness.tracer import EXACT, launch
from made_up import Recording, report, shown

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


@pytest.mark.parametrize(
    "options, status, cause",
    [
        (("--pid", "5"), 1, "no process 5"),
        (("--runtime", "jvm"), 1, "has 'jvm'"),
        (("--focus", "("), 2, "no regular expression"),
        (("--top", "0"), 2, "--top cannot be"),
        (("--since", "yesterday"), 2, "2026-12-25T14:03:00Z"),
        (("--since", "2s", "--until", "1s"), 1, "no later than --since"),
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
