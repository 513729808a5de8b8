"""An unprivileged user's process, with files that are made to harm the root who traces it."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness.host import children_of
from harness.lab import GCTRACE, built, installed
from harness.tracer import Tracer
from made_up import shown

SOURCES = Path(__file__).parents[1] / "workloads/hostile"
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
# Past these, an allocation fails or the kernel kills gctrace. CPU time holds on a busy machine too.
CAPS = ["prlimit", f"--data={512 << 20}", "--cpu=20"]
MOST_RESIDENT = 300 << 20
EVERY_CALL = ("--method", "every-call", "--interval", "1")
SECTION = struct.Struct("<IIQQQQIIQQ")
SHT_SYMTAB = 2


def run(*command, cwd):
    subprocess.run([str(word) for word in command], cwd=cwd, check=True)


@pytest.fixture(scope="module")
def host_program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("hostile")
    run(installed("gcc"), "-O2", SOURCES / "host.c", "-o", "host", cwd=directory)
    return directory / "host"


class User:
    """Owns `home` and the library in it."""

    def __init__(self, lab, host_program):
        self.lab = lab
        lab.directory.chmod(0o755)
        self.libc = lab.private_copy("libc.so.6")
        self.home = self.libc.parent
        self.library = self.home / "library.so"
        self.host = shutil.copy(host_program, self.home)
        os.chown(self.home, NOBODY, NOBODY)
        self.home.chmod(0o755)

    def build(self, *flags):
        command = ["gcc", "-O2", "-fPIC", "-shared", SOURCES / "library.c", *flags]
        run(*command, "-o", self.library, cwd=self.home)

    def split(self):
        """Returns the debug file that the library links to, which alone has the name `inner`."""
        self.build("-g")
        run("objcopy", "--only-keep-debug", self.library, "debug", cwd=self.home)
        run("objcopy", "--strip-all", "--add-gnu-debuglink=debug", self.library, cwd=self.home)
        return self.home / "debug"

    def start(self, *mapped):
        for path in (self.library, *mapped):
            os.chown(path, NOBODY, NOBODY)
        self.target = self.lab.start([*AS_NOBODY, self.host, self.library, *mapped], self.libc)
        self.target.stdout.next("ready")

    def trace(self, *mapped, meanwhile=lambda: None):
        """Whatever else is lost, the allocation is counted. Returns the frame that made it."""
        self.start(*mapped)
        tracer = Tracer(self.lab, "-p", self.target.pid, *EVERY_CALL, wrapper=CAPS)
        tracer.wait_until_tracing()
        meanwhile()
        self.target.send("")
        self.target.stdout.next("done")
        self.recording = tracer.stop()
        self.notes = " ".join(self.recording.json["notes"])
        assert self.target.finish() == 0
        assert tracer.child.peak_rss_bytes < MOST_RESIDENT
        ((stack, size),) = self.recording.sites(self.recording.heap()).most_common(1)
        assert size == 1_000_000
        return stack[1]


@pytest.fixture
def user(lab, host_program):
    return User(lab, host_program)


def with_symbols(image, count):
    """Its symbol table is moved past its end. Returns the image, and the size that it needs."""
    image = bytearray(image)
    (start,), (number,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    for at in range(start, start + number * SECTION.size, SECTION.size):
        fields = [*SECTION.unpack_from(image, at)]
        if fields[1] == SHT_SYMTAB:
            fields[4:6] = len(image), count * 24
            SECTION.pack_into(image, at, *fields)
    return image, len(image) + count * 24


def write_sparse(path, image, size):
    path.write_bytes(image)
    os.truncate(path, size)
    return path


@pytest.mark.parametrize(
    "instructions",
    [
        ".cfi_undefined 100000000",
        ".cfi_undefined 250; .rept 200000; .cfi_escape 0x0a; .endr",
    ],
    ids=["a huge register", "endless states"],
)
def test_an_unwind_table_that_asks_for_gigabytes_is_refused(user, instructions):
    user.build(f'-DCFI="{instructions}"')

    assert user.trace().name == "inner"
    assert "library.so: its unwind table is over the size limit" in user.notes


@pytest.mark.parametrize(
    "kind", ["PATHS", "ABBREVIATIONS", "ZEROES", pytest.param("NESTING", marks=pytest.mark.slow)]
)
def test_dwarf_that_would_cost_far_more_than_its_size_is_refused(user, kind):
    user.build(SOURCES / "dwarf.S", f"-D{kind}", *["-gz"] * (kind == "ZEROES"))

    assert user.trace().name == "inner"
    assert "its DWARF is over the size limit" in user.notes


def test_the_same_dwarf_without_those_is_accepted(user):
    user.build(SOURCES / "dwarf.S")

    assert user.trace().name == "inner" and "library.so" not in user.notes


def test_malformed_dwarf_costs_only_the_lines(user):
    user.build("-g")
    (user.home / "junk").write_bytes(b"\xff" * 1000)
    run("objcopy", "--update-section=.debug_line=junk", user.library, cwd=user.home)

    frame = user.trace()
    assert frame.name == "inner" and not frame.line and "its DWARF is damaged" in user.notes


def test_a_sparse_symbol_table_of_a_terabyte_is_left_out(user):
    user.build()
    write_sparse(user.library, *with_symbols(user.library.read_bytes(), (1 << 40) // 24))

    assert user.trace().name.startswith("library.so+0x")
    assert "its symbol table is over the size limit" in user.notes


def test_many_files_that_are_each_within_the_limits_share_one_budget(user):
    user.build()
    large = with_symbols(user.library.read_bytes(), 2_000_000)

    user.trace(*(write_sparse(user.home / f"{number}.so", *large) for number in range(200)))
    assert "One user's programs and libraries are too many or too large" in user.notes


def test_a_library_that_is_truncated_while_mapped_is_read_no_further(user):
    user.build("-g")
    comment = user.library.read_bytes().index(b"GCC: (")

    # What is loaded comes before the comment, so the process runs on.
    frame = user.trace(meanwhile=lambda: os.truncate(user.library, comment))
    assert frame.name.startswith("library.so+0x")


@pytest.mark.parametrize(
    "kind", ["public", "fifo", "device", "loop", "sparse", "private", "in a private directory"]
)
def test_a_debug_link_leads_only_to_a_file_that_the_user_could_read(user, kind):
    link = user.split()
    directory = user.lab.new_directory()
    roots = link.rename(directory / "debug")
    directory.chmod(0o700 if kind == "in a private directory" else 0o755)
    roots.chmod(0o600 if kind == "private" else 0o644)
    if kind == "fifo":
        os.mkfifo(link)
    elif kind == "sparse":
        write_sparse(link, user.libc.read_bytes(), 1 << 40)
    else:
        link.symlink_to({"device": "/dev/zero", "loop": link}.get(kind, roots))
    os.lchown(link, NOBODY, NOBODY)

    assert (user.trace().name == "inner") == (kind == "public")


@pytest.mark.parametrize("version", [4, 5])
def test_a_fifo_in_place_of_split_dwarf_is_not_opened(user, version):
    user.build(f"-gdwarf-{version}", "-gsplit-dwarf")
    (split,) = user.home.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)

    assert user.trace().line


def test_a_fifo_in_place_of_shared_dwarf_is_not_opened(user):
    user.build("-g")
    os.mkfifo(user.home / "shared")
    (user.home / "link").write_bytes(bytes(user.home / "shared") + bytes(range(21)))
    run("objcopy", "--add-section=.gnu_debugaltlink=link", user.library, cwd=user.home)

    assert user.trace().name == "inner"
    assert "is partly in a file that was not found" in user.notes


@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_root_annotates_only_with_a_source_that_anyone_may_read(user, mode):
    source = user.lab.directory / "shadow"
    source.write_text("root:secret\n")
    source.chmod(mode)
    user.build("-g", f'-DSOURCE="{source}"')
    user.trace()

    text = shown(user.recording.path, "--annotate", "inner")
    assert ("root:secret" in text) == (mode == 0o644) == ("it is private" not in text)


@pytest.mark.parametrize("mode", [0o644, 0o600])
def test_roots_file_is_a_perf_map_only_if_the_user_could_read_it(user, container, mode):
    """In a namespace of its own, a user can mount any file in the place of its map."""
    shutil.copy(built("jit"), user.home)
    script = 'mount --bind "$0" /tmp && LD_LIBRARY_PATH=/tmp exec "$@" /tmp/jit'
    target = user.lab.start([*container, "sh", "-c", script, user.home, *AS_NOBODY])
    code = int(target.stdout.next('"ready"').split()[-1].rstrip("}"))
    (user.home / "perf-1.map").write_text(f"{code:x} 8 secret\n")
    (user.home / "perf-1.map").chmod(mode)
    tracer = Tracer(user.lab, "-p", *children_of(target.pid), *EVERY_CALL, wrapper=CAPS)
    tracer.wait_until_tracing()
    target.send("go")
    target.stdout.next('"done"')

    text = tracer.stop().report("txt")
    assert ("secret" in text) == (mode == 0o644) == ("closed to its process's user" not in text)


@pytest.mark.parametrize("kind", ["symbolic link", "FIFO"])
def test_what_is_planted_under_the_default_name_of_an_output_is_refused(user, kind):
    user.build()
    user.start()
    victim = user.lab.directory / "victim"
    victim.write_text("root's own")
    planted = user.lab.directory / f"gctrace-host-{user.target.pid}.svg"
    if kind == "FIFO":
        os.mkfifo(planted)
    else:
        planted.symlink_to(victim)
    os.lchown(planted, NOBODY, NOBODY)

    tracer = user.lab.start([*CAPS, GCTRACE, "-p", user.target.pid, "-d", "0.1"])
    assert tracer.finish() == 1
    assert f"is a {kind} that belongs to another user" in tracer.stderr.all()
    assert victim.read_text() == "root's own"
