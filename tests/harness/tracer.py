"""A running gctrace."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .child import Argument, wait_until
from .host import patched_files
from .lab import GCTRACE, Lab
from .recording import Recording

EXACT = ("--budget", "none")
EVERY_STACK = (*EXACT, "--interval", "1")


class Tracer:
    def __init__(
        self,
        lab: Lab,
        *arguments: Argument,
        wrapper: Sequence[Argument] = (),
        launches: bool = False,
    ) -> None:
        self.path = lab.new_directory() / "recording.json"
        libc = lab.private_copy("libc.so.6") if launches else None
        self.child = lab.start([*wrapper, GCTRACE, "-o", self.path, *arguments], libc)

    def wait_until_tracing(self) -> None:
        self.child.stderr.next("gctrace: tracing ")

    def checkpoint(self) -> Recording:
        self.path.unlink(missing_ok=True)
        self.child.signal(signal.SIGUSR1)
        wait_until(self.path.exists, "SIGUSR1 has the recording written")
        return Recording(self.path)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self.child.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)
        yield
        self.child.signal(signal.SIGCONT)

    def finish(self, status: int = 0) -> Recording:
        """Waits for it to end by itself."""
        assert self.child.finish() == status, self.child.stderr.all()
        return Recording(self.path)

    def stop(self, how: int = signal.SIGINT) -> Recording:
        self.child.signal(how)
        return self.finish()

    def said(self) -> str:
        """Its summary and messages, once it has ended."""
        return self.child.stdout.all() + self.child.stderr.all()


def attach(lab: Lab, pid: int | str, *options: Argument) -> Tracer:
    """Returns once the probes are on."""
    tracer = Tracer(lab, "-p", pid, *options)
    tracer.wait_until_tracing()
    return tracer


def launch(lab: Lab, command: Sequence[Argument], *options: Argument) -> Tracer:
    return Tracer(lab, *options, "--", *command, launches=True)


def wait_until_joined(tracer: Tracer, pid: int, comm: str) -> None:
    wait_until(lambda: tracer.checkpoint().processes(pid=pid, comm=comm), f"{comm} is followed")
    wait_until(lambda: patched_files(pid), f"{comm} is probed")
    tracer.checkpoint()
