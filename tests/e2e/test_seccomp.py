"""A return probe makes a system call in its target, which a seccomp filter may kill for."""

from harness.lab import built
from harness.tracer import EVERY_STACK, attach
from harness.workload import Workload

URETPROBE = 335


def test_a_process_that_may_not_make_that_call_has_its_blocks_followed(lab):
    workload = Workload(lab, "leaky-glibc", wrapper=[built("forbid"), URETPROBE])
    tracer = attach(lab, workload.pid, "--live", *EVERY_STACK)
    truth = workload.run()
    kept = {name: site.bytes for name, site in truth.sites.items()}

    assert tracer.finish().under(truth.sites, "live-bytes") == kept


def test_a_process_that_may_not_make_that_call_has_a_tail_call_timed(lab):
    workload = Workload(lab, "ways_out", "library", wrapper=[built("forbid"), URETPROBE])
    tracer = attach(lab, workload.pid, "--pause", "toy=into_library")
    workload.go()
    calls = workload.message("returned")["returned"]

    assert workload.child.finish() == 0
    assert tracer.finish().pauses("toy")["pause"]["count"] == calls
