"""Generated code is named by /tmp/perf-PID.map, as its own process sees that."""

import json
import os
import time

import pytest

from harness.child import wait_until
from harness.host import children_of
from harness.lab import built
from harness.tracer import EVERY_STACK, attach

NOBODY = 65534
# Longer than the doubt about a file's time.
SETTLING_S = 0.03


class Jit:
    """In a container, where its PID is 1 and its /tmp is a folder of the lab."""

    def __init__(self, lab, container, other_mappings=0):
        self.tmp = lab.private_copy("libc.so.6").parent
        (self.tmp / "jit").write_bytes(built("jit").read_bytes())
        (self.tmp / "jit").chmod(0o755)
        script = 'mount --bind "$0" /tmp && LD_LIBRARY_PATH=/tmp exec /tmp/jit "$1"'
        self.child = lab.start([*container, "sh", "-c", script, self.tmp, other_mappings])
        self.code = json.loads(self.child.stdout.next('"ready"'))["code"]
        self.map = self.tmp / "perf-1.map"
        (pid,) = children_of(self.child.pid)
        self.tracer = attach(lab, pid, *EVERY_STACK)

    def entry(self, name):
        return f"{self.code:x} 8 {name}\n"

    def has_settled(self):
        return not self.map.exists() or time.time() - self.map.stat().st_mtime > SETTLING_S

    def allocate(self):
        wait_until(self.has_settled, "the map is older than the doubt about its time")
        self.child.send("go")
        self.child.stdout.next('"done"')

    def names(self):
        """Allocates once more. Returns the names that the generated code has had so far."""
        self.allocate()
        return self.names_so_far()

    def names_so_far(self):
        self.recording = self.tracer.checkpoint()
        stacks = self.recording.sites(self.recording.heap())
        assert {stack[2].name for stack in stacks} == {"run"}
        return {stack[1].name for stack in stacks}


@pytest.fixture
def jit(lab, container):
    return Jit(lab, container)


def test_a_map_is_followed_as_it_appears_grows_and_is_written_anew(jit):
    assert jit.names() == {"[unknown]"}
    jit.map.write_text(jit.entry("first(int, char*)") + "10 8 elsewhere\n")
    assert "first(int, char*)" in jit.names()
    with jit.map.open("a") as more:
        more.write(jit.entry("second") + jit.entry("half written").rstrip())
    assert jit.names() == {"[unknown]", "first(int, char*)", "second"}
    jit.map.write_text(jit.entry("third") * 10)
    assert "third" in jit.names()


def test_any_number_of_generated_mappings_leaves_room_for_the_files(lab, container):
    jit = Jit(lab, container, other_mappings=20_000)
    jit.map.write_text(jit.entry("generated"))

    assert jit.names() == {"generated"}


def test_a_sample_is_not_named_by_a_line_that_was_written_after_it(jit):
    jit.map.write_text(jit.entry("ran"))
    with jit.tracer.stopped():
        jit.allocate()
        with jit.map.open("a") as more:
            more.write(jit.entry("never ran"))

    assert jit.names_so_far() == {"[unknown]"}


def test_the_names_of_a_map_are_forgotten_once_it_is_refused(jit):
    jit.map.write_text(jit.entry("old"))
    assert jit.names() == {"old"}
    (jit.tmp / "other").hardlink_to(jit.map)

    assert jit.names() == {"old", "[unknown]"}


def test_each_spelling_is_read_and_a_name_stays_text(jit):
    junk = b"\xef\xbb\xbfno numbers\n\n" + b"f" * 40 + b" 8 too large\n" + b"x" * 200_000 + b"\n"
    jit.map.write_bytes(junk + b"0x%016X\t0x8  \x1b[2J<b>\xff\r\n" % jit.code)

    assert jit.names() == {"\\x1b[2J<b>\\xff"}


def test_only_the_end_of_a_huge_map_is_read(jit):
    with jit.map.open("w") as huge:
        huge.seek(1 << 36)
        huge.write("\n" + jit.entry("last"))

    assert jit.names() == {"last"}
    assert "only its end was read" in jit.recording.report("txt")


@pytest.mark.parametrize("kind", ["symlink", "hard link", "fifo", "stranger's"])
def test_a_map_that_the_process_may_not_have_written_is_refused(jit, kind):
    other = jit.tmp / "other"
    other.write_text(jit.entry("secret"))
    if kind == "symlink":
        jit.map.symlink_to(other.name)
    elif kind == "hard link":
        jit.map.hardlink_to(other)
    elif kind == "fifo":
        os.mkfifo(jit.map)
    else:
        os.chown(other.rename(jit.map), NOBODY, NOBODY)

    assert jit.names() == {"[unknown]"}
    assert "was not read" in jit.recording.report("txt")


def test_the_map_of_an_earlier_process_with_its_pid_is_ignored(jit):
    jit.map.write_text(jit.entry("stale"))
    os.utime(jit.map, (0, jit.map.stat().st_mtime - 3600))

    assert jit.names() == {"[unknown]"}
