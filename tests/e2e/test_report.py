"""gctrace report: what it shows of a recording, what it refuses, and how it writes files."""

import gzip
import json
import os
import pty
import resource
import subprocess
from xml.etree import ElementTree

import pytest

from made_up import HOSTILE, Recording, hostile, report, shown, typical

BURST = {"method": "burst", "estimated": True, "windows": 40}
FOLDED = (
    "app;main;parse;read_token;malloc 3000000\n"
    "app;main;render;operator new(unsigned long);malloc 1000000\n"
)
SOMEONE, SOMEONE_ELSE = 12345, 12346
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.json"


@pytest.fixture
def sample(path):
    return typical().save(path)


def assert_refused(result, words, status=1):
    lines = result.stderr.splitlines()
    assert result.returncode == status
    assert [line[:9] for line in lines] == ["gctrace: "] * 2, "a cause and a cure"
    assert words in lines[0]


def test_the_summary_has_the_answer_and_saves_nothing(sample):
    lines = [" ".join(line.split()) for line in shown(sample, cwd=sample.parent).splitlines()]
    assert lines[0] == "app (pid 100) toy 1.0 2 s"
    assert "Pauses: 22.3 ms stopped, 1.1% of the time" in lines
    longest = lines.index("22 ms minor 2023-11-14 22:13:20.500 thread 100")
    assert lines[longest + 1] == "<- parse <- main"
    assert "75% read_token <- parse <- main" in lines
    assert "25% render <- main" in lines
    assert lines[-1] == "Nothing lost."
    assert os.listdir(sample.parent) == [sample.name]


def test_folded_stacks_are_exact_for_each_metric(sample):
    assert shown(sample, "--format", "folded") == FOLDED
    objects = shown(sample, "-o", "-", "--format", "folded", "--metric", "alloc-objects")
    assert [line.split()[-1] for line in objects.splitlines()] == ["1", "1"]
    pauses = shown(sample, "-o", "/dev/stdout", "--format", "folded", "--metric", "pause-time")
    assert pauses == "app;main;parse;collect 22000000\napp;main;render;collect 300000\n"


def test_folded_values_keep_their_sum_when_rounded(path):
    Recording().process("app", {(f"f{i}",): 1 for i in range(300)}, bytes=1000).save(path)
    lines = shown(path, "--format", "folded").splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == 1000


def test_estimates_are_rounded_and_marked_in_every_format(path):
    typical(**BURST, bytes_low=2e6, bytes_high=8e6).save(path)
    summary = shown(path)
    assert "about 3.8 MiB" in summary and "likely 1.9 MiB to 7.6 MiB" in summary
    assert "--budget none" in summary
    assert shown(path, "--format", "folded") == FOLDED.replace("app;", "app;[estimated];")
    assert "Allocated bytes of app (estimated)" in shown(path, "--format", "svg")


def test_an_unknown_total_gives_shares_only_even_after_a_merge(path, tmp_path):
    typical(**BURST, bytes=None, objects=None).save(path)
    assert "total unknown" in shown(path) and "75%" in shown(path)
    assert "MiB" not in shown(path) + shown(path, "--format", "svg")
    known = typical().save(tmp_path / "known.json")
    assert "total unknown" in shown(path, known) and "at least 3.8 MiB" in shown(path, known)
    merged = json.loads(shown(path, known, "--format", "json"))
    assert [p["allocations"][0]["bytes"] for p in merged["processes"]] == [None, 4_000_000]


def test_every_loss_is_told(path, sample):
    keys = json.loads(shown(sample, "--format", "json"))["lost"]
    recording = typical()
    recording.fields["lost"] = {key: 1001 + i for i, key in enumerate(keys)}
    for text in shown(recording.save(path)), shown(path, "--format", "svg"):
        assert "Nothing lost" not in text
        assert [n for n in recording.fields["lost"].values() if f"{n:,} " not in text] == []


@pytest.mark.parametrize(
    "target_ns, words", [(1_010_000_000, "2% (0.4% for"), (11_000_000, "1% of one core (0.2% for")]
)
def test_overhead_is_relative_to_the_target_unless_that_is_idle(path, target_ns, words):
    recording = typical()
    costs = {"tracer_ns": 10e6, "alloc_probe_ns": 6e6, "pause_probe_ns": 4e6}
    recording.fields["overhead"] = {**costs, "target_ns": target_ns}
    assert f"Overhead about {words}" in shown(recording.save(path))


