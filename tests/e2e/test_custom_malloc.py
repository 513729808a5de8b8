"""Whatever defines the malloc that a process binds is its allocator; a request counts once."""

import shutil

import pytest

from harness.injection import inject, refusal
from harness.lab import built
from harness.tracer import EVERY_STACK, attach, launch
from harness.workload import Truth, Workload

# What is preloaded in front of glibc, in that order.
LIBRARIES = {
    "own-heap": ["malloc-pool.so"],
    "calls-itself": ["malloc-reentrant.so"],
    "proxy": ["malloc-proxy.so", "malloc-backend.so"],
    "wrapper": ["malloc-wrapper.so"],
    "malloc-only": ["malloc-only.so"],
    "two-wrappers": ["malloc-only.so", "malloc-only.so"],
    "wrapped-mimalloc": ["malloc-wrapper.so", "libmimalloc.so"],
    "in-program": [],
    "in-static-program": [],
    "wrapper-in-program": [],
}
# By the sampler library, wherever that can stand in front of it.
EVERY_BLOCK = (*EVERY_STACK, "--live", "--method", "preload")


def preload(lab, kind):
    copies = [
        lab.private_copy(name)
        if name.startswith("lib")
        else shutil.copy(built(name), lab.new_directory())
        for name in LIBRARIES[kind]
    ]
    return ":".join(map(str, copies))


def program(name, kind):
    return f"{name}-glibc" if LIBRARIES[kind] else f"{name}-{kind}"


def start(lab, kind, name, *arguments):
    wrapper = ["env", f"LD_PRELOAD={preload(lab, kind)}"]
    return Workload(lab, program(name, kind), *arguments, wrapper=wrapper)


def run_launched(lab, kind, name, arguments, *options):
    lab.environment["LD_PRELOAD"] = preload(lab, kind)
    tracer = launch(lab, [built(program(name, kind)), *arguments], *options)
    return tracer.finish(), Truth.read(tracer.child.stdout)


def assert_equal_by_site(recording, truth, metric):
    assert recording.lost["samples"] == recording.lost["frees"] == 0
    expected = {name: site.bytes for name, site in truth.sites.items()}
    assert recording.under(truth.sites, metric) == expected


@pytest.mark.parametrize("kind", LIBRARIES)
def test_each_request_is_counted_once(lab, kind):
    workload = start(lab, kind, "entry_points", 2, 4)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total and recording.heap_of("custom-malloc")
    assert_equal_by_site(recording, truth, "alloc-bytes")


@pytest.mark.parametrize("kind", LIBRARIES)
def test_probes_find_exactly_what_is_kept(lab, kind):
    workload = start(lab, kind, "leaky")
    tracer = attach(lab, workload.pid, *EVERY_STACK, "--live")
    truth = workload.run()
    if "malloc-only.so" in LIBRARIES[kind]:
        # A block that goes to another heap's realloc is taken to be gone, even if that fails.
        del truth.sites["survive_failed_realloc"]

    assert_equal_by_site(tracer.finish(), truth, "live-bytes")


def test_its_own_operator_new_is_counted_and_followed(lab):
    workload = start(lab, "own-heap", "operator_new", 2, 4)
    tracer = attach(lab, workload.pid, *EVERY_STACK, "--live")
    truth = workload.run()
    recording = tracer.finish()

    assert_equal_by_site(recording, truth, "alloc-bytes")
    assert sum(recording.heap()["live"]["freed"]["bytes"]) == truth.total.bytes


@pytest.mark.parametrize("kind", LIBRARIES)
def test_a_launch_counts_each_request_once(lab, kind):
    recording, truth = run_launched(lab, kind, "entry_points", [2, 4], *EVERY_BLOCK)
    method = "preload" if LIBRARIES[kind] and kind != "calls-itself" else "every-call"

    assert recording.heap_of("custom-malloc")["method"] == method
    assert_equal_by_site(recording, truth, "alloc-bytes")
    assert not any(recording.under(truth.sites, "live-bytes").values())


@pytest.mark.parametrize("kind", ["own-heap", "proxy", "wrapper"])
def test_the_library_is_injected_in_front_of_it(lab, kind):
    workload = start(lab, kind, "copier")
    tracer = inject(lab, workload.pid, *EVERY_BLOCK)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.heap()["method"] == "preload"
    assert_equal_by_site(recording, truth, "live-bytes")


@pytest.mark.parametrize("kind", ["calls-itself", "malloc-only"])
def test_an_injection_that_would_count_wrongly_is_refused(lab, kind):
    assert "leave out --inject" in refusal(lab, start(lab, kind, "leaky").pid)
