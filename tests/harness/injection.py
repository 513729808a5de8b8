"""gctrace --inject, and what it has done to a process, read from that one's memory."""

import array
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .child import Argument
from .lab import Lab
from .tracer import Tracer, attach

LIBRARY = "/memfd:libgctrace.so"


class Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    path: str


class Entries(NamedTuple):
    redirected: set[Path]  # the files that point into the library
    rights: set[tuple[int, str]]  # of each page of a file


def inject(lab: Lab, pid: int, *options: Argument) -> Tracer:
    return attach(lab, pid, "--inject", *options)


def refusal(lab: Lab, pid: int) -> str:
    tracer = Tracer(lab, "-p", pid, "--inject")
    assert tracer.child.finish() == 1, tracer.said()
    return tracer.said()


def mappings(pid: int) -> Iterator[Mapping]:
    """Those of files."""
    text = Path(f"/proc/{pid}/maps").read_text()
    for start, end, rights, path in re.findall(r"^(\w+)-(\w+) (\S+) [^/\n]*(/\S+)", text, re.M):
        yield Mapping(int(start, 16), int(end, 16), rights, path)


def library(pid: int, rights: str) -> list[Mapping]:
    return [found for found in mappings(pid) if found[2:] == (rights, LIBRARY)]


def library_copies(pid: int) -> int:
    return len(library(pid, "r-xp"))


def contents(pid: int, mapping: Mapping) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(mapping.start)
        return memory.read(mapping.end - mapping.start)


def is_idle(pid: int) -> bool:
    """Its data begins with the semaphores of its three probes."""
    return not any(any(contents(pid, data)[:6]) for data in library(pid, "rw-p"))


def entries(pid: int) -> Entries:
    files = {mapping for mapping in mappings(pid) if mapping.path != LIBRARY}
    redirected = {
        Path(mapping.path)
        for code in library(pid, "r-xp")
        for mapping in files
        if mapping.rights in ("r--p", "rw-p")
        and any(code.start <= word < code.end for word in array.array("Q", contents(pid, mapping)))
    }
    rights = {(page, it.rights) for it in files for page in range(it.start, it.end, mmap.PAGESIZE)}
    return Entries(redirected, rights)


def held_ms(said: str) -> float:
    found = re.search(r"for at most\s+([\d.]+)\s+(\w+)", said)
    assert found, said
    return float(found[1]) * {"s": 1000, "ms": 1}.get(found[2], 0.001)
