"""Ruby's pauses against GC.stat, and its frames against its own backtraces."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.host import patched_files
from harness.interpreters import Script, frame_at, largest_stack, trace
from harness.lab import installed
from harness.recording import Frame
from harness.ruby import SCRIPTS, command, rubies
from harness.tracer import EXACT, attach, launch

SITES = SCRIPTS / "sites.rb"
# Every block of the workloads, and few of the interpreter's own.
LARGE_BLOCKS = (*EXACT, "--interval", "512K")


def for_rubies(chosen):
    return pytest.mark.parametrize("ruby", chosen, ids=lambda path: path.parents[1].name)


each_ruby = for_rubies(rubies())
first_and_last = for_rubies(list(dict.fromkeys(rubies()[:1] + rubies()[-1:])))


def sites(ruby, method, options=()):
    return command(ruby, "sites.rb", method, options=options)


def without_class(label):
    return re.sub(r"[\w:]+[#.]", "", label)


def assert_counts_agree(rows, account):
    pauses = {row["kind"]: row for row in rows if row["runtime"] == "ruby"}

    assert set(pauses) <= {"minor", "major", "mark", "sweep"}
    for kind in ("minor", "major"):
        assert pauses.get(kind, {"count": 0})["count"] == account["pauses"][kind]
    # An object with a finalizer is counted after its pause, when that has run.
    assert sum(row["collected_objects"] for row in pauses.values()) == pytest.approx(
        account["pauses"]["collected"], rel=0.001, abs=10
    )


def assert_agrees(recording, account):
    assert_counts_agree(recording.pauses("ruby").values(), account)
    assert not any(recording.lost.values())
    assert "laid out" not in recording.report("txt")


def assert_stack_is_rubys(recording, account):
    """A backtrace gives a method in C its caller's place, and has classes only from 3.4 on."""
    stack = largest_stack(recording)
    first = next(i for i, frame in enumerate(stack) if frame.name.endswith("witness"))
    frames = stack[first : first + len(account["result"])]
    shown = str if account["version"] >= "3.4" else without_class

    assert [shown(frame.name) for frame in frames] == [label for label, _, _ in account["result"]]
    for frame, (_, path, line) in zip(frames, account["result"]):
        if frame.file and not frame.file.startswith("<internal:"):
            assert (frame.file, frame.line) == (path, line)
    assert frames[0].file == str(SITES)
    assert without_class(stack[first - 1].name) == "*"


@each_ruby
def test_pauses_are_those_of_gc_stat_with_their_causes(lab, ruby):
    recording, account = trace(lab, sites(ruby, "collections"), "--only", "pauses")
    pauses = recording.pauses("ruby")
    full = {frame for stack in recording.sites(pauses["major"], "count") for frame in stack}
    cause = frame_at(SITES, "collect_by_hand", "by hand")

    assert_agrees(recording, account)
    assert set(pauses) == {"minor", "major", "mark", "sweep"}
    assert cause in {frame._replace(name=without_class(frame.name)) for frame in full}
    assert {"name": "ruby", "version": account["version"]} in recording.processes()[0]["runtimes"]


@each_ruby
def test_pauses_last_as_long_as_ruby_says(lab, ruby):
    """Ruby counts CPU time, so the time for which the thread did not run is allowed for."""
    script = Script(lab, sites(ruby, "collections"))
    tracer = attach(lab, script.pid, "--only", "pauses")

    def traced_ns():
        return sum(row["total_ns"] for row in tracer.checkpoint().pauses("ruby").values())

    # The first pauses all get stacks, and Ruby's clock runs while those are copied.
    script.work()
    before_ns = traced_ns()
    own = script.work()["pauses"]

    assert (
        0.95 * own["cpu_ns"] <= traced_ns() - before_ns <= 1.05 * own["cpu_ns"] + own["off_cpu_ns"]
    )


@each_ruby
def test_threads_have_their_pauses_and_sites_their_shares_and_classes(lab, ruby):
    recording, account = trace(lab, sites(ruby, "threads"), *LARGE_BLOCKS)
    shown = without_class if account["version"].startswith("3.2.") else str
    three, one = shown("Store::Shop#three"), shown("Store::Shop.one")

    assert_agrees(recording, account)
    assert recording.under([three, one]) == pytest.approx({three: 135e6, one: 45e6}, rel=0.03)
    assert largest_stack(recording)[1:4] == (
        Frame(shown("String#*"), "", 0),
        frame_at(SITES, three, "three"),
        frame_at(SITES, shown("block in Object#mixed"), "calls three"),
    )


@each_ruby
def test_a_stack_is_the_one_that_ruby_sees(lab, ruby):
    assert_stack_is_rubys(*trace(lab, sites(ruby, "winding"), *LARGE_BLOCKS))


