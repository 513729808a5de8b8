"""With no budget, counts equal the workload's own."""

import pytest

from harness.tracer import EVERY_STACK, EXACT, attach
from harness.workload import Workload

VARIANTS = [
    "entry_points-glibc",
    "entry_points-glibc-static",
    "entry_points-musl",
    "entry_points-musl-static",
    "entry_points-jemalloc",
    "entry_points-jemalloc-static",
    "entry_points-jemalloc-je",
    "entry_points-jemalloc-rjem",
    "entry_points-tcmalloc",
    "entry_points-tcmalloc-static",
    "entry_points-mimalloc",
    "operator_new-glibc",
    "operator_new-jemalloc",
    "operator_new-tcmalloc",
    "operator_new-mimalloc",
]


def assert_exact_with_many_threads(lab, variant):
    workload = Workload(lab, variant, 16, 100)
    tracer = attach(lab, workload.pid, *EXACT)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    heap = recording.heap()
    assert heap["runtime"] == variant.split("-")[1]
    assert (heap["method"], heap["estimated"]) == ("every-call", False)


@pytest.mark.parametrize("variant", VARIANTS)
def test_totals_are_exact_with_many_threads(lab, variant):
    assert_exact_with_many_threads(lab, variant)


@pytest.mark.parametrize("variant", ["entry_points-glibc", "entry_points-jemalloc-static"])
def test_totals_are_exact_with_either_kind_of_link(lab, each_link_kind, variant):
    assert_exact_with_many_threads(lab, variant)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_request_is_counted_once_under_its_caller(lab, variant):
    workload = Workload(lab, variant, 1, 4)
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    sites = workload.run().sites
    recording = tracer.finish()

    assert recording.lost["samples"] == 0
    objects = {function: site.objects for function, site in sites.items()}
    assert recording.under(sites, "alloc-objects") == objects
    assert recording.under(sites) == {function: site.bytes for function, site in sites.items()}


def test_empty_requests_count_and_impossible_ones_do_not(lab):
    workload = Workload(lab, "odd_sizes")
    tracer = attach(lab, workload.pid, *EXACT)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    assert recording.lost["impossible_requests"] == workload.message("impossible")["impossible"]


@pytest.mark.parametrize("point", ["arena_take,arg1", "collector:arena_take,arg1"])
def test_a_users_own_arena_is_counted_like_any_allocator(lab, point):
    workload = Workload(lab, "collector", 0, 0)
    tracer = attach(lab, workload.pid, *EVERY_STACK, "--alloc", f"arena={point}")
    truth = workload.run()
    recording = tracer.finish()

    assert recording.heap()["runtime"] == "arena"
    assert recording.allocated() == truth.total
    assert {stack[-3:] for stack in recording.stacks()} == {("main", "fill_arena", "arena_take")}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_entry_point_is_followed_to_its_return(lab, variant):
    workload = Workload(lab, variant, 2, 4)
    tracer = attach(lab, workload.pid, *EVERY_STACK, "--live")
    truth = workload.run()
    recording = tracer.finish()
    live = recording.heap()["live"]

    assert recording.allocated() == truth.total and recording.lost["frees"] == 0
    assert sum(live["freed"]["bytes"]) == truth.total.bytes
