"""A process that we started and talk to through pipes."""

import os
import queue
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO

# Only ends a hang: nothing is expected to take nearly this long.
PATIENCE_SECONDS = 180.0

Argument = str | int | Path


def wait_until(
    condition: Callable[[], object], what: str, patience: float = 60, pause: float = 0.01
) -> None:
    """For a state that no message announces."""
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(pause)


class Lines:
    """Drains a pipe in the background, so that its writer never blocks."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.seen: list[str] = []
        self._unread: queue.Queue[str | None] = queue.Queue()
        self._thread = threading.Thread(target=self._drain, args=(pipe,), daemon=True)
        self._thread.start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            for raw in pipe:
                self.seen.append(raw.decode(errors="replace"))
                self._unread.put(self.seen[-1])
        self._unread.put(None)

    def next(self, containing: str = "") -> str:
        deadline = time.monotonic() + PATIENCE_SECONDS
        with suppress(queue.Empty):
            while line := self._unread.get(timeout=max(deadline - time.monotonic(), 0)):
                if containing in line:
                    return line
            self._unread.put(None)
        raise EOFError(f"no line with {containing!r} in:\n{''.join(self.seen)}")

    def all(self) -> str:
        """Waits until every writer has closed the pipe."""
        self._thread.join(PATIENCE_SECONDS)
        if self._thread.is_alive():
            raise TimeoutError(f"the pipe is still open after:\n{''.join(self.seen)}")
        return "".join(self.seen)


class Child:
    def __init__(
        self,
        command: Sequence[Argument],
        cwd: Path,
        env: Mapping[str, str],
        birthplace: AbstractContextManager[None],
    ) -> None:
        pipe = subprocess.PIPE
        with birthplace:
            self._process = subprocess.Popen(
                [str(argument) for argument in command],
                cwd=cwd,
                env=env,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin = self._process.stdin
        self.pid = self._process.pid
        self._pidfd = os.pidfd_open(self.pid)
        self.stdout = Lines(self._process.stdout)
        self.stderr = Lines(self._process.stderr)
        self.cpu_seconds = 0.0
        self.peak_rss_bytes = 0

    def send(self, line: str) -> None:
        self._stdin.write(line.encode() + b"\n")
        self._stdin.flush()

    def signal(self, number: int) -> None:
        signal.pidfd_send_signal(self._pidfd, number)

    def has_ended(self, patience: float = 0) -> bool:
        ending = select.poll()
        ending.register(self._pidfd, select.POLLIN)
        return bool(ending.poll(1000 * patience))

    def finish(self) -> int:
        """Ends its input and waits for its exit status, which is -N after signal N."""
        self._stdin.close()
        if self._process.returncode is None:
            if not self.has_ended(PATIENCE_SECONDS):
                raise TimeoutError(f"{self._process.args!r} does not end")
            _, status, usage = os.wait4(self.pid, 0)
            self._process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu_seconds = usage.ru_utime + usage.ru_stime
            self.peak_rss_bytes = usage.ru_maxrss * 1024
        return self._process.returncode

    def close(self) -> None:
        # Until it is reaped, its process group cannot be anyone else's.
        if self._process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.finish()
        os.close(self._pidfd)
