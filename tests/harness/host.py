"""What the kernel allows and what it has done to a process, found without gctrace's help."""

import ctypes
import os
import platform
import re
import struct
import time
from contextlib import suppress
from pathlib import Path

from .architecture import IS_EMULATED
from .child import wait_until
from .lab import Unavailable

SYS_BPF = {"x86_64": 321, "aarch64": 280}
BPF_PROG_LOAD = 5
BPF_PROG_TYPE_KPROBE = 2
RETURN_ZERO = bytes.fromhex("b700000000000000 9500000000000000")


def require_bpf() -> None:
    if not Path("/sys/kernel/btf/vmlinux").exists():
        raise Unavailable("the kernel has no BTF")
    code = ctypes.create_string_buffer(RETURN_ZERO)
    licence = ctypes.create_string_buffer(b"GPL")
    attributes = struct.pack(
        "IIQQ", BPF_PROG_TYPE_KPROBE, 2, ctypes.addressof(code), ctypes.addressof(licence)
    )
    libc = ctypes.CDLL(None, use_errno=True)
    program = libc.syscall(SYS_BPF[platform.machine()], BPF_PROG_LOAD, attributes, len(attributes))
    if program < 0:
        raise Unavailable(f"BPF is not allowed here: {os.strerror(ctypes.get_errno())}")
    os.close(program)


def require_uprobe_multi() -> None:
    version = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
    if version < (6, 10):
        raise Unavailable("uprobe_multi links follow all of a process's threads from Linux 6.10 on")


def require_real_processor(reason: str) -> None:
    if IS_EMULATED:
        raise Unavailable(f"under emulation, {reason}")


def patched_code(pid: int) -> dict[str, bytes]:
    """By the name of its file, the code in the process that differs from that on disk."""
    patched = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, permissions, offset, _, inode, *path = line.split(maxsplit=5)
            if "x" not in permissions or inode == "0":
                continue
            start, end = (int(address, 16) for address in addresses.split("-"))
            with open(path[0], "rb") as file:
                on_disk = os.pread(file.fileno(), end - start, int(offset, 16))
            if (code := os.pread(memory.fileno(), len(on_disk), start)) != on_disk:
                patched[Path(path[0]).name] = code
    return patched


def patched_files(pid: int) -> set[str]:
    return set(patched_code(pid))


def cpu_ns(pid: int) -> int:
    """Of all its threads, by the clock that clock_getcpuclockid() gives."""
    return time.clock_gettime_ns(~pid << 3 | 2)


def wait_until_asleep(pid: int) -> None:
    """One that has just written its last message may not yet have got back to waiting."""

    def is_asleep() -> bool:
        with suppress(OSError):
            states = (task / "status" for task in Path(f"/proc/{pid}/task").iterdir())
            return all(re.search(r"State:\t[SZ]", state.read_text()) for state in states)
        return False

    wait_until(is_asleep, f"{pid} is asleep")


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        # A thread may end meanwhile.
        with suppress(OSError):
            children += map(int, (thread / "children").read_text().split())
    return children


def workers_of(pid: int) -> list[int]:
    """Those of its children by which a gctrace makes and closes links."""
    workers = []
    for child in children_of(pid):
        with suppress(OSError):
            if Path(f"/proc/{child}/comm").read_bytes() == b"uprobe-worker\n":
                workers.append(child)
    return workers
