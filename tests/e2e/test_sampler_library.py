"""Programs behave the same under libgctrace.so, and it counts each of their requests once."""

import json
import re
import subprocess
import sys

import pytest

from harness.lab import SAMPLER_LIBRARY, built, installed, system_library
from harness.programs import Redis
from harness.tracer import attach, launch, wait_until_joined
from harness.workload import Truth, Workload

ALLOCATORS = {
    "glibc": None,
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": "libmimalloc.so.2",
}
ORDERS = [(name, order) for name in ALLOCATORS for order in ("first", "last")][1:]
OWN_NAMES = re.compile(r"via_(.allocx|tc_|mi_)")

BASH = """declare -A seen; for i in {1..300}; do seen[k$((i * i % 97))]+=$i; done
    echo ${#seen[@]} ${seen[k1]} $(echo sub; (echo shell)) | tr a-z A-Z; exit 3"""
PYTHON = """if True:
    import concurrent.futures, ctypes, hashlib, json, os, sys
    def work(n):
        return hashlib.md5(json.dumps([str(i) * n for i in range(2000)]).encode()).hexdigest()
    print(list(concurrent.futures.ThreadPoolExecutor(3).map(work, range(0, 300, 50))), flush=True)
    if not os.fork():
        os._exit(len(work(9)))
    print(os.wait()[1], flush=True)
    ctypes.CDLL(sys.argv[1]).run()"""
