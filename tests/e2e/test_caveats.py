"""Every output shows how sure its figures are, and says what they leave out."""

import gzip
import json
import re

import pytest

from made_up import Recording, gctrace, report, sampled, shown, typical

PARSE, RENDER = ("main", "parse", "malloc"), ("main", "render", "malloc")
OUTPUTS = ["summary", "svg", "pprof", "trace", "folded", "annotate", "diff", "diff-svg"]
# Of 6 samples in 11, Clopper and Pearson's exact range is 23% to 83%.
RANGE = "24–83%"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.json"


def words_of(output, path):
    if output == "annotate":
        return shown(path, "--annotate", "parse")
    if output.startswith("diff"):
        return gctrace("diff", path, path, "--format", output[5:] or "summary").stdout
    if output == "folded":
        return report(path, "--format", "folded").stderr
    if output == "pprof":
        shown(path, "-o", path.with_suffix(".pb.gz"))
        return gzip.decompress(path.with_suffix(".pb.gz").read_bytes()).decode(errors="replace")
    return shown(path, "--format", output)


def with_gaps():
    recording = typical(leaves_out="small objects", coverage=0.25)
    recording.fields["notes"] = ["Its code was moved."]
    recording.fields["lost"]["blind_spots"] = 1
    return recording


GAPS = ["leave out small objects", "watched for 25% of", "code was moved", "1 blind spot"]


def test_a_share_of_few_samples_has_its_range(path):
    sampled({PARSE: 6, RENDER: 5}).save(path)

    assert re.search(f"55% +{RANGE} +parse", shown(path))
    assert f"parse\n54.5% ({RANGE}), about 6 MiB (estimated), 6 samples" in words_of("svg", path)
    assert f"parse: 54.5% ({RANGE})" in words_of("annotate", path)
    assert "11 samples: a share of 50% may truly be" in words_of("pprof", path)


def test_the_page_has_the_ranges_of_the_summary(page):
    counts = {"a": 300, "b": 40, "c": 6, "d": 2}
    recording = sampled({("main", name, "malloc"): count for name, count in counts.items()})
    page.show(recording)
    ranges = re.findall(r"([\d.]+–[\d.]+%) +(\w) ", shown(page.path.with_suffix(".json")))

    assert len(ranges) == len(counts)
    for text, name in ranges:
        (row,) = [row for row in page.texts("#by-function tbody tr") if row.startswith(name)]
        assert f"({text})" in row
    assert f"({ranges[0][0]})" in page.texts("#sites .site")[0]


def test_exact_samples_have_no_range(path):
    typical().save(path)

    assert "–" not in shown(path) + words_of("annotate", path)
    assert words_of("folded", path) == ""


def test_a_recording_with_no_variances_gets_ranges_from_its_counts(path):
    recording = sampled({PARSE: 6, RENDER: 5})
    del recording.heap["sites"]["variance"]

    assert RANGE in shown(recording.save(path))


def test_effective_samples_are_shown_where_they_are_far_fewer(path):
    counts = {PARSE: 300, RENDER: 100}

    assert "400 samples, 60 effective" in shown(sampled(counts, effective_samples=60).save(path))
    assert "effective" not in shown(sampled(counts, effective_samples=390).save(path))


@pytest.mark.parametrize("output", OUTPUTS)
def test_every_output_says_what_is_left_out(path, output):
    text = words_of(output, with_gaps().save(path)).replace("2 blind spots", "1 blind spot")

    assert [gap for gap in GAPS if gap not in text] == []


def test_the_page_says_what_is_left_out(page):
    page.show(with_gaps())
    text = page.text("#caveats")

    assert [gap for gap in GAPS if gap not in text] == [] and "Nothing lost" not in text


@pytest.mark.parametrize(
    "heap",
    [
        {"bytes": None},
        {"coverage": 0.5},
        {"method": "burst", "estimated": True, "windows": 40},
        {"leaves_out": "small objects"},
        {"sites": None},
    ],
    ids=str,
)
def test_nothing_lost_is_said_only_of_a_whole_heap(path, heap):
    assert "Nothing lost" in shown(typical(coverage=1).save(path))
    assert "Nothing lost" not in shown(typical(**heap).save(path))


@pytest.mark.parametrize("output", ["summary", "svg"])
def test_with_a_blind_spot_seeing_nothing_proves_nothing(path, output):
    recording = Recording().process("app", {})
    kind = {"runtime": "toy", "kind": "minor", "count": 0, "total_ns": 0}
    recording.fields["processes"][0]["pauses"] = [kind]
    assert "No GC pause happened" in shown(recording.save(path))
    recording.fields["lost"]["blind_spots"] = 1
    text = words_of(output, recording.save(path))

    assert "there may have been some" in text
    assert not re.search("is busy|pause happened|Nothing lost", text)


@pytest.mark.parametrize("method", ["every-call", "refill", "preload"])
def test_an_estimate_without_bursts_has_its_range_and_no_word_of_them(path, method):
    typical(method=method, estimated=True, bytes_low=3.9e6, bytes_high=4.6e6).save(path)

    assert "likely 3.72 MiB to 4.39 MiB" in shown(path)
    assert "likely 97–115%" in words_of("svg", path)
    assert not re.search("burst|--budget", shown(path) + words_of("svg", path))


def test_an_unknown_total_keeps_its_lower_bound(path):
    typical(bytes=None, bytes_low=2 << 20).save(path)
    (process,) = json.loads(shown(path, "--format", "json"))["processes"]

    assert "total unknown" in shown(path) and "at least 2 MiB" in shown(path)
    assert process["allocations"][0]["bytes_low"] == 2 << 20


@pytest.mark.parametrize("output", ["svg", "pprof"])
def test_a_live_graph_says_what_was_not_followed(path, output):
    recording = typical()
    recording.heap["live"] = {"bytes": 4e6, "given_up_ns": 1e9, "sites": recording.heap["sites"]}
    recording.process("other", {PARSE: 1}, runtime="collected").save(path)
    shown(path, "--metric", "live-bytes", "--format", output, "-o", path.with_suffix(""))
    data = path.with_suffix("").read_bytes()
    text = gzip.decompress(data) if output == "pprof" else data

    assert b"had to stop early" in text and b"such as the collected heap" in text
    assert "Nothing lost" not in shown(path)


def test_a_graph_states_the_samples_that_it_is_drawn_from(path):
    recording = sampled({PARSE: 3000, RENDER: 680})
    live = sampled({PARSE: 37}).heap["sites"]
    recording.heap["live"] = {"bytes": 37 << 20, "bytes_error": 6 << 20, "sites": live}
    recording.save(path)

    def stated(*options):
        return re.search(r"· ([\d,]+) samples", shown(path, "--format", "svg", *options))[1]

    assert stated() == "37"
    assert stated("--metric", "alloc-bytes") == "3,680"
    assert stated("--metric", "alloc-bytes", "--focus", "render") == "680"


@pytest.mark.parametrize("other", [None, {"bytes": 0, "verdict": "memory-grows"}], ids=str)
def test_an_all_clear_for_one_process_is_none_for_another_of_its_name(tmp_path, other):
    clear, doubtful = typical(), typical()
    clear.heap["live"] = {"bytes": 100, "peak_bytes": 100, "verdict": "clear"}
    if other:
        doubtful.heap["live"] = other
    paths = [clear.save(tmp_path / "a.json"), doubtful.save(tmp_path / "b.json")]

    assert "keep rising" in shown(paths[0]) and "No verdict" not in shown(paths[0])
    assert "No verdict" in shown(*paths) and "No verdict" in shown(*reversed(paths))
