"""CPython's pauses against gc.callbacks, and its frames against its own tracebacks."""

import subprocess
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.cpython import DEBIAN_PYTHON, SCRIPTS, command, pythons
from harness.host import patched_files
from harness.interpreters import Script, frame_at, largest_stack, trace
from harness.lab import Unavailable, installed
from harness.recording import Frame
from harness.tracer import EXACT, attach, launch

SITES = SCRIPTS / "sites.py"
# Every block of the workloads, and few of the interpreter's own.
LARGE_BLOCKS = (*EXACT, "--interval", "512K")

each_python = pytest.mark.parametrize("python", pythons(), ids=lambda path: path.name)
oldest_and_newest = pytest.mark.parametrize(
    "python",
    dict.fromkeys([pythons()[0], max(pythons(), key=lambda path: path.name)]),
    ids=lambda path: path.name,
)


def sites(python, function):
    return command(python, "sites.py", function)


def largest_python_stack(recording, **wanted):
    return [frame for frame in largest_stack(recording, **wanted) if frame.file.endswith(".py")]


def with_debug_offsets():
    newest = max(pythons(), key=lambda path: path.name)
    if newest.name < "python3.13":
        raise Unavailable("no Python from 3.13 on is installed")
    return newest


def assert_counts_agree(rows, account):
    assert {
        row["kind"]: (row["count"], row["collected_objects"])
        for row in rows
        if row["runtime"] == "cpython"
    } == {
        kind: (row["count"], row["collected"])
        for kind, row in account["pauses"].items()
        if row["count"]
    }


def assert_agrees(recording, account):
    assert_counts_agree(recording.pauses("cpython").values(), account)
    assert not any(recording.lost.values())
    assert "laid out" not in recording.report("txt")


@each_python
def test_pauses_are_those_of_gc_callbacks_with_their_causes(lab, python):
    lab.favour()
    recording, account = trace(lab, sites(python, "collections"), "--only", "pauses")
    pauses = recording.pauses("cpython")
    causes = {stack[0].name for stack in recording.sites(pauses["gen0"], "count") if stack}
    full = {stack[0] for stack in recording.sites(pauses["gen2"], "count") if stack}

    assert_agrees(recording, account)
    assert sum(row["total_ns"] for row in pauses.values()) == pytest.approx(
        sum(row["total_ns"] for row in account["pauses"].values()), rel=0.05
    )
    assert "make_cycles" in causes
    assert frame_at(SITES, "collect_by_hand", "by hand") in full
    assert {"name": "cpython", "version": account["version"]} in (
        recording.processes()[0]["runtimes"]
    )


@each_python
def test_a_function_that_was_only_just_entered_is_not_blamed_for_a_pause(lab, python):
    recording, _ = trace(lab, sites(python, "bystanders"), "--only", "pauses")
    stacks = recording.sites(recording.pauses("cpython")["gen0"], "count")
    causes = {stack[0].name for stack in stacks if stack}

    assert causes & {"bystanders", "make_lists"}
    assert "innocent" not in causes


@oldest_and_newest
def test_a_collection_that_is_refused_during_another_is_no_pause(lab, python):
    recording, account = trace(lab, sites(python, "finalizers"), "--only", "pauses")

    assert_agrees(recording, account)
    assert account["pauses"]["gen2"]["count"] == 5


@each_python
def test_threads_have_their_pauses_and_sites_their_shares(lab, python):
    recording, account = trace(lab, sites(python, "threads"), *LARGE_BLOCKS)
    stack = largest_python_stack(recording)

    assert_agrees(recording, account)
    assert recording.under(["Shop.__init__", "one"]) == pytest.approx(
        {"Shop.__init__": 135e6, "one": 45e6}, rel=0.03
    )
    assert stack[:2] == [
        frame_at(SITES, "Shop.__init__", "three"),
        frame_at(SITES, "mixed", "calls three"),
    ]
    assert [frame.name for frame in stack[2:4]] == ["threads.<locals>.work", "Thread.run"]


@each_python
def test_a_stack_is_the_one_that_python_sees(lab, python):
    recording, account = trace(lab, sites(python, "winding"), *LARGE_BLOCKS)
    interpreted = largest_python_stack(recording)

    assert interpreted == [Frame(*frame) for frame in account["result"]]
    assert {"größe", "大きさ", "coroutine", "generated"} < {frame.name for frame in interpreted}


@oldest_and_newest
def test_native_frames_keep_their_places_among_pythons(lab, python):
    recording, _ = trace(lab, sites(python, "through_c"), *LARGE_BLOCKS)
    (stack,) = [stack for stack in recording.stacks() if any("strdup" in name for name in stack)]
    wanted = ["<module>", "through_c", "ffi_call", "qsort_r", "through_c.<locals>.compare"]

    assert [name for name in stack if name in wanted] == [*wanted, "ffi_call"]
    assert not any(name.startswith(("_Py", "python3")) for name in stack)


