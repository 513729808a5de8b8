"""A scratch directory and the processes started in it, all gone at the end."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path

from .child import Argument, Child

BUILD = Path(os.environ.get("GCTRACE_BUILD", Path(__file__).parents[2] / "build")).resolve()
GCTRACE = BUILD / "gctrace"
SAMPLER_LIBRARY = BUILD / "libgctrace.so"
WORKLOADS = BUILD / "workloads"
LEAST_NICE = -20


class Unavailable(Exception):
    """This machine lacks what a test or a measurement needs."""


def installed(program: str) -> Path:
    path = shutil.which(program)
    if not path:
        raise Unavailable(f"{program} is not installed")
    return Path(path)


def installations(program: str) -> list[Path]:
    """The one on PATH, and one for each of RUNTIME_PREFIXES that has it."""
    prefixes = os.environ.get("RUNTIME_PREFIXES", "").split()
    paths = [shutil.which(program), *(shutil.which(program, path=f"{p}/bin") for p in prefixes)]
    return [Path(path) for path in paths if path]


def built(workload: str) -> Path:
    path = WORKLOADS / workload
    if not path.exists():
        raise Unavailable(f"`make workloads` found no compiler or library for {workload}")
    return path


def system_library(name: str) -> Path:
    path = Path(subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip())
    if not path.is_absolute():
        raise Unavailable(f"{name} is not installed")
    return path


class Lab(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="gctrace-")))
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SUDO_")
        }
        self._is_favoured = False

    def favour(self) -> None:
        """
        What is started from now on keeps the CPU against other work. Time off it between a probe
        and the runtime's own clock would count for only one of the two.
        """
        self._is_favoured = True

    def new_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.directory))

    def private_copy(self, library: str) -> Path:
        """Setting a probe locks all that map its file, so targets get copies of their own."""
        return Path(shutil.copy(system_library(library), self.new_directory() / library))

    def changed_copy(self, file: Path, old: bytes, new: bytes) -> Path:
        """Under the same name, in a new directory."""
        contents = file.read_bytes()
        assert old in contents and len(old) == len(new)
        copy = self.new_directory() / file.name
        copy.write_bytes(contents.replace(old, new))
        copy.chmod(0o755)
        return copy

    def start(
        self,
        command: Sequence[Argument],
        library: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Child:
        """`library` is loaded in place of the system's library of that name."""
        environment = {**self.environment, **(env or {})}
        if library:
            environment["LD_LIBRARY_PATH"] = str(library.parent)
        child = Child([*self.entrance(), *command], self.directory, environment, self.birthplace())
        self.callback(child.close)
        if self._is_favoured:
            os.setpriority(os.PRIO_PGRP, child.pid, LEAST_NICE)
            # Where the kernel groups sessions, that counts only within the child's own.
            with suppress(FileNotFoundError):
                Path(f"/proc/{child.pid}/autogroup").write_text(str(LEAST_NICE))
        return child

    def entrance(self) -> list[Argument]:
        """What goes before each command."""
        return []

    def birthplace(self) -> AbstractContextManager[None]:
        return nullcontext()
