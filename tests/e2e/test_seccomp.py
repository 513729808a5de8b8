"""A return probe makes a system call in its target, which a seccomp filter may kill for."""

import platform

from harness.lab import GCTRACE, built
from harness.tracer import EVERY_STACK, Tracer, attach
from harness.workload import Workload

URETPROBE = 335
SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]


def test_a_process_that_may_not_make_that_call_survives(lab):
    workload = Workload(lab, "leaky-glibc", wrapper=[built("forbid"), URETPROBE])
    tracer = attach(lab, workload.pid, "--live", *EVERY_STACK)
    truth = workload.run()
    recording = tracer.finish()

    if "could kill a process under seccomp" not in tracer.said():
        kept = {name: site.bytes for name, site in truth.sites.items()}
        assert recording.under(truth.sites, "live-bytes") == kept


def test_no_return_probe_is_set_where_the_trial_of_one_is_killed(lab):
    """gctrace's own filter kills its child, as a kernel with that fault would."""
    workload = Workload(lab, "leaky-glibc")
    wrapper = [built("forbid"), SECCOMP]
    tracer = Tracer(lab, "-p", workload.pid, "--live", *EVERY_STACK, wrapper=wrapper)
    tracer.wait_until_tracing()
    workload.run()
    (heap,) = tracer.finish().heaps()
    doctor = lab.start([*wrapper, GCTRACE, "doctor"])

    assert heap["objects"] > 0 and not heap.get("live")
    assert "could kill a process under seccomp" in tracer.said()
    assert "note  no return probes" in doctor.stdout.all()
