"""Targets that are awkward to find, read or unwind."""

import re
import shutil
from pathlib import Path

import pytest

from harness.child import wait_until
from harness.host import children_of, patched_files
from harness.lab import built, system_library
from harness.programs import Jq, Ocamlopt, Redis, Sqlite
from harness.tracer import EVERY_STACK, EXACT, Tracer, attach, launch
from harness.workload import Truth, Workload

CALL_CHAIN = ("main", "descend", "outer", "inlined_middle", "inner")


def assert_whole_call_chain(recording, truth):
    assert recording.allocated() == truth.total
    (stack,) = recording.stacks()
    assert stack[0] == "_start"
    assert stack[-6:-1] == CALL_CHAIN
    assert "malloc" in stack[-1]
    assert recording.lost["truncated_stacks"] == 0


@pytest.mark.parametrize("name", ["call_chain", "call_chain-static"])
def test_stacks_are_whole_and_named_without_frame_pointers(lab, name):
    workload = Workload(lab, name)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    truth = workload.run()

    assert_whole_call_chain(tracer.finish(), truth)


def test_a_stripped_program_has_frames_named_by_their_offset(lab):
    workload = Workload(lab, "call_chain-stripped")
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    assert recording.lost["truncated_stacks"] == 0
    (stack,) = recording.stacks()
    assert all(re.fullmatch(r"call_chain-stripped\+0x[0-9a-f]+", frame) for frame in stack[-5:-1])


def test_a_stack_too_deep_to_copy_is_marked_and_counted(lab):
    workload = Workload(lab, "call_chain", 10, 100_000)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    workload.run()
    recording = tracer.finish()

    assert recording.lost["truncated_stacks"] == 10
    assert {(stack[0], stack[-2]) for stack in recording.stacks()} == {("[truncated]", "inner")}


def test_a_container_with_another_libc_at_the_same_path(lab, container):
    program = built("call_chain-musl")
    glibc = lab.private_copy("libc.so.6")
    (musl,) = Path("/lib").glob("ld-musl-*.so.1")
    # musl's library is also its loader, so it can be run by glibc's name.
    script = f'mount --bind {musl} {glibc} && exec {glibc} "$0"'
    workload = Workload(lab, program.name, wrapper=[*container, "sh", "-c", script])
    (pid,) = children_of(workload.pid)
    tracer = attach(lab, pid, *EVERY_STACK)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.heap(pid=pid)["runtime"] == "musl"
    assert recording.allocated() == truth.total
    assert recording.shares(CALL_CHAIN) == dict.fromkeys(CALL_CHAIN, 1)


def test_gctrace_itself_in_a_container(lab, container):
    tracer = Tracer(lab, *EVERY_STACK, "--", built("call_chain"), wrapper=container, launches=True)
    recording = tracer.finish()

    assert_whole_call_chain(recording, Truth.read(tracer.child.stdout))


@pytest.mark.parametrize("replacement", [None, "libm.so.6"], ids=["deleted", "replaced"])
def test_a_library_that_is_gone_since_it_was_loaded(lab, each_link_kind, replacement):
    workload = Workload(lab, "call_chain")
    workload.libc.unlink()
    if replacement:
        shutil.copy(system_library(replacement), workload.libc)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    truth = workload.run()

    assert_whole_call_chain(tracer.finish(), truth)


def test_a_library_loaded_after_the_attach_brings_its_own_allocator(lab, each_link_kind):
    library = lab.private_copy("libmimalloc.so")
    workload = Workload(lab, "plugin_host", library)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    workload.go()
    workload.ready()
    wait_until(lambda: library.name in patched_files(workload.pid), "the library is probed")
    tracer.checkpoint()  # Answered only once the last of its probes is on too.
    truth = workload.run()
    recording = tracer.finish()

    (heap,) = (heap for heap in recording.heaps() if heap["runtime"] == "mimalloc")
    assert (heap["bytes"], heap["objects"]) == (truth.total.bytes, truth.total.objects)
    assert recording.under(["use_plugin"]) == {"use_plugin": truth.total.bytes}


def test_a_process_whose_main_thread_has_exited(lab, each_link_kind):
    workload = Workload(lab, "leaderless")
    status = Path(f"/proc/{workload.pid}/status")
    wait_until(lambda: "zombie" in status.read_text(), "the main thread is gone")
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    truth = workload.run()

    assert tracer.finish().under(["survivor"]) == {"survivor": truth.total.bytes}


@pytest.mark.parametrize("name", ["call_chain", "call_chain-static"])
def test_a_command_that_lives_for_a_moment_is_traced_from_its_start(lab, each_link_kind, name):
    tracer = launch(lab, [built(name)], *EVERY_STACK)
    recording = tracer.finish()
    truth = Truth.read(tracer.child.stdout)

    assert recording.under(CALL_CHAIN) == dict.fromkeys(CALL_CHAIN, truth.total.bytes)


@pytest.mark.alone
def test_a_make_that_runs_200_compilers(lab):
    outputs = [f"unit{number}.s" for number in range(200)]
    (lab.directory / "unit.c").write_text("#include <stdio.h>\nint main(void) { puts(NAME); }\n")
    (lab.directory / "Makefile").write_text(
        f"all: {' '.join(outputs)}\n%.s: unit.c\n\t@gcc -O2 -DNAME='\"$@\"' -S -o $@ $<\n"
    )
    lab.environment.pop("MAKEFLAGS", None)
    lab.environment["CCACHE_DISABLE"] = "1"
    tracer = launch(lab, ["make", "-j2", "--no-builtin-rules"])
    recording = tracer.finish()

    assert all(name in (lab.directory / name).read_text() for name in outputs)
    compilers = len(recording.processes(comm="cc1"))
    assert 200 - recording.lost["missed_processes"] <= compilers <= 200
    assert recording.heaps(comm="cc1")
    assert len(tracer.child.stderr.all().splitlines()) < 100, "the summary groups by program"


@pytest.mark.parametrize("kind", [Jq, Sqlite, Redis, Ocamlopt])
def test_stacks_of_debians_programs_reach_the_root(lab, kind):
    program = kind(lab, batches=5)
    tracer = attach(lab, program.pid, *EXACT, "--interval", "16K")
    program.work()
    assert program.finish() == 0
    recording = tracer.finish()

    samples = sum(heap["samples"] for heap in recording.heaps())
    assert samples > 0
    assert recording.lost["truncated_stacks"] <= samples / 100
