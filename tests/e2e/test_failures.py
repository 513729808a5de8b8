"""What cannot work ends in one clear message, with the cure."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness.lab import GCTRACE, installed
from harness.recording import Recording
from harness.tracer import EXACT, attach
from harness.workload import Workload

FAILURE = 1
WRONG_USAGE = 2


def assert_refused(lab, arguments, status, *patterns, wrapper=()):
    files_before = set(lab.directory.iterdir())
    child = lab.start([*wrapper, GCTRACE, *arguments])
    actual_status = child.finish()
    message = child.stderr.all()

    assert actual_status == status, message
    assert child.stdout.all() == ""
    assert re.fullmatch(r"(gctrace: .+\n){1,3}", message), message
    for pattern in patterns:
        assert re.search(pattern, message), message
    assert set(lab.directory.iterdir()) == files_before


def test_no_such_pid(lab):
    # The kernel gives out only the numbers below it.
    unused = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert_refused(lab, ["-p", unused], FAILURE, str(unused), "no (such )?process")


@pytest.mark.parametrize("mode", ["attach", "launch"])
def test_no_privilege(unprivileged_lab, mode):
    workload = Workload(unprivileged_lab, "call_chain")
    arguments = ["-p", workload.pid] if mode == "attach" else ["--", "echo", "it ran"]
    drop = [installed("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    wrapper = drop if os.geteuid() == 0 else []
    assert_refused(unprivileged_lab, arguments, FAILURE, "sudo|root", wrapper=wrapper)


@pytest.mark.parametrize(
    ("disguise", "patterns"),
    [
        ("mount -t tmpfs none /sys/kernel/btf", ["BTF", "CONFIG_DEBUG_INFO_BTF"]),
        (
            "mount -t tmpfs none /sys/kernel/security && "
            "echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown",
            ["locked down", "lockdown=integrity"],
        ),
    ],
    ids=["no BTF", "lockdown"],
)
def test_an_unfit_kernel(lab, private_mounts, disguise, patterns):
    workload = Workload(lab, "call_chain")
    wrapper = [*private_mounts, "sh", "-c", f'{disguise} && exec "$@"', "sh"]
    assert_refused(lab, ["-p", workload.pid, "-d", 1], FAILURE, *patterns, wrapper=wrapper)


@pytest.mark.parametrize(
    ("name", "options", "patterns"),
    [
        ("call_chain-32bit", [], ["32-bit", "64"]),
        ("no_allocator", [], ["nothing to trace", "--alloc|--pause"]),
        ("call_chain", ["--only", "pauses"], ["nothing to trace", "--pause"]),
    ],
    ids=["32-bit", "nothing to trace", "no collector"],
)
def test_an_unfit_target(lab, name, options, patterns):
    workload = Workload(lab, name)
    assert_refused(lab, ["-p", workload.pid, "-d", 1, *options], FAILURE, *patterns)


def test_a_symbol_that_the_target_lacks_is_named(lab):
    workload = Workload(lab, "call_chain")
    tracer = lab.start([GCTRACE, "-p", workload.pid, "-d", "100ms", "--pause", "toy=mistyped"])
    tracer.finish()

    assert "mistyped" in tracer.stdout.all() + tracer.stderr.all()


def test_an_unwritable_output_stops_the_command_from_starting(lab):
    arguments = ["-o", "absent/graph.svg", "--", "echo", "it ran"]
    assert_refused(lab, arguments, FAILURE, "absent/graph.svg", "directory")


def test_a_command_that_does_not_exist_is_named(lab):
    child = lab.start([GCTRACE, "--", "./absent"])

    assert child.finish() != 0
    assert re.fullmatch(r"gctrace: .*\./absent.*\n(gctrace: .+\n)?", child.stderr.all())
    assert list(lab.directory.iterdir()) == []


@pytest.mark.parametrize(
    ("option", "value", "cure"),
    [
        ("-d", "soon", r"\dm?s"),
        ("-d", "5x", r"\dm?s"),
        ("-d", "-3s", r"\dm?s"),
        ("--min-pause", "1..5ms", r"\dm?s"),
        ("--interval", "12Q", r"\d(K|MiB)"),
        ("--interval", "99999999999999999999G", r"\d(K|MiB)|too large"),
        ("--budget", "lots", "none"),
        ("--method", "guess", "every-call"),
        ("--only", "frees", "pauses"),
        ("--pause", "nameless", "NAME="),
        ("--alloc", "arena=take", "argN"),
        ("-o", "graph.bmp", "svg"),
    ],
)
def test_a_malformed_value_is_quoted_beside_a_good_one(unprivileged_lab, option, value, cure):
    arguments = [option, value, "--", "echo", "it ran"]
    assert_refused(unprivileged_lab, arguments, WRONG_USAGE, re.escape(value), cure)


def test_no_target(unprivileged_lab):
    assert_refused(unprivileged_lab, ["-d", 1], WRONG_USAGE, "-p|--help")


def test_when_an_output_fails_after_tracing_the_recording_is_saved_elsewhere(lab):
    workload = Workload(lab, "call_chain")
    tracer = attach(lab, workload.pid, *EXACT)
    shutil.rmtree(tracer.path.parent)
    truth = workload.run()

    assert tracer.child.finish() == FAILURE
    assert str(tracer.path) in tracer.said()
    rescued = lab.directory / re.findall(r"\S+\.json\.gz", tracer.said())[0]
    lab.callback(rescued.unlink)
    assert Recording(rescued).allocated() == truth.total
