"""A lab in PID and mount namespaces of its own, where "all processes" means only ours."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .child import Argument, wait_until
from .host import children_of, workers_of
from .lab import Lab, Unavailable, installed

CLONE_NEWPID = 0x20000000
INIT = "sleep"


def _set_birthplace(namespace: str) -> None:
    with open(namespace, "rb") as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWPID):
            raise OSError(ctypes.get_errno(), f"cannot enter {namespace}")


@contextmanager
def _born_beside(pid: int) -> Iterator[None]:
    """They are still our own children, so we can signal them and read their CPU time."""
    _set_birthplace(f"/proc/{pid}/ns/pid")
    try:
        yield
    finally:
        _set_birthplace("/proc/self/ns/pid")


def inner_pid(pid: int, depth: int = -1) -> int:
    """Its number in its own namespace, or in the one that lies so deep in ours."""
    status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return int(status.split("NSpid:")[1].splitlines()[0].split()[depth])


class IsolatedLab(Lab):
    def __init__(self, outer: Lab) -> None:
        """`outer` may be an isolated lab too."""
        super().__init__()
        self.libc = self.private_copy("libc.so.6")
        self.environment["LD_LIBRARY_PATH"] = str(self.libc.parent)
        unshare: list[Argument] = [installed("unshare"), "--pid", "--fork", "--kill-child"]
        # By ignoring SIGCHLD it reaps the orphans.
        init = ["env", "--ignore-signal=CHLD", INIT, "infinity"]
        starter = outer.start([*unshare, "--mount-proc", *init], self.libc)
        wait_until(lambda: children_of(starter.pid), "the namespace has its first process")
        (self.init,) = children_of(starter.pid)
        comm = Path(f"/proc/{self.init}/comm")
        wait_until(lambda: comm.read_text().strip() == INIT, "the namespace has its /proc")
        # The namespace's end would kill them, perhaps halfway through taking a probe off.
        self.callback(wait_until, lambda: not workers_of(self.init), "gctrace's workers end")

    def entrance(self) -> list[Argument]:
        # From within, our /proc is still the one that is mounted.
        return ["nsenter", f"--mount=/proc/{self.init}/ns/mnt", f"--wdns={self.directory}"]

    def birthplace(self) -> AbstractContextManager[None]:
        return _born_beside(self.init)

    def run(self, *command: Argument) -> str:
        child = self.start(command)
        assert child.finish() == 0, child.stderr.all()
        return child.stdout.all()

    def empty_directory(self, path: str) -> Path:
        """Covers it for the isolated lab alone, and returns our way into it."""
        self.run("mount", "-t", "tmpfs", "tmpfs", path)
        return Path(f"/proc/{self.init}/root{path}")


def own_cgroup() -> tuple[Path, str]:
    """Where the unified hierarchy is mounted, and our group in it."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    for mount in Path("/sys/fs/cgroup/unified"), Path("/sys/fs/cgroup"):
        if (mount / "cgroup.controllers").exists():
            return mount, next(line[3:] for line in lines if line.startswith("0::")).rstrip("/")
    raise Unavailable("the unified cgroup hierarchy is not mounted")


class Cgroups:
    """Groups below our own. They go with the lab, which must outlast their processes."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.mount, own = own_cgroup()
        self.root = f"{own}/gctrace-test-{os.getpid()}"

    def wrapper(self, path: str) -> list[Argument]:
        """The start of a command that runs in that group."""
        group = self.mount / self.root.lstrip("/") / path
        for directory in [*reversed(group.parents), group]:
            if directory.exists():
                continue
            try:
                directory.mkdir()
            except OSError as error:
                raise Unavailable(f"cannot make a cgroup: {error}") from error
            self.lab.callback(directory.rmdir)
        return ["sh", "-c", 'echo 0 >"$0" && exec "$@"', group / "cgroup.procs"]
