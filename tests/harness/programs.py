"""Real programs from Debian, and a bare malloc loop, with a fixed amount of work for each."""

import os
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from pathlib import Path

from .child import Argument, wait_until
from .lab import Lab, built, installed


class Program(ABC):
    """Once constructed, it is idle. A batch takes some tens of milliseconds."""

    name: str
    allocator = "libc.so.6"

    def __init__(self, lab: Lab, batches: int) -> None:
        self.lab = lab
        self.batches = batches
        self.directory = lab.new_directory()
        self.library = lab.private_copy(self.allocator)
        self.child = lab.start(self.command(), self.library)
        self.pid = self.child.pid
        self.wait_until_idle()

    @abstractmethod
    def command(self) -> list[Argument]:
        ...

    @abstractmethod
    def wait_until_idle(self) -> None:
        ...

    @abstractmethod
    def work(self) -> str:
        """Does the batches, and returns what the program answered."""

    def finish(self) -> int:
        return self.child.finish()


class Interpreter(Program):
    """Answers each line of its input with one line, as often as it is asked."""

    greeting: str
    request: str

    def ask(self, line: str) -> str:
        self.child.send(line)
        return self.child.stdout.next()

    def wait_until_idle(self) -> None:
        self.ask(self.greeting)

    def work(self) -> str:
        return "".join(self.ask(self.request) for _ in range(self.batches))


class Jq(Interpreter):
    name = "jq"
    greeting = "1"
    request = "3000"

    def command(self) -> list[Argument]:
        query = """[range(.) | {id: ., name: "user \\(.)", tags: [. % 7, . % 11 | tostring]}]
            | tojson | fromjson | group_by(.tags[0]) | map(map(.name | length) | add)"""
        return [installed("jq"), "--unbuffered", "--compact-output", query]


class Sqlite(Interpreter):
    name = "sqlite3"
    greeting = "SELECT 1;"
    request = (
        "CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT); CREATE INDEX by_name ON t(name); "
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000) "
        "INSERT INTO t SELECT i, printf('user %d', i * 7919 % 10007) FROM n; "
        "SELECT count(DISTINCT upper(name) || hex(id)) FROM t; DROP TABLE t;"
    )

    def command(self) -> list[Argument]:
        return [installed("sqlite3"), "-batch", ":memory:"]


class Redis(Program):
    name = "redis-server"
    allocator = "libjemalloc.so.2"

    @property
    def socket(self) -> Path:
        return self.directory / "socket"

    def command(self) -> list[Argument]:
        # One program, which goes by the name that it is called by.
        server = self.directory / "redis-server"
        server.symlink_to(installed("redis-check-rdb"))
        return [server, "--port", 0, "--unixsocket", self.socket, "--save", ""]

    def wait_until_idle(self) -> None:
        self.child.stdout.next("eady to accept connections")

    def work(self) -> str:
        client = self.lab.start(
            [
                installed("redis-benchmark"),
                "-s",
                self.socket,
                "-n",
                4000 * self.batches,
                "-t",
                "set,get,lpush,lpop",
                "-r",
                10000,
                "-P",
                16,
                "--csv",
            ]
        )
        assert client.finish() == 0, client.stderr.all()
        return client.stdout.all()

    def finish(self) -> int:
        self.child.signal(signal.SIGTERM)
        return super().finish()


class Ocamlopt(Program):
    """Compiles copies of a module of its own library, and ends with that."""

    name = "ocamlopt"

    def command(self) -> list[Argument]:
        # It waits for the names of its sources, and stops short of running an assembler.
        return [installed("ocamlopt"), "-c", "-stop-after", "scheduling", "-args", "/dev/stdin"]

    def wait_until_idle(self) -> None:
        descriptors = Path(f"/proc/{self.pid}/fd")

        def has_reopened_input() -> bool:
            try:
                return os.readlink(descriptors / "3") == os.readlink(descriptors / "0")
            except FileNotFoundError:
                return False

        wait_until(has_reopened_input, "ocamlopt reads its arguments")

    def work(self) -> str:
        library = Path(subprocess.check_output(["ocamlopt", "-where"], text=True).strip())
        for batch in range(self.batches):
            self.child.send(str(shutil.copy(library / "map.ml", self.directory / f"m{batch}.ml")))
        self.finish()
        return self.child.stdout.all()


class MallocLoop(Program):
    """Ends with its work."""

    name = "malloc loop"

    def command(self) -> list[Argument]:
        return [built("shares"), "periodic", 500_000 * self.batches]

    def wait_until_idle(self) -> None:
        self.child.stdout.next("ready")

    def work(self) -> str:
        self.child.send("go")
        return self.child.stdout.next("sites")
