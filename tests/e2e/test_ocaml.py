"""OCaml's heap, against the runtime's own counters, events and profiler."""

import re
import shutil
import subprocess

import pytest

from harness.architecture import IS_EMULATED
from harness.child import wait_until
from harness.host import cpu_ns, wait_until_asleep
from harness.lab import built
from harness.ocaml import Compiler, memprof_shares, own_stacks, prefix_of, traced_shares, versions
from harness.tracer import EVERY_STACK, EXACT, attach, launch
from harness.workload import Workload

OLDEST, NEWEST = versions(4)[0], versions(5)[-1]
PROTOCOL_BYTES = 4096  # what a workload allocates to say that it is ready, and to print its counts
every_version = pytest.mark.parametrize("version", versions(4) + versions(5))
both_majors = pytest.mark.parametrize("version", [OLDEST, NEWEST])


@pytest.fixture
def small_nursery(lab):
    """Eight times the samples for the same work."""
    lab.environment["OCAMLRUNPARAM"] = "s=32k"


class Run:
    def __init__(self, lab, command, *options, wrapper=()):
        self.workload = Workload(lab, *command, wrapper=wrapper)
        self.tracer = attach(lab, self.workload.pid, *options)
        self.workload.go()
        self.counters = self.workload.message("bytes")
        wait_until_asleep(self.workload.pid)
        self.recording = self.tracer.stop()
        self.pauses = self.recording.pauses("ocaml")
        self.heap = ocaml_heap(self.recording)
        self.stacks = own_stacks(self.recording)

    def under(self, function):
        return sum(self.stacks[stack] for stack in self.through(function))

    def share(self, function, beside):
        return self.under(function) / (self.under(function) + self.under(beside))

    def assert_whole_total(self):
        assert self.heap["bytes"] == pytest.approx(self.counters["bytes"], abs=PROTOCOL_BYTES)

    def through(self, function):
        stacks = [stack for stack in self.stacks if function in stack]
        assert stacks, self.stacks
        return stacks


def ocaml_heap(recording):
    (process,) = recording.processes()
    return next((heap for heap in process["allocations"] if heap["runtime"] == "ocaml"), None)


def sites(version, pattern, rounds):
    return f"ocaml_sites-{version}", pattern, rounds


def fibers(pattern, rounds):
    return f"ocaml_fibers-{NEWEST}", pattern, rounds


def in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def altered_copy(lab, version, alter):
    path = lab.new_directory() / "altered"
    path.write_bytes(alter(built(f"ocaml_sites-{version}").read_bytes()))
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "command",
    [sites(version, "random", 1000) for version in versions(4) + versions(5)]
    + [fibers("domains", 1000), fibers("brief", 50)],
    ids=lambda command: "-".join(command[:2]),
)
def test_totals_equal_the_runtimes_own(lab, command):
    run = Run(lab, command, *(EXACT if IS_EMULATED else ()))

    assert (run.heap["method"], run.heap["estimated"]) == ("refill", False)
    run.assert_whole_total()
    assert run.pauses["minor"]["copied_bytes"] == pytest.approx(run.counters["promoted"], rel=0.01)
    assert run.pauses["minor"]["count"] == run.counters["minor"]


@both_majors
def test_a_total_that_is_read_while_the_program_runs_has_a_range(lab, version):
    workload = Workload(lab, *sites(version, "spin", 20_000))
    tracer = attach(lab, workload.pid)
    workload.go()
    truth = workload.message("spins_after")["spins_after"]
    began_ns = cpu_ns(workload.pid)
    wait_until(lambda: cpu_ns(workload.pid) > began_ns + 50e6, "it spins")
    heap = ocaml_heap(tracer.stop())

    assert heap["estimated"] and heap["bytes_low"] <= truth <= heap["bytes_high"] < 3 << 20


@every_version
@pytest.mark.parametrize("prepare", ["true", "strip"])
def test_a_program_without_sys_is_known_and_counted_up_to_its_exit(lab, version, prepare):
    path = lab.new_directory() / "bare"
    shutil.copy(built(f"ocaml_bare-{version}"), path)
    subprocess.run([prepare, path], check=True)
    assert f"{version}.".encode() not in re.sub(rb"/[^\0]*", b"", path.read_bytes())
    workload = Workload(lab, path)
    tracer = attach(lab, workload.pid)
    workload.go()
    recording = tracer.finish()

    assert recording.processes()[0]["runtimes"][0] == {"name": "ocaml", "version": version}
    assert ocaml_heap(recording)["bytes"] == pytest.approx(24_000_000, abs=PROTOCOL_BYTES)
    assert any("Bare.pairs" in stack for stack in own_stacks(recording))


