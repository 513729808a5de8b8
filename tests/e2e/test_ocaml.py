"""OCaml's heap, against the runtime's own counters."""

import pytest

from harness.tracer import EVERY_STACK, attach
from harness.workload import Workload

PROGRAMS = ["ocaml_sites-4.13", "ocaml_sites-4.14", "ocaml_sites-5.3", "ocaml_domains-5.3"]


def trace(lab, name, *options):
    workload = Workload(lab, name)
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    counters = workload.message("bytes")
    recording = tracer.stop()
    (heap,) = [heap for heap in recording.heaps() if heap["method"] == "refill"]
    return recording, heap, counters


@pytest.mark.parametrize("name", PROGRAMS)
def test_totals_equal_the_runtimes_own(lab, name):
    recording, heap, counters = trace(lab, name)
    promoted = recording.pauses("ocaml")["minor"]["copied_bytes"]

    assert heap["bytes"] == pytest.approx(counters["bytes"], rel=0.01)
    assert promoted == pytest.approx(counters["promoted"], rel=0.01)


@pytest.mark.parametrize("name", PROGRAMS)
def test_sites_get_their_shares_under_their_own_names(lab, name):
    recording, _, _ = trace(lab, name, *EVERY_STACK)
    sites = recording.under(f"Sites.{site}" for site in ("three", "one", "wide", "pair"))
    leaves = {stack[-2:] for stack in recording.stacks()}

    for more, less in (("Sites.three", "Sites.one"), ("Sites.wide", "Sites.pair")):
        assert sites[more] / (sites[more] + sites[less]) == pytest.approx(0.75, abs=0.03)
    assert any(site == "Sites.pair" and "minor, 24 B" in size for site, size in leaves)
    assert any("major, 64-128 KiB" in size for _, size in leaves)
    assert recording.lost["truncated_stacks"] == 0