SQL = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
    SELECT count(DISTINCT printf('%x', i * 7919 % 1009)), length(group_concat(i)) FROM n"""
JAVA = """class Work { public static void main(String[] arguments) {
    System.out.println(java.util.stream.IntStream.range(0, 20000).parallel()
        .map(i -> java.nio.ByteBuffer.allocateDirect(i % 100).capacity()).sum()); } }"""


@pytest.fixture(scope="module")
def java_classes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("java")
    (directory / "Work.java").write_text(JAVA)
    subprocess.run([installed("javac"), directory / "Work.java"], check=True)
    return directory


COMMANDS = {
    "bash": lambda _: [installed("bash"), "-c", BASH],
    "python3": lambda _: ["/usr/bin/python3", "-c", PYTHON, built("thrower.so")],
    "sqlite3": lambda _: [installed("sqlite3"), ":memory:", SQL],
    "java": lambda fixture: [installed("java"), "-cp", fixture("java_classes"), "Work"],
    "thrower": lambda _: [built("thrower")],
    "thrower-replaced": lambda _: [built("thrower-replaced")],
    "forking_server": lambda _: [built("forking_server")],
}


def preload_list(allocator, order=None):
    others = [str(system_library(ALLOCATORS[allocator]))] if ALLOCATORS[allocator] else []
    lists = {"first": [str(SAMPLER_LIBRARY), *others], "last": [*others, str(SAMPLER_LIBRARY)]}
    return ":".join(lists.get(order, others))


def outcome(child):
    return child.finish(), child.stdout.all()


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("program", COMMANDS)
def test_a_program_behaves_the_same_in_either_order(lab, request, program, allocator):
    command = COMMANDS[program](request.getfixturevalue)
    plain = lab.start(command, env={"LD_PRELOAD": preload_list(allocator)})
    behind = lab.start(command, env={"LD_PRELOAD": preload_list(allocator, "last")})
    # A launch puts the library first.
    lab.environment["LD_PRELOAD"] = preload_list(allocator)
    tracer = launch(lab, command, "--live")
    expected = outcome(plain)

    assert expected[1], plain.stderr.all()
    assert outcome(behind) == outcome(tracer.child) == expected
    heaps = tracer.finish(expected[0]).heaps()
    assert (allocator, "preload") in {(heap["runtime"], heap["method"]) for heap in heaps}


@pytest.mark.parametrize("allocator, order", ORDERS)
def test_redis_serves_the_same_data(lab, allocator, order):
    # It is linked with jemalloc, which the C library can only go before by being preloaded.
    others = preload_list(allocator, order) + (":libc.so.6" if allocator == "glibc" else "")
    lab.environment["LD_PRELOAD"] = others
    server = Redis(lab, batches=1)
    del lab.environment["LD_PRELOAD"]
    tracer = attach(lab, server.pid, "--live")
    server.work()
    script = (
        "for i = 1, 500 do redis.call('append', 'text', i) end return redis.call('get', 'text')"
    )
    client = lab.start([installed("redis-cli"), "-s", server.socket, "eval", script, 0])

    assert outcome(client) == (0, "".join(map(str, range(1, 501))) + "\n")
    assert server.finish() == 0
    heap = max(tracer.finish().heaps(), key=lambda heap: heap["samples"])
    assert heap["runtime"] == allocator
    assert (heap["method"] == "preload") == (order == "first" or allocator == "glibc")


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("workload", ["entry_points", "operator_new"])
def test_each_standard_request_is_counted_once_under_its_caller(lab, workload, allocator):
    tracer = launch(lab, [built(f"{workload}-{allocator}"), 2, 4], "--live", "--interval", "1")
    recording = tracer.finish()
    sites = Truth.read(tracer.child.stdout).sites
    standard = {name: site.bytes for name, site in sites.items() if not OWN_NAMES.match(name)}

    assert recording.under(standard) == standard
    assert not any(recording.under(standard, "live-bytes").values())
    assert ("by names of its own" in tracer.said()) == (len(standard) < len(sites))


@pytest.mark.parametrize("variant", ["musl", "asan", "static"])
def test_descendants_that_it_cannot_sample_still_run(lab, variant):
    script = f"{built(f'call_chain-{variant}')}; echo status $?"
    child = lab.start(["sh", "-c", script], env={"LD_PRELOAD": str(SAMPLER_LIBRARY)})

    assert child.finish() == 0
    assert child.stdout.all().endswith("status 0\n")
    assert not child.stderr.all()


def test_loaded_with_dlopen_it_passes_requests_on_and_knows_that_it_is_bypassed(lab):
    script = """if True:
        import ctypes, sys
        library = ctypes.CDLL(sys.argv[1])
        library.calloc.restype = ctypes.c_void_p
        block = ctypes.c_void_p(library.calloc(1, 5000))
        print(ctypes.CDLL(None).malloc_usable_size(block) >= 5000)
        library.free(block)
        print(ctypes.c_size_t.in_dll(library, "gctrace_wraps").value)"""
    child = lab.start(["/usr/bin/python3", "-c", script, SAMPLER_LIBRARY])

    assert outcome(child) == (0, "True\n1\n")


def test_it_needs_only_the_c_library():
    dynamic = subprocess.check_output([installed("readelf"), "-d", SAMPLER_LIBRARY], text=True)

    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]


def test_a_service_can_be_traced_again_after_gctrace_was_killed(lab):
    wrapper = ["env", f"LD_PRELOAD={SAMPLER_LIBRARY}"]
    workload = Workload(lab, "leaky-glibc", "slow", 20_000, wrapper=wrapper)
    killed = attach(lab, workload.pid, "--live").child
    killed.signal(9)
    killed.finish()
    tracer = attach(lab, workload.pid, "--live")
    truth = workload.run()
    heap = tracer.finish().heap()

    allocated = 100 * truth.sites["leak_slowly"].bytes + truth.sites["fill_cache"].bytes
    assert abs(heap["bytes"] - allocated) < 2.5 * (heap["bytes_high"] - heap["bytes"])


def test_a_descendant_that_puts_its_allocator_first_gets_probes(lab):
    script = (
        f'LD_PRELOAD="{preload_list("jemalloc")}:$LD_PRELOAD" {built("leaky-glibc")} slow 20000'
    )
    tracer = launch(lab, ["sh", "-c", script])
    # A descendant is not held for its probes, and its work is over in a few milliseconds.
    wait_until_joined(tracer, json.loads(tracer.child.stdout.next())["ready"], "leaky-glibc")
    heap = max(tracer.finish().heaps(comm="leaky-glibc"), key=lambda heap: heap["samples"])

    assert heap["runtime"] == "jemalloc" and heap["method"] != "preload"


def test_a_plugin_of_a_c_program_keeps_its_own_operator_new(lab):
    script = f"import ctypes; print(ctypes.CDLL('{built('own_new.so')}').count_own_blocks())"
    alone = lab.start([sys.executable, "-c", script])
    tracer = launch(lab, [sys.executable, "-c", script])

    assert tracer.finish().heap()["method"] == "preload"
    assert tracer.child.stdout.all() == alone.stdout.all() != "0\n"
