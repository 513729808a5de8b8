"""--faults counts new anonymous memory, and nothing else, under the stack that touched it."""

import math
import re
import subprocess
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.lab import GCTRACE, Unavailable, built
from harness.tracer import Tracer, attach, launch
from harness.workload import Truth, Workload

MIB = 1 << 20
FAULTS = ("--faults", "--only", "pauses")
EVERY_PAGE = (*FAULTS, "--interval", "1")
# A workload also touches a few pages of its own stack and data.
SLACK = 64 << 10


def faults_of(recording, **wanted):
    (process,) = recording.processes(**wanted)
    return process["faults"]


def trace(lab, mode, mib, *options):
    workload = Workload(lab, "toucher", mode, mib)
    tracer = attach(lab, workload.pid, *options)
    return workload.run(), tracer.finish(), tracer


def assert_sites_match(recording, truth):
    assert recording.lost["samples"] == 0
    for function, touched in recording.under(truth.sites, "fault-bytes").items():
        assert 0 <= touched - truth.sites[function].bytes <= SLACK, function


def test_two_sites_get_their_shares_and_the_rss_agrees(lab):
    truth, recording, tracer = trace(lab, "sites", 16, *FAULTS, "--interval", "64K")
    faults = faults_of(recording)

    assert 0 <= faults["bytes"] - truth.total.bytes <= SLACK
    assert faults["rss_growth_bytes"] == pytest.approx(truth.total.bytes, rel=0.25)
    share = recording.under(["from_mmap"], "fault-bytes")["from_mmap"] / faults["bytes"]
    assert abs(share - 0.75) < 5 * math.sqrt(0.75 * 0.25 / faults["samples"])
    assert recording.lost["truncated_stacks"] == 0
    assert re.search(r"New memory: 64.*\n  Anonymous RSS grew.*\n.*% +from_mmap ", tracer.said())


def test_system_calls_and_second_touches_count_but_files_and_reads_do_not(lab):
    truth, recording, _ = trace(lab, "ways", 1, *EVERY_PAGE)
    assert_sites_match(recording, truth)
    assert 0 <= faults_of(recording)["bytes"] - truth.total.bytes <= SLACK


def test_threads_old_and_new_are_counted(lab):
    truth, recording, _ = trace(lab, "threads", 2, *EVERY_PAGE)
    assert_sites_match(recording, truth)


def test_a_huge_page_counts_whole(lab):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        raise Unavailable("transparent huge pages are off")
    huge_page_mib = int(setting.with_name("hpage_pmd_size").read_text()) // MIB
    truth, recording, _ = trace(lab, "huge", 4 * huge_page_mib, *EVERY_PAGE)
    assert_sites_match(recording, truth)
    assert faults_of(recording)["pages"] < truth.total.objects


def test_a_child_is_followed_and_a_bystander_is_not(lab):
    bystander = Workload(lab, "toucher", "sites", 4)
    workload = Workload(lab, "toucher", "child", 1)
    tracer = attach(lab, workload.pid, "--children", *EVERY_PAGE)
    workload.go()
    child = workload.ready()
    wait_until(
        lambda: any("faults" in entry for entry in tracer.checkpoint().processes(pid=child)),
        "the child is traced",
    )
    bystander.run()
    truth = workload.run()
    recording = tracer.finish()

    assert_sites_match(recording, truth)
    assert faults_of(recording, pid=workload.pid)["bytes"] <= SLACK


def test_a_program_with_no_known_allocator_is_traced(lab):
    tracer = launch(lab, [built("toucher-stripped"), "sites", "4"], "--faults")
    tracer.child.send("go")
    truth = Truth.read(tracer.child.stdout)
    recording = tracer.finish()

    assert 0 <= faults_of(recording)["bytes"] - truth.total.bytes <= 4 * SLACK
    assert "nothing to trace" not in tracer.said()
    assert "<title>New memory of toucher" in recording.report("svg")


def test_recordings_merge(lab):
    _, recording, _ = trace(lab, "sites", 1, *FAULTS)
    command = [GCTRACE, "report", recording.path, recording.path, "-o", "-"]
    folded = subprocess.check_output([*command, "--format", "folded", "--metric", "fault-bytes"])
    total = sum(int(line.split()[-1]) for line in folded.splitlines())
    assert total == pytest.approx(2 * faults_of(recording)["bytes"], abs=1)


def test_nothing_is_loaded_or_recorded_without_the_flag(lab):
    workload = Workload(lab, "toucher", "sites", 1)
    tracer = attach(lab, workload.pid)
    held = [path.read_text() for path in Path(f"/proc/{tracer.child.pid}/fdinfo").iterdir()]
    workload.run()
    recording = tracer.finish()

    assert any("prog_type:" in info for info in held)
    assert not any("link_type:\ttracing" in info for info in held)
    assert "faults" not in recording.processes()[0]
    assert "that takes --faults" in recording.report("svg", "--metric", "fault-bytes")


def test_the_metric_asks_for_the_flag(unprivileged_lab):
    tracer = Tracer(unprivileged_lab, "--metric", "fault-bytes", "--", "true")
    assert tracer.child.finish() == 2
    assert "add --faults" in tracer.said()
