"""--live and the preload method, against what a workload knows that it keeps."""

import mmap
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.architecture import IS_EMULATED
from harness.lab import GCTRACE, SAMPLER_LIBRARY, built, installed
from harness.tracer import EXACT, Tracer, attach, launch
from harness.workload import SLOW_LEAK, Truth, Workload

SHARED = ["glibc", "jemalloc", "tcmalloc", "mimalloc"]
EVERY_BLOCK = ("--live", "--interval", "1")
ALL_CLEAR = "No stack's live bytes keep rising"
BY_PROBES = ("every-call", "burst") if IS_EMULATED else ("every-call",)


def preloaded(lab, *variables):
    library = shutil.copy(SAMPLER_LIBRARY, lab.new_directory())
    return ["env", f"LD_PRELOAD={library}", *variables]


def heap_in_use(recording):
    return max(recording.heaps(), key=lambda heap: heap["samples"])


def assert_live_is_exact(recording, truth):
    assert recording.lost["samples"] == recording.lost["frees"] == 0
    for metric, field in (("live-bytes", "bytes"), ("live-objects", "objects")):
        expected = {name: getattr(count, field) for name, count in truth.sites.items()}
        assert recording.under(truth.sites, metric) == expected


def run_launched(lab, command, *options):
    tracer = launch(lab, command, *options)
    recording = tracer.finish()
    return tracer, recording, Truth.read(tracer.child.stdout)


