"""--inject: what it counts, what it leaves behind, and what it refuses."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.census import status_field
from harness.child import wait_until
from harness.host import children_of
from harness.injection import entries, inject, is_idle, library_copies, refusal
from harness.lab import GCTRACE, SAMPLER_LIBRARY, built, installed
from harness.programs import Interpreter, Jq, Redis, Sqlite
from harness.tracer import EXACT, attach, launch, wait_until_joined
from harness.workload import SLOW_LEAK, Workload

ALLOCATORS = ["glibc", "jemalloc", "tcmalloc", "mimalloc"]
EVERY_BLOCK = ("--live", "--interval", "1")
OWN_NAMES = re.compile(r"via_(.allocx|tc_|mi_)")
MEMFD_CREATE, SWAPON = 319, 167


class Python(Interpreter):
    name = "python3"
    greeting = "1"
    request = "sum(len(__import__('zlib').compress(bytes(i * 50))) for i in range(1000))"

    def command(self):
        return ["/usr/bin/python3", "-uc", "import sys\nfor line in sys.stdin: print(eval(line))"]


def busiest_heap(recording):
    return max(recording.heaps(), key=lambda heap: heap["samples"])


def assert_live_is_exact(recording, truth):
    kept = {name: site.bytes for name, site in truth.sites.items()}
    assert recording.under(kept, "live-bytes") == kept


@pytest.mark.parametrize("variant", [*ALLOCATORS, "no-pie"])
def test_it_finds_exactly_what_is_kept(lab, variant):
    workload = Workload(lab, f"leaky-{variant}")
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()
    heap = busiest_heap(recording)

    assert (heap["runtime"], heap["method"]) == (variant.replace("no-pie", "glibc"), "preload")
    assert_live_is_exact(recording, truth)


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("name", ["entry_points", "operator_new"])
def test_each_standard_request_is_counted_once_under_its_caller(lab, name, allocator):
    workload = Workload(lab, f"{name}-{allocator}", 2, 4)
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    sites = workload.run().sites
    recording = tracer.finish()
    standard = {name: site.bytes for name, site in sites.items() if not OWN_NAMES.match(name)}

    assert recording.under(standard) == standard
    assert not any(recording.under(standard, "live-bytes").values())
    assert ("by names of its own" in tracer.said()) == (len(standard) < len(sites))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_free_through_a_copied_pointer_is_seen(lab, allocator):
    workload = Workload(lab, f"copier-{allocator}")
    tracer = inject(lab, workload.pid, *EVERY_BLOCK, *EXACT, "--method", "preload")
    truth = workload.run()
    recording = tracer.finish()

    assert all(recording.under(truth.sites).values()) and recording.lost["frees"] == 0
    assert_live_is_exact(recording, truth)


def test_too_many_such_frees_stop_the_search_for_leaks_and_not_the_count(lab):
    workload = Workload(lab, "copier-glibc", 5000)
    tracer = inject(lab, workload.pid, "--live")
    workload.run()
    heap = tracer.finish().heap()
    said = " ".join(tracer.said().split())

    assert heap["live"]["given_up_ns"] and not heap["live"]["growth"]["stack"]
    assert heap["method"] == "preload" and heap["bytes"] > 10_000 * 6 * 200 * 2488
    assert "a pointer to free that it had copied" in said and "LD_PRELOAD=" in said


@pytest.mark.parametrize("name", ["entry_points-glibc", *(f"operator_new-{a}" for a in ALLOCATORS)])
def test_the_librarys_own_frees_pass_by_those_probes(lab, name):
    workload = Workload(lab, name, 1, 20_000)
    tracer = inject(lab, workload.pid, "--live", "--interval", "1G")
    calls = workload.run().total.objects

    # The figure is the number of traps times the cost of one, which is hundreds of nanoseconds.
    assert tracer.finish().json["overhead"]["alloc_probe_ns"] < 10 * calls


def test_a_failed_operator_new_still_throws(lab):
    workload = Workload(lab, "bad_alloc")
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    workload.go()

    assert workload.message("caught") == {"caught": 10}
    assert workload.child.finish() == 0 and tracer.finish().processes()


@pytest.mark.parametrize("binding", ["lazy", "relro", "no-plt"])
def test_libraries_are_redirected_whenever_loaded_and_all_is_put_back(lab, binding):
    plugins = [shutil.copy(built(f"plugin-{binding}.so"), lab.new_directory()) for _ in range(2)]
    workload = Workload(lab, "plugin_user", *plugins)
    rights = entries(workload.pid).rights
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    workload.go()
    truth = workload.truth()
    workload.ready()
    assert {Path(plugin) for plugin in plugins} <= entries(workload.pid).redirected
    recording = tracer.stop()

    assert_live_is_exact(recording, truth)
    assert recording.under(truth.sites) == {n: 2 * site.bytes for n, site in truth.sites.items()}
    assert not entries(workload.pid).redirected and rights <= entries(workload.pid).rights
    assert "Its entries are restored" in tracer.said() and "Not covered" in tracer.said()
    assert workload.child.finish() == 0


def test_totals_agree_with_a_launch_and_a_slow_leak_is_named_first(lab):
    launched = launch(lab, [built("leaky-glibc"), *SLOW_LEAK])
    workload = Workload(lab, "leaky-glibc", *SLOW_LEAK)
    tracer = inject(lab, workload.pid, "--live")
    workload.run()
    heap, peer = tracer.finish().heap(), launched.finish().heap()

    assert "leak_slowly" in tracer.said().split("Suspected leaks")[1].splitlines()[1]
    # Each range is two standard errors; this allows five of their difference.
    assert abs(heap["bytes"] - peer["bytes"]) < 3.6 * (peer["bytes_high"] - peer["bytes"])
    assert heap["bytes_high"] < 1.05 * heap["bytes"]


@pytest.mark.parametrize("kind", [Jq, Sqlite, Python])
def test_real_programs_answer_the_same(lab, kind):
    program = kind(lab, batches=5)
    expected = program.work()
    tracer = inject(lab, program.pid, "--live")
    assert program.work() == expected
    heap = tracer.stop().heap_of("glibc")

    assert program.work() == expected and program.finish() == 0
    assert heap["method"] == "preload" and heap["samples"] > 50


def test_redis_under_load(lab):
    server = Redis(lab, batches=1)
    load = [installed("redis-benchmark"), "-s", server.socket, "-l", "-t", "set,lpush,lpop"]
    client = lab.start(load)
    client.stdout.next("requests completed")
    tracer = inject(lab, server.pid, "--live")
    wait_until(lambda: sum(h["samples"] for h in tracer.checkpoint().heaps()) > 50, "it is sampled")
    heap = busiest_heap(tracer.stop())

    assert (heap["runtime"], heap["method"]) == ("jemalloc", "preload")
    assert not client.has_ended() and not entries(server.pid).redirected
    assert server.finish() == 0


@pytest.mark.parametrize("place", ["read", "ppoll", "sleep", "loop", "epoll", "own-stack"])
def test_the_borrowed_thread_goes_on_as_it_was(lab, place):
    workload = Workload(lab, "sleeper", place)
    descriptors = os.listdir(f"/proc/{workload.pid}/fd")
    inject(lab, workload.pid).stop()
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    assert library_copies(workload.pid) == 1
    assert place == "epoll" or os.listdir(f"/proc/{workload.pid}/fd") == descriptors
    workload.go()

    assert bool(workload.message("interruptions")["interruptions"]) == (place == "epoll")
    assert_live_is_exact(tracer.finish(), workload.truth())
    assert workload.child.finish() == 0


def test_a_pointer_that_the_program_made_read_only_is_left_and_named(lab):
    workload = Workload(lab, "sleeper", "sealed")
    tracer = inject(lab, workload.pid)
    tracer.stop()

    assert "nor are calls from the program" in " ".join(tracer.said().split())
    workload.run()


def test_the_summary_says_that_exec_unloaded_it(lab):
    script = """echo '{"ready": 0}'; read line; exec "$0" read"""
    workload = Workload(lab, "sleeper", wrapper=["sh", "-c", script])
    tracer = inject(lab, workload.pid)
    workload.go()
    workload.ready()
    tracer.stop()

    assert "called exec" in " ".join(tracer.said().split())
    workload.run()


def test_a_program_that_it_execs_is_not_told_to_use_ld_preload(lab):
    script = """echo '{"ready": 0}'; read line; exec "$0" "$@" """
    workload = Workload(lab, "leaky-glibc", wrapper=["sh", "-c", script])
    tracer = inject(lab, workload.pid, "--budget", "none")
    workload.go()
    workload.ready()
    wait_until_joined(tracer, workload.pid, "leaky-glibc")
    workload.run()
    tracer.finish()

    said = " ".join(tracer.said().split())
    assert "exec unloads it" in said and "LD_PRELOAD" not in said


def test_after_a_killed_gctrace_it_is_idle_and_is_reused(lab):
    workload = Workload(lab, "leaky-glibc")
    killed = inject(lab, workload.pid).child
    assert not is_idle(workload.pid)
    killed.signal(signal.SIGKILL)
    killed.finish()
    wait_until(lambda: is_idle(workload.pid), "the kernel has taken the probes off")
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    assert library_copies(workload.pid) == 1
    truth = workload.run()

    assert_live_is_exact(tracer.finish(), truth)


def test_the_last_of_two_gctraces_restores_the_entries(lab):
    workload = Workload(lab, "leaky-glibc")
    first, second = (inject(lab, workload.pid, *EVERY_BLOCK) for _ in range(2))
    first.stop()
    workload.go()
    truth = workload.truth()

    assert_live_is_exact(second.stop(), truth)
    assert "another tracer" in first.said() and not entries(workload.pid).redirected


def test_a_later_run_without_the_flag_uses_probes(lab):
    workload = Workload(lab, "leaky-glibc")
    inject(lab, workload.pid).stop()
    tracer = attach(lab, workload.pid, "--budget", "none", *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.heap()["method"] == "every-call"
    assert_live_is_exact(recording, truth)


def test_a_container_that_has_only_its_own_files_and_a_filter(lab, container):
    root = lab.new_directory()
    (root / "lib64").mkdir()
    shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    shutil.copy(lab.private_copy("libc.so.6"), root / "lib64")
    shutil.copy(built("sleeper"), root)
    lab.directory.chmod(0o755)
    root.chmod(0o755)
    jail = [*container, installed("chroot"), "--userspec=65534:65534", root]
    child = lab.start([*jail, "/sleeper", "read", SWAPON], env={"LD_LIBRARY_PATH": "/lib64"})
    child.stdout.next("ready")
    (pid,) = children_of(child.pid)
    tracer = inject(lab, pid, *EVERY_BLOCK)
    child.send("go")

    assert child.finish() == 0
    assert tracer.finish().under(["wake_up"], "live-bytes") == {"wake_up": 12345}


def test_a_process_that_has_the_library_preloaded_is_left_alone(lab):
    workload = Workload(lab, "leaky-glibc", wrapper=["env", f"LD_PRELOAD={SAMPLER_LIBRARY}"])
    tracer = inject(lab, workload.pid)
    assert not library_copies(workload.pid)
    workload.run()

    assert tracer.finish().heap()["method"] == "preload"


@pytest.mark.parametrize(
    "command, reason",
    [
        (["leaky-glibc-static"], "static program"),
        (["leaky-musl"], "not glibc"),
        (["leaky-jemalloc-static"], "(jemalloc) is linked into the executable"),
        (["sleeper", "read", MEMFD_CREATE], "may not allow memfd_create"),
        (["sleeper", "lock"], "sure to hold no lock"),
    ],
)
def test_a_refusal_changes_nothing_and_names_what_works(lab, command, reason):
    workload = Workload(lab, *command)
    mappings = Path(f"/proc/{workload.pid}/maps").read_text()
    said = refusal(lab, workload.pid)

    assert reason in said and "leave out --inject" in said
    assert Path(f"/proc/{workload.pid}/maps").read_text() == mappings
    workload.run()


def test_nothing_is_written_below_a_small_stack_that_has_no_guard(lab):
    workload = Workload(lab, "sleeper", "small-stack")

    assert "stack to spare" in refusal(lab, workload.pid)
    workload.run()


def test_the_borrowed_thread_does_not_wait_for_the_linkers_lock(lab):
    workload = Workload(lab, "sleeper", "awaited")

    assert "held the dynamic linker's lock" in refusal(lab, workload.pid)
    workload.run()


def test_a_process_with_another_tracer_is_refused(lab):
    script = """if True:
        import ctypes, sys
        assert not ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0)
        sys.stdin.read()"""
    workload = Workload(lab, "leaky-glibc")
    debugger = lab.start(["/usr/bin/python3", "-c", script, workload.pid])
    wait_until(lambda: status_field(workload.pid, "TracerPid") != "0", "it is seized")

    assert f"debugged, by process {debugger.pid}" in refusal(lab, workload.pid)


def test_a_process_that_cannot_map_the_library_runs_on(lab):
    workload = Workload(lab, "sleeper", "read", wrapper=["prlimit", "--nofile=4"])
    lab.start(["prlimit", "--pid", workload.pid, "--nofile=3"]).finish()

    assert "Too many open files" in refusal(lab, workload.pid)
    workload.run()


@pytest.mark.parametrize("variant", ["glibc", "glibc-static"])
def test_bursts_recommend_it_only_where_it_would_work(lab, variant):
    workload = Workload(lab, f"leaky-{variant}", "slow", 300_000)
    tracer = attach(lab, workload.pid)
    assert not library_copies(workload.pid)
    workload.run()

    assert tracer.finish().heap()["method"] == "burst"
    assert ("--inject" in tracer.said()) == (variant == "glibc")


@pytest.mark.parametrize(
    "arguments",
    [["--", "true"], ["-p", "{}", "--only", "pauses"], ["-p", "{}", "--method", "burst"]],
)
def test_options_that_do_not_go_with_it(lab, arguments):
    pid = Workload(lab, "leaky-glibc").pid
    child = lab.start([GCTRACE, "--inject", *(argument.format(pid) for argument in arguments)])

    assert child.finish() == 2 and "--inject" in child.stderr.all()