@both_majors
def test_a_launched_program_is_counted_from_its_first_block(lab, version):
    tracer = launch(lab, [built(f"ocaml_sites-{version}"), "random", 35])
    tracer.child.send("go")
    heap = ocaml_heap(tracer.finish())
    ever = int(re.search(r'"ever": (\d+)', tracer.child.stdout.all())[1])

    assert heap["bytes"] == pytest.approx(ever, rel=0.005)


@pytest.mark.parametrize(
    "command",
    [sites(version, "random", 3000) for version in versions(4) + versions(5)]
    + [fibers("domains", 3000)],
    ids=lambda command: "-".join(command[:2]),
)
def test_sites_get_their_shares_under_their_own_names(lab, small_nursery, command):
    run = Run(lab, command, *EVERY_STACK)

    assert run.share("Sites.three", "Sites.one") == pytest.approx(0.75, abs=0.03)
    assert run.share("Sites.wide", "Sites.pair") == pytest.approx(0.75, abs=0.03)
    assert all("minor, 24 B" in stack[-1] for stack in run.through("Sites.pair"))
    assert all("minor, 72 B" in stack[-1] for stack in run.through("Sites.wide"))
    assert any("major, 64-128 KiB" in stack[-1] for stack in run.through("Sites.large"))
    assert run.recording.lost["truncated_stacks"] == 0


@every_version
def test_frames_have_their_files_and_lines(lab, small_nursery, version):
    places = Run(lab, sites(version, "random", 100), *EVERY_STACK).recording.places()

    assert {("Sites.pair", "sites.ml", 6), ("Sites.wide", "sites.ml", 7)} <= places
    assert {("Sites.three", "sites.ml", 11), ("Sites.work", "sites.ml", 20)} <= places


@both_majors
def test_a_stripped_program_keeps_its_names(lab, version):
    path = altered_copy(lab, version, bytes)
    subprocess.run(["strip", path], check=True)
    run = Run(lab, (path, "map", 100_000))

    assert run.through("Stdlib.Map.Make.add")
    run.assert_whole_total()


@every_version
def test_stacks_pass_through_c_callbacks(lab, version):
    run = Run(lab, sites(version, "callback", 200))

    for stack in run.through("Sites.three"):
        assert in_order(stack, "main", "Sites.through_c", "call_back", "Sites.work")
    assert run.recording.lost["truncated_stacks"] == 0


def test_stacks_pass_through_nested_and_resumed_fibers(lab):
    stacks = Run(lab, fibers("domains", 400)).through("Sites.three")

    assert all(in_order(stack, "Fibers.outer", "Fibers.inner", "Sites.work") for stack in stacks)
    assert {"main" in stack for stack in stacks} == {True, False}


def test_a_callback_hides_its_fibers_parent_and_the_stack_says_so(lab):
    for stack in Run(lab, fibers("callback", 200)).through("Sites.three"):
        assert in_order(stack, "[truncated]", "Sites.through_c", "call_back", "Sites.work")


@every_version
def test_unmarshalled_bytes_go_to_the_code_that_asked_for_them(lab, version):
    run = Run(lab, sites(version, "unmarshal", 300), *EVERY_STACK)
    major = sum(run.stacks[s] for s in run.through("Patterns.unmarshal") if "major, " in s[-1])

    assert major == pytest.approx(300 * 4000 * 24, rel=0.03)


@every_version
def test_the_live_heap_leaves_out_what_died_during_the_cycle(lab, version):
    run = Run(lab, sites(version, "steady", 1_000_000))
    live = int(re.search(r'"live": (\d+)', "".join(run.workload.child.stdout.seen))[1])

    for kind in ("major-slice", "full"):
        assert run.pauses[kind]["live_bytes"] == pytest.approx(live, rel=0.01)


