"""A total is exact only if the probes were on throughout, and else its range holds the truth."""

import shutil
import signal
from pathlib import Path

import pytest

from harness.bursts import windows_so_far
from harness.child import wait_until
from harness.host import (
    cpu_ns,
    patched_files,
    require_real_processor,
    require_uprobe_multi,
    wait_until_asleep,
)
from harness.ocaml import prefix_of, versions
from harness.tracer import EXACT, attach
from harness.workload import Workload


def test_a_heap_that_was_watched_throughout_is_exact(lab):
    workload = Workload(lab, "churner", 4, 500)
    tracer = attach(lab, workload.pid)
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    assert (recording.heap()["estimated"], recording.heap()["coverage"]) == (False, 1)


# Around the size at which the probes come off, just before the process ends.
@pytest.mark.parametrize("calls", [6_000, 10_000, 20_000, 40_000])
def test_a_clump_that_outlasts_the_probes_is_never_shown_as_exact(lab, each_link_kind, calls):
    workload = Workload(lab, "churner", 4, calls)
    tracer = attach(lab, workload.pid)
    truth = workload.run()
    heap = tracer.finish().heap()

    exact = (False, "every-call", True, truth.total.bytes)
    partial = (True, "burst", False, heap["bytes"])
    assert (heap["estimated"], heap["method"], heap["coverage"] == 1, heap["bytes"]) in (
        exact,
        partial,
    )
    assert heap["bytes_low" if heap["estimated"] else "bytes"] <= truth.total.bytes


def trace_bursts(lab, workload):
    require_uprobe_multi()
    require_real_processor("traps and code take other times, which bursts are scaled by")
    tracer = attach(lab, workload.pid)
    workload.go()
    # Each look costs gctrace time, which the budget takes from the bursts.
    for seconds in range(1, 60):
        wait_until(lambda: cpu_ns(workload.pid) > seconds * 1e9, "it has run on")
        if windows_so_far(tracer) >= 25:
            break
    else:
        pytest.fail("there were too few bursts")
    workload.child.signal(signal.SIGTERM)
    truth = workload.truth()
    return tracer.finish().heap(), truth.total.bytes


@pytest.mark.parametrize("work", [0, 100, 2000])
def test_the_range_of_bursts_holds_however_dense_the_calls_are(lab, work):
    heap, truth = trace_bursts(lab, Workload(lab, "churner", 1, 0, work))

    assert heap["estimated"] and heap["coverage"] < 1
    assert heap["bytes_low"] <= truth <= heap["bytes_high"]


def test_the_range_of_bursts_holds_beside_another_tracer(lab):
    lab.favour()  # Its CPU time pays for the bursts, and here it does little work in that time.
    workload = Workload(lab, "churner", 1, 0, 0)
    attach(lab, workload.pid, *EXACT, "--interval", "1G")
    heap, truth = trace_bursts(lab, workload)

    assert heap["bytes_low"] <= truth <= heap["bytes_high"]


def test_a_runtime_that_is_loaded_anew_elsewhere_is_read_there(lab):
    libc = lab.private_copy("libc.so.6")
    shutil.copy(lab.private_copy("libgc.so.1"), libc.parent)
    lab.environment["GC_MARKERS"] = "1"  # Marking threads would outlive their code.
    workload = Workload(lab, "reloader", libc=libc)
    tracer = attach(lab, workload.pid, *EXACT)
    for is_last in (False, True):
        wait_until(lambda: any("libgc" in str(f) for f in patched_files(workload.pid)), "probed")
        tracer.checkpoint()
        workload.go()
        workload.ready()
        tracer.checkpoint()
        workload.go()
        if not is_last:
            workload.ready()
    total = workload.message("bytes")["bytes"]
    recording = tracer.finish()

    assert recording.heap_of("boehm")["bytes"] == pytest.approx(total, rel=0.001)
    by_site = recording.under(["before_reload", "after_reload"])
    assert by_site["after_reload"] == pytest.approx(by_site["before_reload"], rel=0.2)


def test_a_count_with_no_probes_goes_on_after_ctrl_z(lab):
    version = versions(4)[0]
    ocamlrun = prefix_of(version) / "bin/ocamlrun"
    workload = Workload(lab, f"ocaml_bytecode-{version}", wrapper=[ocamlrun])
    tracer = attach(lab, workload.pid)
    tracer.child.signal(signal.SIGTSTP)
    state = Path(f"/proc/{tracer.child.pid}/status")
    wait_until(lambda: "T (stopped)" in state.read_text(), "gctrace has stopped")
    tracer.child.signal(signal.SIGCONT)
    workload.go()
    total = workload.message("bytes")["bytes"]
    wait_until_asleep(workload.pid)
    heap = tracer.stop().heap_of("ocaml")

    assert (heap["estimated"], heap["coverage"]) == (False, 1)
    assert heap["bytes"] == pytest.approx(total, rel=0.001)
