"""A runtime's BPF reader is loaded when that runtime is met, and its failure costs no other."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import cpython, ruby
from harness import tracer as tracer_module
from harness.child import wait_until
from harness.host import patched_files
from harness.interpreters import Script
from harness.lab import GCTRACE, built, system_library
from harness.tracer import EXACT, attach

LARGE_BLOCKS = (*EXACT, "--interval", "512K")
PROG_ARRAY = 3
THREE = "Store::Shop#three"


def count_handlers(pid):
    """The programs in all of its tables for tail calls."""
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin"}
    count = 0
    for path in Path(f"/proc/{pid}/fd").iterdir():
        try:
            info = (path.parents[1] / "fdinfo" / path.name).read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue
        if f"map_type:\t{PROG_ARRAY}\n" in info:
            dump = ["bpftool", "-j", "map", "dump", "id", re.search(r"map_id:\t(\d+)", info)[1]]
            rows = json.loads(subprocess.check_output(dump, env=environment))
            count += sum(isinstance(row["value"], list) for row in rows)
    return count


def with_rejected_python_reader(lab):
    """The verifier lets no program read memory unless its licence is the GPL."""
    (image,) = [part for part in GCTRACE.read_bytes().split(b"\x7fELF") if b"cpython_step" in part]
    return lab.changed_copy(GCTRACE, image, image.replace(b"Dual BSD/GPL", b"Proprietary ", 1))


def test_a_reader_is_loaded_once_its_runtime_is_met(lab, each_link_kind):
    library = system_library("libpython3.11.so.1.0")
    words = cpython.command(library, "sites.py", "mixed")
    child = lab.start([built("late_python"), *words], lab.private_copy("libc.so.6"))
    child.stdout.next('"ready"')
    # What Python allocates as it starts is traced too, and few samples of it would skew the rest.
    tracer = attach(lab, child.pid, "--faults", *EXACT, "--interval", "16K")
    before = count_handlers(tracer.child.pid)
    child.send("go")
    child.stdout.next('"ready"')
    wait_until(lambda: library.name in patched_files(child.pid), "Python has its probes")
    after = count_handlers(tracer.child.pid)
    child.send("go")
    child.stdout.next('"pauses"')
    recording = tracer.stop()

    # Each reader has one for the probes and one for the faults.
    assert (before, after) == (2, 4)
    assert recording.under(["mixed"])["mixed"] == pytest.approx(60e6, rel=0.03)
    assert recording.under(["mixed"], "fault-bytes")["mixed"] > 0
    # Reading the library and verifying its reader cannot be done in 5 ms.
    late = [row for row in recording.json["diagnostics"] if row["code"] == "collector_late"]
    assert [(row["pid"], row["runtime"]) for row in late] == [(child.pid, "cpython")]


def test_a_reader_that_is_rejected_costs_its_runtime_alone(lab, monkeypatch):
    ruby.require_ruby()
    monkeypatch.setattr(tracer_module, "GCTRACE", with_rejected_python_reader(lab))
    rejected = Script(lab, cpython.command(cpython.DEBIAN_PYTHON, "sites.py", "mixed"))
    other = Script(lab, ruby.command(ruby.rubies()[0], "sites.rb", "mixed"))
    tracer = attach(lab, f"{rejected.pid},{other.pid}", *LARGE_BLOCKS)
    rejected.work()
    other.work()
    recording = tracer.stop()
    said = [row for row in recording.json["diagnostics"] if row["code"] == "reader_not_loaded"]

    assert [(row["pid"], row["runtime"]) for row in said] == [(rejected.pid, "cpython")]
    assert "cpython is not traced" in tracer.said()
    assert not recording.processes(pid=rejected.pid)[0]["pauses"]
    assert recording.heap(pid=rejected.pid)["bytes"] == pytest.approx(60e6, rel=0.03)
    assert not any(file.endswith(".py") for _, file, _ in recording.places())
    assert recording.processes(pid=other.pid)[0]["pauses"]
    assert recording.under([THREE])[THREE] == pytest.approx(45e6, rel=0.03)


def rejected_by_doctor(lab, program):
    child = lab.start([program, "doctor"])
    assert child.finish() == 0 and "--faults works" in child.stdout.all()
    return re.findall(r"(\w+) cannot be traced", child.stdout.all())


def test_the_kernel_accepts_every_reader(lab):
    assert rejected_by_doctor(lab, GCTRACE) == []


def test_the_doctor_names_a_reader_that_is_rejected(lab):
    assert rejected_by_doctor(lab, with_rejected_python_reader(lab)) == ["cpython"]