def test_overhead_says_when_it_was_over_the_budget_and_what_starting_took(path):
    recording = typical()
    costs = {"tracer_ns": 80e6, "alloc_probe_ns": 10e6, "start_ns": 60e6, "target_ns": 1010e6}
    recording.fields["overhead"] = {**costs, "budget_ns": 20e6}
    assert "9%, over the budget of 2%" in shown(recording.save(path))
    assert "took 60 ms to start" in shown(path)
    recording.fields["overhead"]["budget_ns"] = 80e6
    assert "budget" not in shown(recording.save(path))


def test_many_processes_are_grouped_and_the_list_is_bounded(path):
    recording = Recording()
    for i in range(600):
        recording.process(f"tool{i % 30}", {("main", "malloc"): 1024 * (i % 30)})
    summary = shown(recording.save(path))
    assert summary.startswith("600 processes of 30 programs")
    assert "tool29 (20 processes)" in summary and "and 20 more" in summary
    assert len(summary.splitlines()) < 60


def test_an_empty_recording_says_why(path):
    for recording, words in [
        (Recording(), "No process was traced"),
        (Recording().process("idle", {}), "No allocation was seen"),
        (Recording().process("bare"), "Allocations were not traced"),
    ]:
        assert words in shown(recording.save(path)) and words in shown(path, "--format", "svg")
        assert shown(path, "--format", "folded") == ""


def test_the_fixed_fields_alone_are_a_recording(path):
    recording = Recording().process("app")
    kind = {"runtime": "toy", "kind": "minor", "count": 9, "total_ns": 900, "max_ns": 300}
    heap = {"runtime": "toy", "method": "refill", "estimated": False}
    recording.fields["processes"][0].update(
        pauses=[{**kind, "p50_ns": 77, "p99_ns": None}],
        allocations=[{**heap, "bytes": 64, "objects": 2, "samples": 0}],
    )
    del recording.fields["start"]
    path.write_text(json.dumps(recording.fields))
    assert "minor 9 900 ns 77 ns ? 300 ns" in " ".join(shown(path).split())
    assert shown(path, "--format", "folded") == "app;[not sampled] 64\n"


def test_hostile_names_stay_text(path):
    hostile().save(path)
    names = HOSTILE.values()
    summary = shown(path)
    assert "\x1b" not in summary and [name for name in names if name not in summary] == []
    assert sorted(shown(path, "--format", "folded").splitlines()) == sorted(
        f"<b>:\\x1b;main;{name.replace(';', ':')};leaf 1000" for name in names
    )
    assert {*names} <= {*json.loads(shown(path, "--format", "json"))["strings"]}
    titles = ElementTree.fromstring(shown(path, "--format", "svg")).findall(".//{*}title")
    assert {*names} <= {title.text.split("\n")[0] for title in titles}


