"""gctrace doctor says what a trace then does."""

import re
import shutil

import pytest

from harness.lab import GCTRACE, SAMPLER_LIBRARY, built, installed
from harness.ocaml import keeper, versions
from harness.workload import Workload


def doctor(lab, *arguments, wrapper=(), status=0, program=GCTRACE):
    child = lab.start([*wrapper, program, "doctor", *arguments])
    assert child.finish() == status, child.stdout.all() + child.stderr.all()
    said = child.stdout.all()
    assert ("FAIL" in said) == bool(status) and not re.search(r"^FAIL.*\n(?!  ->)", said, re.M)
    return said


def test_a_host_that_works(lab):
    said = doctor(lab)

    assert "a probe costs" in said and str(SAMPLER_LIBRARY) in said


def test_without_privileges_it_still_checks_the_rest(lab):
    lab.directory.chmod(0o755)
    program = shutil.copy(GCTRACE, lab.directory)
    nobody = [installed("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    said = doctor(lab, wrapper=nobody, status=1, program=program)

    assert re.search(r"FAIL.*privileges\n.*sudo", said) and "the kernel has BTF" in said
    assert "no CAP_SYS_PTRACE" in said and "libgctrace.so is missing" in said


@pytest.mark.parametrize(
    "folder, setup, status, finding",
    [
        ("/sys/kernel/btf", "true", 1, "CONFIG_DEBUG_INFO_BTF"),
        ("/sys/bus", "true", 1, "CONFIG_UPROBE_EVENTS"),
        (
            "/sys/kernel",
            "mkdir security; echo [confidentiality] >security/lockdown",
            1,
            "lockdown=",
        ),
        ("/proc/sys/kernel", "mkdir yama; echo 3 >yama/ptrace_scope", 0, "ptrace_scope is 3"),
    ],
)
def test_what_a_kernel_lacks(lab, private_mounts, folder, setup, status, finding):
    script = f'set -e; mount -t tmpfs none {folder}; cd {folder}; {setup}; exec "$@"'

    assert finding in doctor(
        lab, wrapper=[*private_mounts, "sh", "-c", script, "sh"], status=status
    )


def test_a_collected_runtime(lab):
    version = versions(5)[-1]
    said = doctor(lab, "-p", keeper(lab, version, "idle", 1000).pid)

    assert re.search(rf"ocaml {version}.*\n.*pauses, by [1-9].*minor.*\n.*method refill", said)
    assert "a census can be taken" in said


@pytest.mark.parametrize("preloaded", [False, True])
def test_the_method_for_an_allocator(lab, preloaded):
    wrapper = ["env", f"LD_PRELOAD={SAMPLER_LIBRARY}"] if preloaded else []
    said = doctor(lab, "-p", Workload(lab, "call_chain", wrapper=wrapper).pid)

    assert re.search(rf"glibc.*\n.*method {'preload' if preloaded else 'every-call'}", said)
    assert ("--inject can be tried" in said) != preloaded


def test_a_stripped_program_whose_name_stays_text(lab):
    program = shutil.copy(built("call_chain-stripped"), lab.directory / "a\x1b[2Jb")
    child = lab.start([program])
    child.stdout.next("ready")
    said = doctor(lab, "-p", child.pid)

    assert re.search(r"stripped.*a\\x1b\[2Jb.*\n.*dbgsym", said) and "\x1b" not in said


def test_a_process_that_cannot_be_traced(lab):
    assert "--faults" in doctor(lab, "-p", Workload(lab, "toucher-stripped").pid, status=1)
    assert "32-bit" in doctor(lab, "-p", Workload(lab, "call_chain-32bit").pid, status=1)
