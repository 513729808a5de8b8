"""What is peculiar to arm64, and what is refused there. It is not collected elsewhere."""

import re
from pathlib import Path

import pytest

from harness.host import patched_files
from harness.lab import GCTRACE, Unavailable, built, installed
from harness.tracer import EVERY_STACK, attach
from harness.workload import Count, Workload

CALLS = 50


@pytest.fixture
def protection():
    if not {"paca", "bti"} <= set(Path("/proc/cpuinfo").read_text().split()):
        raise Unavailable("this processor neither signs return addresses nor guards pages")


def shape(lab, name):
    return Workload(lab, "shapes", built("libshapes.so"), name)


def trace(lab, workload, *options):
    tracer = attach(lab, workload.pid, *EVERY_STACK, *options)
    truth = workload.run()
    return tracer, tracer.finish(), truth


def heap_of(recording, runtime):
    (process,) = recording.processes()
    (heap,) = (heap for heap in process["allocations"] if heap["runtime"] == runtime)
    return Count(heap["bytes"], heap["objects"])


@pytest.mark.parametrize("variant", ["signed", "b-key", "no-tables", "musl"])
def test_stacks_are_whole_with_signed_return_addresses_or_no_tables(lab, protection, variant):
    _, recording, truth = trace(lab, Workload(lab, f"call_chain-{variant}", 100, 3))
    (stack,) = recording.stacks()
    own = [frame for frame in stack[stack.index("main") : -1] if frame != "inlined_middle"]

    assert recording.allocated() == truth.total
    assert own == ["main", "descend", "descend", "descend", "outer", "inner"]
    assert recording.lost["truncated_stacks"] == 0


def test_a_stack_passes_through_a_signal_handler(lab):
    _, recording, _ = trace(lab, shape(lab, "interrupt"))
    (stack,) = recording.stacks()

    assert re.fullmatch(r"_start;.*;main;call;interrupt;.*;handle;[^;]*malloc", ";".join(stack))


@pytest.mark.parametrize(
    "function, way_in",
    [("landing_pad", ""), ("signed_return", ""), ("literal_pool", ""), ("literal_first", "to_")],
)
def test_an_awkward_function_is_counted_and_timed_unharmed(lab, protection, function, way_in):
    workload = shape(lab, way_in + function)
    mappings = Path(f"/proc/{workload.pid}/smaps").read_text()
    assert re.search(r"r-xp.*libshapes.so\n(.*:.*\n)*?VmFlags:.* bt ", mappings)
    options = ("--alloc", f"arena={function},arg0", "--pause", f"toy={function}")
    tracer, recording, truth = trace(lab, workload, *options)

    assert heap_of(recording, "arena") == truth.total
    assert {stack[-3:] for stack in recording.stacks()} == {("main", "call", function)}
    if function == "signed_return":
        assert not recording.pauses("toy") and "NAME=BEGIN,END" in tracer.said()
    else:
        assert recording.pauses("toy")["pause"]["count"] == CALLS


def test_a_function_that_cannot_take_a_probe_is_named_and_left_alone(lab):
    workload = shape(lab, "to_exclusive_first")
    tracer = attach(lab, workload.pid, "--alloc", "arena=exclusive_first,arg0")
    assert "libshapes.so" not in patched_files(workload.pid)
    workload.run()

    assert "arena" not in {heap["runtime"] for heap in tracer.finish().heaps()}
    assert "cannot take a probe" in tracer.said()


def test_a_pause_that_calls_itself_counts_once(lab, protection):
    _, recording, _ = trace(lab, shape(lab, "recurse"), "--pause", "toy=recurse")

    assert recording.pauses("toy")["pause"]["count"] == CALLS
    assert recording.lost["pauses"] == 0


def test_usdt_arguments_are_read_from_registers_memory_and_constants(lab):
    places = ("register", "stack", "constant", "pointer")
    options = [f"--alloc={name}=usdt/shapes/sized,arg{i}" for i, name in enumerate(places)]
    _, recording, truth = trace(lab, shape(lab, "announce"), *options)

    assert heap_of(recording, "register") == heap_of(recording, "stack") == truth.total
    assert heap_of(recording, "constant") == Count(7 * CALLS, CALLS)
    assert heap_of(recording, "pointer") == Count(0, CALLS)


def answer(lab, *arguments):
    child = lab.start([GCTRACE, *arguments])
    return child.finish(), child.stdout.all() + child.stderr.all()


def waiting(lab, *command):
    child = lab.start(command, lab.private_copy("libc.so.6"))
    child.stdout.next("ready")
    return child


def stand_in(name):
    return lambda lab: Workload(lab, f"call_chain-like-{name}").child


UNPORTED = {
    "cpython": lambda lab: waiting(lab, installed("python3"), "-uc", "print('ready'); input()"),
    "ruby": lambda lab: waiting(
        lab, installed("ruby"), "--disable-gems", "-e", "puts 'ready'; STDOUT.flush; gets"
    ),
    "v8": lambda lab: waiting(
        lab, installed("node"), "-e", "console.log('ready'); process.stdin.resume()"
    ),
    "boehm": lambda lab: Workload(lab, "boehm_sites-shared", "random").child,
    "julia": stand_in("julia"),
    "jvm": stand_in("jvm"),
    "ghc": stand_in("ghc"),
}


@pytest.mark.parametrize("runtime", UNPORTED)
def test_an_unported_runtime_gets_no_probe_and_no_figure_and_is_told_why(lab, runtime):
    child = UNPORTED[runtime](lab)
    refusal = f"does not support {runtime} on arm64"
    tracer = attach(lab, child.pid, "--budget", "none")
    assert patched_files(child.pid) == {"libc.so.6"}
    recording = tracer.stop()
    (process,) = recording.processes()

    assert not process["pauses"]
    assert {heap["runtime"] for heap in process["allocations"]} <= {"glibc"}
    assert refusal in tracer.said() and "x86-64" in tracer.said()


def test_a_program_with_nothing_else_to_trace_is_refused_by_every_command(lab):
    workload = Workload(lab, "go_sites-arm64", "shares", 1, 1)
    for command in ([], ["doctor"], ["census"]):
        status, said = answer(lab, *command, "-p", workload.pid)

        assert status == 1 and re.search(r"\bgo\b.* on arm64", said) and "x86-64" in said, said
    assert not patched_files(workload.pid)


def test_injection_is_refused_with_the_cure(lab):
    workload = Workload(lab, "call_chain")
    status, said = answer(lab, "-p", workload.pid, "--inject")

    assert status == 1 and "--inject on arm64" in said and "LD_PRELOAD" in said
    assert "--inject on arm64" in answer(lab, "doctor", "-p", workload.pid)[1]
    assert workload.run().total.objects