def test_trampolines_for_perf_add_no_frames(lab):
    lab.environment["PYTHONPERFSUPPORT"] = "1"
    recording, account = trace(lab, sites(with_debug_offsets(), "winding"), *LARGE_BLOCKS)
    Path(f"/tmp/perf-{recording.processes()[0]['pid']}.map").unlink()

    assert largest_python_stack(recording) == [Frame(*frame) for frame in account["result"]]
    assert not any(name.startswith("py::") for name, _, _ in recording.places())


@pytest.mark.parametrize("option, metric", [("--live", "live-bytes"), ("--faults", "fault-bytes")])
def test_leaks_and_new_memory_have_python_frames(lab, option, metric):
    recording, _ = trace(lab, sites(DEBIAN_PYTHON, "leaks"), option, *LARGE_BLOCKS)

    assert recording.under(["leaks"], metric)["leaks"] == pytest.approx(50e6, rel=0.2)


def test_a_stack_that_is_too_deep_keeps_its_leaf_end(lab):
    recording, _ = trace(lab, sites(DEBIAN_PYTHON, "deep"), *LARGE_BLOCKS)
    (stack,) = [stack for stack in recording.stacks() if "one" in stack]

    assert stack[0] == "[truncated]"
    assert set(stack[1 : stack.index("one")]) == {"recurse"} and len(stack) > 500


def test_a_thread_that_is_not_found_in_a_crowd_has_a_truncated_stack(lab):
    recording, _ = trace(lab, sites(DEBIAN_PYTHON, "crowd"), "--only", "pauses")
    (stack,) = recording.sites(recording.pauses("cpython")["gen1"], "count")

    assert stack[-1].name == "[truncated]"
    assert recording.lost["truncated_stacks"] == 1


@oldest_and_newest
def test_a_forked_child_is_covered(lab, python):
    script = Script(lab, sites(python, "forks"))
    tracer = attach(lab, script.pid, "--children", *LARGE_BLOCKS)
    child = script.work()["result"]
    wait_until(lambda: tracer.checkpoint().processes(pid=child), "the child is traced")
    wait_until(lambda: {python.name, "libc.so.6"} <= patched_files(child), "it has its probes")
    account = script.work()
    recording = tracer.stop()

    assert_counts_agree(recording.processes(pid=child)[0]["pauses"], account)
    assert largest_python_stack(recording, pid=child)[0] == frame_at(
        SITES, "Shop.__init__", "three"
    )


@oldest_and_newest
def test_a_launched_program_that_ends_at_once_has_its_lines(lab, python):
    program = "import gc\ndef brief():\n  return bytearray(50_000_000)\nbrief()\ngc.collect(1)"
    recording = launch(lab, [python, "-I", "-c", program], *LARGE_BLOCKS).finish()

    assert largest_stack(recording)[1:3] == (
        Frame("brief", "<string>", 3),
        Frame("<module>", "<string>", 4),
    )
    assert recording.pauses("cpython")["gen1"]["count"] >= 1
    assert "laid out" not in recording.report("txt")


def run_copy(lab, python, copy, function):
    prefix = python.parents[1]
    lab.environment["PYTHONHOME"] = str(prefix)
    # It may find its libraries by its own place.
    (copy.parent / "bin").mkdir()
    (copy.parent / "lib").symlink_to(prefix / "lib")
    program = copy.rename(copy.parent / "bin" / copy.name)
    return trace(lab, sites(program, function), *LARGE_BLOCKS)


@each_python
def test_the_collector_is_found_with_neither_symbols_nor_probes(lab, python):
    copy = lab.new_directory() / python.name
    subprocess.run([installed("strip"), "-R", ".note.stapsdt", "-o", copy, python], check=True)
    recording, account = run_copy(lab, python, copy, "collect_by_hand")

    assert_agrees(recording, account)


@each_python
def test_time_in_callbacks_is_no_pause_even_with_neither_symbols_nor_probes(lab, python):
    copy = lab.new_directory() / python.name
    subprocess.run([installed("strip"), "-R", ".note.stapsdt", "-o", copy, python], check=True)
    recording, account = run_copy(lab, python, copy, "slow_callbacks")

    assert_agrees(recording, account)
    assert recording.pauses("cpython")["gen0"]["total_ns"] < 50e6
    assert "gc.callbacks" not in recording.report("txt")


def test_an_unknown_layout_gets_pauses_and_no_guess(lab):
    python = with_debug_offsets()
    changed = lab.changed_copy(python, b"xdebugpy", b"xchanged")
    recording, account = run_copy(lab, python, changed, "collect_by_hand")
    ((kind, row),) = recording.pauses("cpython").items()

    assert (kind, row["collected_objects"]) == ("collection", None)
    assert row["count"] == sum(row["count"] for row in account["pauses"].values())
    assert not any(file.endswith(".py") for _, file, _ in recording.places())
    assert "stacks have no Python frames" in recording.report("txt")
