"""The peer: bpftrace with a probe on malloc that counts by stack."""

import re
import signal

from harness.child import wait_until
from harness.host import patched_files
from harness.lab import installed
from harness.programs import Program


class Bpftrace:
    """Once constructed, its probe is on."""

    def __init__(self, program: Program) -> None:
        script = f"uprobe:{program.library}:malloc {{ @[ustack] = count(); }}"
        self.child = program.lab.start([installed("bpftrace"), "-p", program.pid, "-e", script])
        wait_until(
            lambda: self.child.has_ended() or patched_files(program.pid), "bpftrace has attached"
        )

    def stop(self) -> None:
        self.child.signal(signal.SIGINT)
        assert self.child.finish() == 0, self.child.stderr.all()

    def share_with_one_frame(self) -> float:
        stacks = re.findall(r"@\[([^\]]*)\]: (\d+)", self.child.stdout.all())
        bare = sum(int(count) for frames, count in stacks if len(frames.strip().splitlines()) <= 1)
        return bare / sum(int(count) for _, count in stacks)
