"""A process whose stacks cannot be named for as long as we like."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .child import Argument, wait_until
from .lab import Lab, Unavailable
from .workload import Workload

BLOCK_SIZE = 1_000_000
MOUNT = """
import ctypes, sys
options = f"fd={sys.argv[1]},rootmode=40000,user_id=0,group_id=0".encode()
sys.exit(ctypes.CDLL(None).mount(b"silent", b"/tmp", b"fuse", 0, options))
"""


def is_stalled(gctrace_pid: int) -> bool:
    for thread in Path(f"/proc/{gctrace_pid}/task").iterdir():
        with suppress(OSError):
            if "fuse" in (thread / "wchan").read_text():
                return True
    return False


class StallingJit(Workload):
    """It allocates from generated code. Its perf map can be put where nothing ever answers."""

    def __init__(self, lab: Lab, private_mounts: Sequence[Argument]) -> None:
        super().__init__(lab, "jit", wrapper=private_mounts)
        try:
            self._device = lab.enter_context(open("/dev/fuse", "r+b", buffering=0))
        except OSError as error:
            raise Unavailable(f"cannot use FUSE: {error}") from error

    def allocate(self, blocks: int) -> None:
        for _ in range(blocks):
            self.go()
            self.message("done")

    def stall(self, gctrace_pid: int) -> None:
        """Allocates one block, and returns once gctrace is waiting for the map."""
        fd = self._device.fileno()
        assert os.readlink(f"/proc/{self.pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
        enter = ["nsenter", f"--mount=/proc/{self.pid}/ns/mnt"]
        subprocess.run([*enter, sys.executable, "-Ic", MOUNT, str(fd)], pass_fds=[fd], check=True)
        self.allocate(1)
        wait_until(lambda: is_stalled(gctrace_pid), "gctrace waits for the perf map")

    def release(self) -> None:
        self._device.close()