@pytest.mark.parametrize("variant", [*SHARED, "glibc-static", "jemalloc-static", "musl"])
def test_probes_find_exactly_what_is_kept(lab, variant):
    workload = Workload(lab, f"leaky-{variant}")
    tracer = attach(lab, workload.pid, *EXACT, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert heap_in_use(recording)["method"] == "every-call"
    assert_live_is_exact(recording, truth)
    assert "costs the process about" in tracer.said()


@pytest.mark.parametrize("variant", SHARED)
def test_a_launch_uses_the_library_and_finds_exactly_what_is_kept(lab, variant):
    _, recording, truth = run_launched(lab, [built(f"leaky-{variant}")], *EVERY_BLOCK)
    heap = heap_in_use(recording)

    assert (heap["runtime"], heap["method"], heap["estimated"]) == (variant, "preload", False)
    assert_live_is_exact(recording, truth)


@pytest.mark.parametrize("variant", SHARED)
def test_a_service_started_with_the_library_is_attached_to_later(lab, variant):
    workload = Workload(lab, f"leaky-{variant}", wrapper=preloaded(lab, "GCTRACE_INTERVAL=1"))
    tracer = attach(lab, workload.pid, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert (heap_in_use(recording)["runtime"], heap_in_use(recording)["method"]) == (
        variant,
        "preload",
    )
    assert_live_is_exact(recording, truth)


def test_the_peak_and_the_churn_have_their_own_stacks(lab):
    tracer, recording, _ = run_launched(lab, [built("leaky-glibc")], *EVERY_BLOCK)
    live = recording.heap()["live"]

    assert 50_000_000 < live["peak_bytes"] < 51_000_000
    assert sum(live["at_peak"]["bytes"]) == live["peak_bytes"]
    assert max(live["at_peak"]["bytes"]) == 50_000_000
    assert max(live["series"]["bytes"]) == live["peak_bytes"]
    assert sum(live["freed"]["bytes"]) + live["bytes"] == recording.allocated().bytes
    assert "spike" in tracer.said().split("At the peak")[1].splitlines()[1]


def test_what_was_live_when_the_process_was_killed_is_reported(lab):
    workload = Workload(lab, "leaky-glibc")
    tracer = attach(lab, workload.pid, *EXACT, *EVERY_BLOCK)
    workload.go()
    truth = workload.truth()
    workload.child.signal(signal.SIGKILL)

    assert_live_is_exact(tracer.finish(), truth)


def test_a_forked_child_does_not_count_the_blocks_that_it_inherits(lab):
    script = """if True:
        import os
        kept = bytearray(30_000_000)
        if os.fork():
            os.wait()
        else:
            sum(range(5_000_000))
        os._exit(0)"""
    recording = launch(lab, ["/usr/bin/python3", "-c", script], "--live").finish()

    assert len(recording.processes()) == 2
    assert 30_000_000 <= recording.stacks("live-bytes").total() < 40_000_000


def test_a_slow_leak_under_heavy_churn_is_named_first(lab):
    tracer, recording, _ = run_launched(lab, [built("leaky-glibc"), *SLOW_LEAK], "--live")
    suspects = tracer.said().split("Suspected leaks")[1].split("\n\n")[0]

    assert "leak_slowly" in suspects.splitlines()[1]
    assert len(recording.heap()["live"]["growth"]["stack"]) == 1


def test_the_ranges_hold_when_samples_are_thinned_out(lab):
    _, recording, truth = run_launched(lab, [built("leaky-glibc"), "slow", 2_000_000], "--live")
    heap = recording.heap()
    leaked = truth.sites["leak_slowly"].bytes
    allocated = 100 * leaked + truth.sites["fill_cache"].bytes

    # The stated range is two standard errors; this allows five.
    assert abs(heap["bytes"] - allocated) < 2.5 * (heap["bytes_high"] - heap["bytes"])
    assert heap["bytes_high"] < 1.05 * heap["bytes"]
    true_live = leaked + truth.sites["fill_cache"].bytes + 4096 * 4900
    assert abs(heap["live"]["bytes"] - true_live) < 5 * heap["live"]["bytes_error"]


@pytest.mark.parametrize("variant", ["glibc", "glibc-static"])
def test_over_budget_it_accuses_nobody_and_names_the_cures_that_apply(lab, variant):
    workload = Workload(lab, f"leaky-{variant}", "slow", 300_000)
    tracer = attach(lab, workload.pid, "--live")
    workload.run()
    live = heap_in_use(tracer.finish())["live"]

    assert live["given_up_ns"] is not None and not live["growth"]["stack"]
    assert "--budget none" in tracer.said()
    assert ("LD_PRELOAD=" in tracer.said()) == (variant == "glibc")


@pytest.mark.parametrize(
    "variant, reason",
    [
        ("glibc-static", "static program"),
        ("musl", "another C library"),
        ("jemalloc-static", "linked into the program"),
    ],
)
def test_where_the_library_cannot_go_a_launch_gets_probes_and_says_so(lab, variant, reason):
    tracer, recording, _ = run_launched(lab, [built(f"leaky-{variant}")])

    assert heap_in_use(recording)["method"] in BY_PROBES
    assert reason in tracer.said()


def test_a_set_uid_program_gets_probes(lab):
    program = shutil.copy(built("leaky-glibc"), lab.new_directory())
    os.chmod(program, 0o4755)
    tracer, recording, _ = run_launched(lab, [program])

    assert heap_in_use(recording)["method"] in BY_PROBES
    assert "set-uid" in tracer.said()


def test_an_installed_gctrace_finds_its_library(lab):
    prefix = lab.new_directory()
    (prefix / "bin").mkdir()
    (prefix / "lib/gctrace").mkdir(parents=True)
    shutil.copy(SAMPLER_LIBRARY, prefix / "lib/gctrace")
    gctrace = shutil.copy(GCTRACE, prefix / "bin")
    child = lab.start([gctrace, "-o", "/dev/null", "--format", "json", "--", built("leaky-glibc")])

    assert child.finish() == 0
    assert "(preload" in child.stderr.all()


def test_blocks_that_threads_move_past_each_other_are_all_accounted_for(lab):
    _, recording, truth = run_launched(lab, [built("resizers")], *EVERY_BLOCK)

    assert_live_is_exact(recording, truth)


def test_an_arena_that_carries_the_probes_is_traced_like_the_library(lab):
    workload = Workload(lab, "own_probes", 300, 1000, 1)
    tracer = attach(lab, workload.pid, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert (recording.heap()["runtime"], recording.heap()["method"]) == ("otel_memory", "preload")
    assert recording.allocated().bytes == 2 * truth.total.bytes
    assert_live_is_exact(recording, truth)


def test_the_rss_and_the_cgroups_limit_stand_beside_the_live_bytes(lab, private_mounts):
    workload = Workload(lab, "leaky-glibc", "slow", 20_000, wrapper=preloaded(lab))
    # gctrace alone sees these files, at the top of either kind of hierarchy.
    mock = """mount -t tmpfs none /sys/fs/cgroup && echo 3221225472 > /sys/fs/cgroup/memory.max &&
        exec "$@" """
    wrapper = [*private_mounts, "sh", "-c", mock, "sh"]
    tracer = Tracer(lab, "-p", workload.pid, "--live", wrapper=wrapper)
    tracer.wait_until_tracing()
    workload.go()
    workload.truth()
    workload.ready()
    (process,) = tracer.checkpoint().processes()
    resident = int(Path(f"/proc/{workload.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    tracer.stop()

    assert process["last_rss_bytes"] == pytest.approx(resident, rel=0.05)
    assert 0 < process["first_rss_bytes"] < process["last_rss_bytes"] - 2_000_000
    assert process["memory_limit_bytes"] == 3 << 30
    assert "the cgroup's limit is 3" in tracer.said()


def test_reports_state_the_error_of_the_librarys_estimates(lab):
    tracer, recording, _ = run_launched(lab, [built("leaky-glibc"), "slow", 20_000], "--live")
    graphs = [recording.report("svg", "--metric", name) for name in ("alloc-bytes", "live-bytes")]

    for text in (tracer.said(), *graphs):
        assert re.search(r"within [\d.]+%, 19 times in 20", text)
        assert "burst" not in text


def test_turnover_after_an_attach_is_not_passed_off_as_a_leak(lab):
    workload = Workload(lab, "table")
    tracer = attach(lab, workload.pid, "--live", *EXACT, "--interval", "64K")
    workload.go()
    workload.ready()
    live = tracer.stop().heap()["live"]

    assert live["bytes"] > 20_000_000 and not live["growth"]["stack"]
    assert "No verdict on leaks on the glibc heap" in tracer.said()


@pytest.mark.parametrize("shape", ["steady", "cache", "table", "sawtooth"])
def test_no_leak_is_named_where_there_is_none(lab, shape):
    tracer = launch(lab, [built("trends"), shape], "--live")
    live = tracer.finish().heap()["live"]

    assert not live["growth"]["stack"]
    assert live["verdict"] == "clear" or shape != "steady"
    assert (f"{ALL_CLEAR} on the glibc heap" in tracer.said()) == (live["verdict"] == "clear")


def test_frees_that_go_round_the_library_are_no_leak(lab):
    tracer = launch(lab, [built("trends"), "bypass"], "--live")
    live = tracer.finish().heap()["live"]

    assert (live["verdict"], live["growth"]["stack"]) == ("exceeds-memory", [])
    assert "RTLD_DEEPBIND" in tracer.said()


def test_one_block_that_grows_for_ever_is_a_leak(lab):
    tracer = launch(lab, [built("trends"), "buffer"], "--live")
    tracer.finish()

    assert "replace" in tracer.said().split("Suspected leaks")[1].splitlines()[1]


def test_a_leak_outside_the_heap_holds_back_the_all_clear_in_every_output(lab):
    tracer = launch(lab, [built("trends"), "mmap"], "--live")
    recording = tracer.finish()

    assert recording.heap()["live"]["verdict"] == "memory-grows"
    for text in (tracer.said(), recording.report("summary"), recording.report("html")):
        assert "the process's memory grew by" in text and ALL_CLEAR not in text


def test_a_leak_on_a_collected_heap_gets_no_all_clear_and_a_warning_at_the_start(lab):
    script = """
        console.log("ready");
        require("fs").readSync(0, Buffer.alloc(1));
        const kept = [];
        const timer = setInterval(() => {
            if (kept.push(new Array(30000).fill(0.5)) === 300) clearInterval(timer);
        }, 4);"""
    node = shutil.copy(installed("node"), lab.new_directory())
    target = lab.start([node, "-e", script], lab.private_copy("libc.so.6"))
    target.stdout.next("ready")
    tracer = attach(lab, target.pid, "--live", *EXACT)
    target.send("go")
    tracer.finish()

    assert "does not cover the v8 heap" in tracer.child.stderr.all().split("gctrace: tracing ")[0]
    assert "memory grew by" in tracer.said() and "Not covered: the v8 heap" in tracer.said()
    assert ALL_CLEAR not in tracer.said() and "Nothing lost" not in tracer.said()


def test_small_objects_that_leak_until_the_interpreter_ends_get_no_all_clear(lab):
    script = """if True:
        import time
        kept = None
        for _ in range(120):
            for i in range(3000):
                kept = (kept, i)
            bytearray(100_000)
            time.sleep(0.01)"""
    tracer = launch(lab, ["/usr/bin/python3", "-c", script], "--live")
    tracer.finish()

    assert "memory grew by" in tracer.said() and "Not covered: Python objects" in tracer.said()
    assert ALL_CLEAR not in tracer.said()


def test_two_files_with_one_allocator_add_up(lab):
    workload = Workload(lab, "twin_heaps", lab.private_copy("libc.so.6"))
    tracer = attach(lab, workload.pid, *EXACT, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert_live_is_exact(recording, truth)
    assert recording.heap()["live"]["bytes"] == truth.total.bytes


def test_an_interval_that_cannot_reach_the_library_is_pointed_out(lab):
    workload = Workload(lab, "table", wrapper=["env", f"LD_PRELOAD={SAMPLER_LIBRARY}"])
    tracer = attach(lab, workload.pid, "--interval", "1")
    tracer.stop()

    assert "GCTRACE_INTERVAL" in tracer.said()
