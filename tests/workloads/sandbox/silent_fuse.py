"""silent_fuse.py DIRECTORY FILE WHICH: serves FILE as DIRECTORY/lib.so, but not to gctrace.

It takes "all" of gctrace's requests, or its "reads", or only the "first", and never answers them.
It prints who has sent each.
"""

import ctypes
import errno
import os
import struct
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, RELEASE, FLUSH, INIT = 1, 2, 3, 14, 15, 18, 25, 26
INTERRUPT, BATCH_FORGET = 36, 42
ASYNC_READ = 1
REQUEST = struct.Struct("<IIQQIIII")
ROOT, FILE = 1, 2

directory, path, silent_on = sys.argv[1:]
contents = Path(path).read_bytes()


def attributes(node):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("<6Q10I", node, len(contents), 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 0, 0)


def answer(opcode, node, body):
    """Nothing may be cached, so that every use of the file comes here."""
    if opcode == INIT:
        return struct.pack("<4I2HI40x", 7, 31, 1 << 17, ASYNC_READ, 16, 12, 4096)
    if opcode == LOOKUP and body == b"lib.so\0":
        return struct.pack("<Q32x", FILE) + attributes(FILE)
    if opcode == GETATTR:
        return bytes(16) + attributes(node)
    if opcode == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        return contents[offset : offset + size]
    return {OPEN: bytes(16), FLUSH: b"", RELEASE: b""}.get(opcode)


def program_of(thread):
    """As it was started: a thread may have a name of its own."""
    try:
        started_as = Path(f"/proc/{thread}/cmdline").read_text().split("\0")[0]
    except OSError:
        return ""
    return os.path.basename(started_as)


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None).mount(b"silent", directory.encode(), b"fuse", 0, options.encode()):
        sys.exit("cannot mount")
    print("ready", flush=True)
    is_first = True
    while request := os.read(device, 1 << 18):
        _, opcode, unique, node, _, _, thread, _ = REQUEST.unpack_from(request)
        if opcode in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        if (program := program_of(thread)).startswith("gctrace"):
            is_silent = {"all": True, "reads": opcode == READ, "first": is_first}[silent_on]
            is_first = False
            print("ignored" if is_silent else "answered", program, flush=True)
            if is_silent:
                continue
        reply = answer(opcode, node, request[REQUEST.size :])
        error = 0 if reply is not None else errno.ENOENT if opcode == LOOKUP else errno.ENOSYS
        reply = reply or b""
        os.write(device, struct.pack("<IiQ", 16 + len(reply), -error, unique) + reply)


main()