@pytest.mark.parametrize(
    "env, colored", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_is_for_terminals_that_want_it(path, env, colored):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb") as terminal:
        shown(Recording().save(path), stdout=terminal, env=env)
        assert (b"\x1b[" in screen.read(4096)) == colored


def test_merging_adds_up_and_says_when_a_trace_comes_twice(sample, tmp_path):
    other = Recording(unix_seconds=1_600_000_000).process("other", paused={("gc",): 10**9})
    summary = shown(sample, other.save(tmp_path / "other.json"))
    assert "2023-11-14 22:13:20.500" in summary and "2020-09-13 12:26:40.500" in summary
    assert "more than once" not in summary and "more than once" in shown(sample, sample)
    assert shown(sample, sample, "--format", "folded").split()[1] == "6000000"


def as_doubles(text):
    return json.dumps(json.loads(text, parse_int=float)).replace("2000000000.0", "2e+9")


REWRITES = {
    "sorted and indented": lambda text: json.dumps(json.loads(text), sort_keys=True, indent=2),
    "windows": lambda text: "\ufeff" + json.dumps(json.loads(text), indent=1).replace("\n", "\r\n"),
    "doubles": as_doubles,
    "unknown fields": lambda text: text.replace("{", '{"later":[1e99,{}],'),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewritten_recording_gives_the_same_report(sample, rewrite):
    original = shown(sample, "--format", "json")
    assert shown("-", "--format", "json", input=REWRITES[rewrite](original)) == original


def changed(**fields):
    return json.dumps({**typical().document(), **fields}).encode()


def with_stacks(parents):
    return changed(stacks={"parent": parents, "frame": [1] * len(parents)})


BAD_FILES = {
    "is empty": lambda: b"",
    "not JSON": lambda: b"app;main 12\n",
    "not a gctrace recording": lambda: b'{"traceEvents": []}',
    "UTF-16": lambda: changed().decode().encode("utf-16"),
    "newer gctrace": lambda: changed(version=2, processes="changed"),
    "it is cut short": lambda: changed()[:-1],
    "gzip data is cut short": lambda: gzip.compress(changed())[:-4],
    "gzip data is corrupt": lambda: gzip.compress(changed())[:-8] + bytes(8),
    "too large": lambda: gzip.compress(b'{"a":"') + gzip.compress(b"x" * 2**20) * 4096,
    "0xff": lambda: changed().replace(b"main", b"m\xffin"),
    '"parent" has 2': lambda: with_stacks([0, 2, 1]),
    '"stack" has': lambda: with_stacks([0, 0]),
    "more than 4096 frames": lambda: with_stacks([0, *range(5000)]),
    "differ in length": lambda: changed(stacks={"parent": [0, 0], "frame": [0]}),
    '"duration_ns" has -1': lambda: changed(duration_ns=-1),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_gets_one_clear_message_and_no_output(path, words):
    path.write_bytes(BAD_FILES[words]())
    assert_refused(report(path, "-o", path.with_name("out.svg")), words)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--bogus"], "--bogus"),
        (["-o"], "needs a value"),
        (["-o", "out"], "unknown format"),
        (["-o", "out.trace.json.gz"], "unknown format"),
        (["-o", "-", "-o", "-"], "twice"),
        (["--format", "xml"], "xml"),
        (["--metric", "bytes"], "bytes"),
    ],
)
def test_wrong_usage_exits_with_2(sample, arguments, words):
    assert_refused(report(sample, *arguments, cwd=sample.parent), words, status=2)


def test_an_output_that_is_also_an_input_loses_nothing(sample, tmp_path):
    sample.chmod(0o600)
    shown(sample, "-o", sample, "-o", "/dev/null")
    assert shown(sample, "--format", "folded") == FOLDED
    assert sample.stat().st_mode & 0o777 == 0o600
    bare = sample.rename(tmp_path / "bare")
    assert_refused(report(bare, "-o", bare, "--format", "svg"), "also an input")
    assert shown(bare, "--format", "folded") == FOLDED


def test_a_failed_write_leaves_the_old_file(sample, tmp_path):
    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    for name in "old.svg", "old.json.gz":
        (tmp_path / name).write_text("old")
        assert_refused(report(sample, "-o", tmp_path / name, preexec_fn=limit_size), name)
        assert (tmp_path / name).read_text() == "old"
    assert len(os.listdir(tmp_path)) == 3


@pytest.mark.parametrize("name", ["summary", "svg", "json"])
def test_a_full_disk_and_a_closed_pipe_are_errors(sample, name):
    assert_refused(report(sample, "-o", "/dev/full", "--format", name), "No space")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert_refused(report(sample, "--format", name, stdout=pipe), "Broken pipe")


def test_a_fifo_and_a_link_of_ones_own_are_written_through(sample, tmp_path):
    fifo, link = tmp_path / "fifo.folded", tmp_path / "link.folded"
    os.mkfifo(fifo)
    link.symlink_to("real")
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        shown(sample, "-o", fifo, "-o", link, stdout=subprocess.DEVNULL)
        assert reader.read() == FOLDED
    assert link.is_symlink() and (tmp_path / "real").read_text() == FOLDED


@as_root
@pytest.mark.parametrize(
    "target, output", [("safe/file.svg", "link.svg"), ("safe", "link/file.svg")]
)
def test_another_users_link_is_not_followed(sample, tmp_path, target, output):
    (tmp_path / "safe").mkdir()
    (tmp_path / "safe/file.svg").write_text("precious")
    link = tmp_path / output.split("/")[0]
    link.symlink_to(target)
    os.lchown(link, SOMEONE_ELSE, SOMEONE_ELSE)
    assert_refused(report(sample, "-o", tmp_path / output), "another user")
    assert (tmp_path / "safe/file.svg").read_text() == "precious"


@as_root
def test_outputs_belong_to_the_user_who_ran_sudo(sample, tmp_path):
    shown(sample, "-o", tmp_path / "out.svg", env={"SUDO_UID": str(SOMEONE), "SUDO_GID": "7"})
    status = (tmp_path / "out.svg").stat()
    assert (status.st_uid, status.st_gid) == (SOMEONE, 7)