@first_and_last
@pytest.mark.parametrize("method", ["fiber", "compaction", "compiled"])
def test_fibers_moved_objects_and_compiled_code_have_their_frames(lab, ruby, method):
    options = ["--yjit", "--yjit-call-threshold=1"] if method == "compiled" else []
    recording, account = trace(lab, sites(ruby, method, options), *LARGE_BLOCKS)

    assert_counts_agree(recording.pauses("ruby").values(), account)
    assert_stack_is_rubys(recording, account)


@first_and_last
def test_ractors_are_covered(lab, ruby):
    recording, account = trace(lab, sites(ruby, "ractors"), *LARGE_BLOCKS)
    three = "Store::Shop#three"

    assert_counts_agree(recording.pauses("ruby").values(), account)
    assert recording.under([three])[three] == pytest.approx(90e6, rel=0.03)


@first_and_last
def test_an_extensions_native_frames_come_under_its_method(lab, ruby):
    recording, _ = trace(lab, sites(ruby, "through_c"), *LARGE_BLOCKS)
    names = [frame.name for frame in largest_stack(recording)]
    wanted = ["deflateInit2_", "Zlib::Deflate#initialize", "Object#through_c", "<main>"]

    assert [name for name in names if name in wanted] == wanted
    assert not any(name.startswith(("rb_vm_exec", "libruby")) for name in names)


@first_and_last
def test_a_stack_that_is_too_deep_keeps_its_leaf_end(lab, ruby):
    recording, _ = trace(lab, sites(ruby, "deep"), *LARGE_BLOCKS)
    names = [frame.name for frame in largest_stack(recording)]

    assert names[2] == "Object#witness"
    assert names[-1] == "[truncated]" and names.count("Winding.recurse") > 500


@first_and_last
def test_a_forked_child_is_covered(lab, ruby):
    script = Script(lab, sites(ruby, "forks"))
    tracer = attach(lab, script.pid, "--children", *LARGE_BLOCKS)
    child = script.work()["result"]
    wait_until(lambda: tracer.checkpoint().processes(pid=child), "the child is traced")
    wait_until(lambda: len(patched_files(child)) >= 2, "it has its probes")
    account = script.work()
    recording = tracer.stop()

    assert_counts_agree(recording.processes(pid=child)[0]["pauses"], account)
    assert frame_at(SITES, "Store::Shop#three", "three") in largest_stack(recording, pid=child)


@first_and_last
def test_a_launched_program_that_ends_at_once_has_its_lines(lab, ruby):
    program = "def brief\n'x' * 50_000_000\nend\nbrief\nGC.start\nputs GC.count"
    tracer = launch(lab, [ruby, "-e", program], *LARGE_BLOCKS)
    count = int(tracer.child.stdout.next())
    recording = tracer.finish()
    pauses = recording.pauses("ruby")

    assert largest_stack(recording)[2:4] == (
        Frame("Object#brief", "-e", 2),
        Frame("<main>", "-e", 4),
    )
    assert pauses["minor"]["count"] + pauses["major"]["count"] == count
    assert "laid out" not in recording.report("txt")


def library_of(ruby):
    program = 'puts File.read("/proc/self/maps")[/\\S*libruby\\S*/]'
    return Path(subprocess.check_output([ruby, "-e", program], text=True).strip())


def trace_with_library(lab, replacing, ruby, changed, method):
    return trace(lab, [*replacing(library_of(ruby), changed), *sites(ruby, method)], *LARGE_BLOCKS)


@each_ruby
def test_a_stripped_ruby_has_the_same(lab, replacing, ruby):
    stripped = shutil.copy(library_of(ruby), lab.new_directory())
    subprocess.run([installed("strip"), stripped], check=True)
    recording, account = trace_with_library(lab, replacing, ruby, stripped, "winding")

    assert_agrees(recording, account)
    assert_stack_is_rubys(recording, account)


@for_rubies(rubies()[:1])
def test_an_unknown_version_gets_pauses_and_no_guess(lab, replacing, ruby):
    version = subprocess.check_output([ruby, "-e", "print RUBY_VERSION"])
    changed = lab.changed_copy(library_of(ruby), version + b"\0", b"9" + version[1:] + b"\0")
    recording, account = trace_with_library(lab, replacing, ruby, changed, "mixed")
    ((kind, row),) = recording.pauses("ruby").items()

    assert kind == "collection" and row["count"] >= account["pauses"]["minor"] > 0
    assert not any(file.endswith(".rb") for _, file, _ in recording.places())
    assert "stacks have no Ruby frames" in recording.report("txt")


@for_rubies(rubies()[:1])
def test_a_collector_that_is_not_recognised_is_not_probed(lab, replacing, ruby):
    changed = lab.changed_copy(library_of(ruby), b"during_gc != 0", b"during_gc == 1")
    recording, account = trace_with_library(lab, replacing, ruby, changed, "winding")

    assert not recording.pauses("ruby")
    assert_stack_is_rubys(recording, account)
    assert "its pauses are not timed" in recording.report("txt")