def test_pause_time_equals_that_of_the_runtimes_events(lab):
    lab.favour()
    workload = Workload(lab, f"ocaml_events-{NEWEST}")
    tracer = attach(lab, workload.pid)
    workload.go()
    events = workload.message("minor_ns")
    pauses = tracer.stop().pauses("ocaml")

    assert pauses["major-slice"]["count"] == events["slices"]
    assert pauses["minor"]["total_ns"] == pytest.approx(events["minor_ns"], rel=0.05)
    assert pauses["major-slice"]["total_ns"] == pytest.approx(events["major_ns"], rel=0.05)


@both_majors
def test_the_compilers_top_ten_sites_are_those_of_memprof(lab, small_nursery, version):
    expected = memprof_shares(Compiler(lab, 6, version))
    compiler = Compiler(lab, 6, version)
    tracer = attach(lab, compiler.pid, *EVERY_STACK)
    compiler.work()
    found = traced_shares(tracer.finish())

    for name in [*expected][:10] + [name for name in found if name in expected][:10]:
        assert found[name] == pytest.approx(expected[name], abs=0.015, rel=0.15), name


@every_version
def test_bytecode_gets_pauses_and_a_total_but_no_stacks(lab, version):
    run = Run(lab, [f"ocaml_bytecode-{version}"], wrapper=[prefix_of(version) / "bin/ocamlrun"])

    assert run.pauses["minor"]["count"] == run.counters["minor"]
    assert run.pauses["compaction"]["count"] == run.counters["compaction"]
    run.assert_whole_total()
    assert run.heap["samples"] == 0
    assert "is bytecode" in run.tracer.said()


def relabelled(lab, version, label):
    pattern = re.escape(version.encode()) + rb"(?=\.\d+\0)"
    return altered_copy(lab, version, lambda program: re.sub(pattern, label, program))


@pytest.mark.parametrize(("version", "label"), [(OLDEST, b"4.99"), (NEWEST, b"5.9")])
def test_an_unknown_version_gets_pauses_and_is_told_what_is_missing(lab, version, label):
    run = Run(lab, (relabelled(lab, version, label), "random", 200))

    assert run.pauses["minor"]["count"] == run.counters["minor"]
    assert run.pauses["minor"].get("copied_bytes") is None
    assert run.heap is None
    assert f"version is {label.decode()}" in run.tracer.said()


def test_a_layout_that_fails_its_check_gives_pauses_and_no_figures(lab):
    run = Run(lab, (relabelled(lab, NEWEST, b"5.0"), "random", 200))

    assert run.pauses["minor"]["count"] == run.counters["minor"]
    assert run.heap["bytes"] is None
    assert "not laid out as gctrace expects" in run.tracer.said()


# The refill method itself.


def test_thinned_refills_keep_their_shares_and_the_exact_total(lab, small_nursery):
    run = Run(lab, sites(OLDEST, "random", 5000), *EXACT, "--interval", "512K", "--only", "allocs")
    taken = run.heap["samples"] + run.recording.lost["samples"]

    assert taken == pytest.approx(run.counters["bytes"] / 2**19, rel=0.1)
    run.assert_whole_total()
    assert run.share("Sites.three", "Sites.one") == pytest.approx(0.75, abs=0.03)


@both_majors
def test_refills_beyond_the_budget_go_on_in_bursts_and_are_marked(lab, version):
    lab.environment["OCAMLRUNPARAM"] = "s=4k"
    run = Run(lab, sites(version, "random", 15_000))

    assert (run.heap["method"], run.heap["estimated"]) == ("refill", True)
    run.assert_whole_total()
    assert run.share("Sites.three", "Sites.one") == pytest.approx(0.75, abs=0.15)
    assert run.pauses["minor"]["count"] == run.counters["minor"]


def test_bytes_that_pass_no_slow_path_are_not_put_down_to_those_that_do(lab):
    run = Run(lab, sites(NEWEST, "unsampled", 300), *EVERY_STACK)

    assert run.under("Sites.large") == pytest.approx(300 * 100_000, rel=0.05)
    assert run.under("[not sampled]") == pytest.approx(300 * 8000 * 96, rel=0.05)


def test_a_periodic_loop_may_alias_but_keeps_its_total(lab):
    run = Run(lab, sites(OLDEST, "periodic", 1000), *EVERY_STACK)

    run.assert_whole_total()
    assert run.under("Patterns.periodic") == pytest.approx(run.heap["bytes"], rel=0.01)
