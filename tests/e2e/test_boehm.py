"""Boehm's collector, against its own counters and its event callback."""

import json
import shutil
from pathlib import Path

import pytest

from harness.lab import built, installed
from harness.tracer import EXACT, attach, launch
from harness.workload import Workload

LISTS = Path(__file__).parents[1] / "workloads" / "boehm" / "lists.scm"
# Marking threads would spin for each other on a busy machine.
ONE_MARKER = {"GC_MARKERS": "1"}


def private_libraries(lab):
    libc = lab.private_copy("libc.so.6")
    shutil.copy(lab.private_copy("libgc.so.1"), libc.parent)
    return libc


def trace(lab, way, *arguments, options=EXACT, libc=None):
    workload = Workload(lab, f"boehm_sites-{way}", *arguments, libc=libc or private_libraries(lab))
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    account = workload.message("bytes") | workload.message("sites")
    recording = tracer.stop()

    assert workload.child.finish() == 0
    return recording, account, tracer


@pytest.mark.parametrize("way, threads", [("shared", 1), ("shared", 3), ("static", 2)])
@pytest.mark.alone
def test_pauses_equal_those_of_the_event_callback(lab, way, threads):
    lab.favour()
    recording, account, _ = trace(lab, way, "shares", 6000 // threads, threads)
    pauses = recording.pauses("boehm")

    assert list(pauses) == ["full"]
    assert pauses["full"]["count"] == account["stops"] == account["collections"] > 5
    assert pauses["full"]["total_ns"] == pytest.approx(account["stopped_ns"], rel=0.05)
    assert 0 < pauses["full"]["stop_ns"] < pauses["full"]["total_ns"]
    assert recording.heap_of("boehm")["bytes"] == pytest.approx(account["bytes"], rel=0.01)


def test_pauses_need_no_callback(lab):
    recording, account, _ = trace(lab, "shared", "shares", 4000, 1, "quiet")

    assert account["stops"] == 0
    assert recording.pauses("boehm")["full"]["count"] == account["collections"] > 5


def test_incremental_stops_are_not_called_full(lab):
    lab.environment |= {"GC_ENABLE_INCREMENTAL": "1", **ONE_MARKER}
    recording, account, _ = trace(lab, "shared", "shares", 1500, 1)
    pauses = recording.pauses("boehm")

    assert list(pauses) == ["incremental"]
    assert pauses["incremental"]["count"] == account["stops"] > 0


def test_a_stop_that_the_program_asks_for_is_no_pause(lab):
    recording, _, _ = trace(lab, "shared", "external", 7, 1)
    (process,) = recording.processes()

    assert not recording.pauses("boehm")
    assert [(row["kind"], row["count"]) for row in process["other_stops"]] == [("external", 7)]


@pytest.mark.parametrize("way, threads", [("shared", 1), ("static", 2)])
def test_sites_get_their_shares_though_one_fills_gaps(lab, way, threads):
    options = (*EXACT, "--interval", "16K")
    recording, account, _ = trace(lab, way, "shares", 4000 // threads, threads, options=options)
    sites = recording.under(["three", "one"])
    leaves = {stack[-2:] for stack in recording.stacks()}

    assert sites["three"] / sum(sites.values()) == pytest.approx(0.75, abs=0.03)
    assert sum(sites.values()) == pytest.approx(account["bytes"], rel=0.02)
    assert {("three", "normal, 64 B"), ("one", "normal, 32 B")} <= leaves
    assert recording.lost["truncated_stacks"] == 0


@pytest.mark.parametrize("threads", [1, 2])
def test_gaps_that_come_in_runs_are_not_taken_for_empty_blocks(lab, threads):
    options = (*EXACT, "--interval", "1")
    recording, _, _ = trace(lab, "shared", "runs", 400 // threads, threads, options=options)

    assert recording.shares(["three"])["three"] == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("way, as_in_7_6", [("shared", False), ("static", False), ("shared", True)])
def test_each_way_to_allocate_counts_once(lab, way, as_in_7_6):
    libc = private_libraries(lab)
    if as_in_7_6:
        library = libc.with_name("libgc.so.1")
        lab.changed_copy(library, b"GC_get_size_map_at", b"GC_got_size_map_at").replace(library)
    workload = Workload(lab, f"boehm_sites-{way}", "sizes", 200, 1, libc=libc)
    tracer = attach(lab, workload.pid, *EXACT, "--interval", "1")
    # No ring holds the stacks of 39,000 calls, so each tenth is read before the next is made.
    for _ in range(9):
        workload.go()
        workload.ready()
        tracer.checkpoint()
    workload.go()
    account = workload.message("sites")
    recording = tracer.stop()
    sizes = {stack[-2:]: size for stack, size in recording.stacks().items() if "sizes" in stack}
    leaves = [
        ("medium", "atomic, 1-2 KiB"),
        ("large", "atomic, 64-128 KiB"),
        ("off_page", "normal, 64-128 KiB"),
        ("uncollectable", "uncollectable, 1-2 KiB"),
        ("own_kind", "kind 4, 1-2 KiB"),
    ]

    assert [sizes[leaf] for leaf in leaves] == pytest.approx(
        [account["sites"][function]["bytes"] for function, _ in leaves], rel=0.01
    )


def test_a_forked_child_is_traced(lab):
    lab.environment |= ONE_MARKER
    tracer = launch(lab, [built("boehm_sites-static"), "fork", 3000, 1], *EXACT)
    child = json.loads(tracer.child.stdout.next('"ready"'))["ready"]
    while not any(p["runtimes"] for p in tracer.checkpoint().processes(pid=child)):
        continue
    tracer.child.send("go")
    account = json.loads(tracer.child.stdout.next('"bytes"'))
    recording = tracer.finish()
    (process,) = recording.processes(pid=child)

    assert [row["count"] for row in process["pauses"]] == [account["stops"]]
    assert recording.heap_of("boehm", pid=child)["bytes"] == pytest.approx(
        account["bytes"], rel=0.1
    )


def test_an_unknown_version_gets_pauses_and_a_total_but_no_samples(lab):
    libc = private_libraries(lab)
    library = libc.with_name("libgc.so.1")
    code = library.read_bytes()
    returns_version = bytes.fromhex("b802020800c3")
    assert code.count(returns_version) == 1
    library.write_bytes(code.replace(returns_version, bytes.fromhex("b800000900c3")))
    recording, account, tracer = trace(lab, "shared", "shares", 2000, 1, libc=libc)

    assert recording.pauses("boehm")["full"]["count"] == account["stops"]
    assert recording.heap_of("boehm")["bytes"] == pytest.approx(account["bytes"], rel=0.01)
    assert recording.heap_of("boehm")["samples"] == 0
    assert "collector is 9.0.0" in tracer.said()


def test_guile_agrees_with_its_gc_stats(lab):
    command = [installed("guile"), "--no-auto-compile", LISTS, 2000]
    guile = lab.start(command, private_libraries(lab))
    guile.stdout.next('"ready"')
    tracer = attach(lab, guile.pid, *EXACT, "--interval", "32K")
    guile.send("go")
    account = json.loads(guile.stdout.next('"bytes"'))
    recording = tracer.stop()
    sites = recording.under(["scm_make_list", "scm_c_make_vector"])

    assert recording.pauses("boehm")["full"]["count"] == account["collections"] > 5
    assert recording.heap_of("boehm")["bytes"] == pytest.approx(account["bytes"], rel=0.02)
    assert sites["scm_make_list"] == pytest.approx(2000 * 1500 * 16, rel=0.15)
    assert sites["scm_c_make_vector"] == pytest.approx(2000 * 8016, rel=0.15)
