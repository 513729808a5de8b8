"""Diagnostics have codes, belong to their processes, and are counted by the agent."""

import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.child import wait_until
from harness.isolated_lab import inner_pid
from harness.tracer import attach, launch
from harness.workload import Workload
from made_up import Recording, report, shown, typical

ROOT = Path(__file__).parents[2]
TABLE = ROOT / "user/profile/diagnostic_codes.h"
CODES = [
    (code, severity.lower())
    for code, severity in re.findall(r"^DIAGNOSTIC\(\s*(\w+),\s*(\w+),", TABLE.read_text(), re.M)
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "in.json"


def row(pid, text, code="probes_failed", runtime=None):
    severity = dict(CODES).get(code, "warning")
    return {"code": code, "severity": severity, "pid": pid, "runtime": runtime, "text": text}


def two_processes(*rows):
    """Their PIDs are 100 and 101."""
    recording = typical().process("other", {("main", "elsewhere", "malloc"): 5})
    recording.fields["diagnostics"] = [*rows]
    return recording


def saved(*arguments):
    output = arguments[0].with_name("out.json.gz")
    shown(*arguments, "-o", output)
    return json.loads(gzip.decompress(output.read_bytes()))


def test_the_manual_lists_each_code_with_its_severity():
    listed = re.findall(
        r"^\| `(\w+)` \| (\w+) \|", (ROOT / "docs/diagnostics.md").read_text(), re.M
    )

    assert len(CODES) == TABLE.read_text().count("\nDIAGNOSTIC(")
    assert sorted(listed) == sorted(CODES)


def test_each_code_is_raised_somewhere():
    sources = "".join(file.read_text() for file in ROOT.glob("user/**/*.c"))
    raised = set(re.findall(r"\bdiagnose_(\w+)", sources))

    assert set(dict(CODES)) - raised <= {"other"}


def test_a_trace_says_whose_each_is_and_shows_a_sentence_once(lab):
    libc = lab.private_copy("libc.so.6")
    blind = [Workload(lab, "moved_code", "whole", "before", libc=libc) for _ in range(2)]
    sound = Workload(lab, "shares", "periodic", 10, libc=libc)
    tracer = attach(lab, ",".join(str(each.pid) for each in (*blind, sound)))
    for each in (*blind, sound):
        each.run()
    recording = tracer.finish()

    rows = [each for each in recording.json["diagnostics"] if each["code"] == "code_remapped"]
    text = rows[0]["text"]
    assert rows == [
        row(pid, text, "code_remapped", "glibc") for pid in sorted(w.pid for w in blind)
    ]
    assert "remapped" in text and recording.json["notes"].count(text) == 1
    assert recording.lost["blind_spots"] == 1
    assert shown(recording.path).count(text) == 1
    assert text in shown(recording.path, "--pid", str(blind[1].pid))
    of_sound = shown(recording.path, "--pid", str(sound.pid))
    assert text not in of_sound and "blind spot" not in of_sound


@pytest.mark.parametrize(
    "child, runs_on", [("/bin/true", False), ("sleep 60 >&- 2>&- & echo child $!", True)]
)
def test_descendants_are_said_to_run_on_only_if_they_do(lab, child, runs_on):
    tracer = launch(lab, ["sh", "-c", f"echo pid $$; read line; {child}\nexit"])
    stat = Path(f"/proc/{tracer.child.stdout.next('pid ').split()[1]}/stat")
    # So it hears of the child and of the command's end at the same moment.
    with tracer.stopped():
        tracer.child.send("go")
        wait_until(lambda: ") Z " in stat.read_text(), "the command has ended")
    codes = [each["code"] for each in tracer.finish().json["diagnostics"]]
    if runs_on:
        os.kill(int(tracer.child.stdout.next("child ").split()[1]), signal.SIGKILL)

    assert ("descendants_ran_on" in codes) == runs_on


def test_the_agent_counts_by_code_and_keeps_those_of_a_process_that_has_left(isolated_lab):
    agent = Agent(isolated_lab)
    before = agent.metrics().series("diagnostics_total")
    assert [labels["code"] for labels, _ in before] == [code for code, _ in CODES]

    def remapped(query=""):
        rows = agent.recording(query).json["diagnostics"]
        return [each["pid"] for each in rows if each["code"] == "code_remapped"]

    libc = isolated_lab.private_copy("libc.so.6")
    blind = [Workload(isolated_lab, "moved_code", "whole", "during", libc=libc) for _ in range(2)]
    sound = Workload(isolated_lab, "shares", "periodic", 10, libc=libc)
    first, second, third = (inner_pid(each.pid) for each in (*blind, sound))
    for pid in first, second, third:
        agent.wait_until_tracing(pid)
    for count, each in enumerate(blind, 1):
        each.go()
        agent.metrics_when(lambda m: m.sum("diagnostics_total", code="code_remapped") == count)
    assert remapped() == [first, second]
    assert (remapped(f"?pid={second}"), remapped(f"?pid={third}")) == ([second], [])

    blind[0].run()
    metrics = agent.metrics_when(lambda _: remapped() == [0, second])
    assert metrics.sum("diagnostics_total", code="code_remapped") == 2
    agent.stop()
    assert agent.child.stderr.all().count("has remapped") == 1


def test_a_noisy_process_does_not_crowd_out_another(path):
    noise = [row(101, f"Noise {i}.") for i in range(2000)]
    two_processes(row(100, "Quiet."), *noise).save(path)
    recording = saved(path)

    assert recording["diagnostics"] == [row(100, "Quiet."), *noise[-16:]]
    assert recording["lost"]["notes"] == 2000 - 16


def test_a_report_on_many_says_how_many_more_there_are_and_one_on_any_has_its_own(path):
    recording = Recording()
    for _ in range(100):
        recording.process("app", {("main", "malloc"): 5})
    recording.fields["diagnostics"] = [row(pid, f"Only {pid}.") for pid in range(100, 200)]
    whole = shown(recording.save(path))

    assert whole.count("Only ") == 64 and "has 36 more" in whole and "Only 100." not in whole
    assert re.findall(r"Only \d+", shown(path, "--pid", "100")) == ["Only 100"]


SHARED = row(100, "Mine."), row(101, "Theirs."), row(100, "Both."), row(101, "Both.")
GENERAL = row(None, "Everyone's.", "children_left_out")


@pytest.mark.parametrize("output", ["summary", "svg", "trace", "folded"])
def test_a_report_on_one_process_has_its_own_and_the_general_ones(path, output):
    result = report(two_processes(*SHARED, GENERAL).save(path), "--pid", "100", "--format", output)
    said = re.findall(r"(Mine|Theirs|Both|Everyone)\b", result.stdout + result.stderr)

    assert said == ["Mine", "Both", "Everyone"]


def test_so_has_the_page_once_a_process_is_chosen(page):
    def said():
        return re.findall(r"(Mine|Theirs|Both|Everyone)\b", page.text("main"))

    page.show(two_processes(*SHARED, GENERAL))
    assert said() == ["Mine", "Theirs", "Both", "Everyone"]
    page.find("#process option", "other").click()
    assert said() == ["Theirs", "Both", "Everyone"]


def test_the_page_shows_those_of_a_process_with_no_entry_as_the_agent_has_them(page):
    recording = two_processes(row(100, "Mine."), row(999, "Unlisted."))
    page.show(recording)
    assert "Unlisted." in page.text("main")

    recording.fields["processes"][1].update(pid=None, instances=2)
    page.show(recording)
    page.find("#process option", "other").click()
    assert "Unlisted." in page.text("main") and "Mine." not in page.text("main")


def test_merging_keeps_whose_they_are_and_the_notes_of_an_old_recording(path):
    old = Recording(unix_seconds=1_800_000_000).process("app", {("main", "malloc"): 5})
    old.fields["notes"] = ["Old."]
    other = two_processes(row(101, "Both."), row(101, "New.", "not_yet_invented"))
    other.fields["start"]["unix"][0] += 1
    merged = saved(
        two_processes(row(100, "Both."), GENERAL).save(path),
        other.save(path.with_name("other.json")),
        old.save(path.with_name("old.json")),
    )

    assert merged["notes"] == ["Both.", "Everyone's.", "New.", "Old."]
    assert merged["diagnostics"] == [
        *SHARED[2:],
        GENERAL,
        row(101, "New.", "other"),
        row(None, "Old.", "other"),
    ]


@pytest.mark.parametrize("fault", [{"pid": -1}, {"pid": 2**31}, {"text": 5}, {"code": None}])
def test_a_damaged_one_is_refused(path, fault):
    result = report(two_processes({**GENERAL, **fault}).save(path))

    assert (
        result.returncode == 1
        and "the diagnostics" in result.stderr
        and [*fault][0] in result.stderr
    )
