"""Whether the budget holds across many processes, and across many threads."""

import shutil
import signal
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.child import Argument
from harness.lab import Lab, Unavailable, built, installations
from harness.programs import Program
from harness.tracer import attach

from ..overhead import Pair, batches_for
from ..table import Row

# The budget, and a point for starting and for noise.
LIMIT = 1.03
CLIENTS = 16
# PostgreSQL refuses to run as root.
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")


def postgres_program(name: str) -> Path:
    """Debian keeps the server off the PATH."""
    servers = [*Path("/usr/lib/postgresql").glob("*/bin/postgres"), *installations("postgres")]
    if not servers:
        raise Unavailable("PostgreSQL is not installed")
    return servers[0].with_name(name)


class Postgres(Program):
    """It listens on a socket in its own directory, and its CPU time has that of its children."""

    name = f"postgres, {CLIENTS} writers"
    script = "simple-update"
    transactions = 10  # of each client, in a batch

    def run(self, *command: Argument) -> str:
        child = self.lab.start(command)
        assert child.finish() == 0, child.stderr.all()
        return child.stdout.all()

    def command(self) -> list[Argument]:
        for directory in (self.lab.directory, self.library.parent):
            directory.chmod(0o755)
        shutil.chown(self.directory, "nobody")
        data = self.directory / "data"
        self.run(*AS_NOBODY, postgres_program("initdb"), "--no-sync", "--locale=C", data)
        settings = ["--listen_addresses=", "--fsync=off", "--autovacuum=off"]
        return [*AS_NOBODY, postgres_program("postgres"), "-D", data, "-k", data, *settings]

    def pgbench(self, *options: Argument) -> str:
        server: list[Argument] = ["-h", self.directory / "data", "-U", "nobody", "postgres"]
        return self.run(postgres_program("pgbench"), *options, *server)

    def wait_until_idle(self) -> None:
        self.child.stderr.next("ready to accept connections")
        self.pgbench("--initialize")

    def work(self) -> str:
        count = self.transactions * self.batches
        return self.pgbench("--no-vacuum", "-b", self.script, "-c", CLIENTS, "-t", count)

    def finish(self) -> int:
        self.child.signal(signal.SIGTERM)
        return super().finish()


class ReadPostgres(Postgres):
    name = f"postgres, {CLIENTS} readers"
    script = "select-only"
    transactions = 60


class Threads(Program):
    """Ends with its work."""

    name = "2,000 threads, all busy"
    busy = 2000

    def command(self) -> list[Argument]:
        return [built("thread_pool"), 2000, self.busy, 500 * self.batches]

    def wait_until_idle(self) -> None:
        self.child.stdout.next("ready")

    def work(self) -> str:
        self.child.send("go")
        return self.child.stdout.next("done")


class IdleThreads(Threads):
    name = "2,000 threads, 8 busy"
    busy = 8


def measure(kind: type[Program], seconds: float) -> Iterator[Row]:
    with Lab() as lab:
        batches = batches_for(lab, kind, seconds)
        control = Pair(lab, kind, batches)
        control.run()

        traced = Pair(lab, kind, batches)
        tracer = attach(lab, traced.subject.pid, "--children")
        traced.run()
        overhead = tracer.finish().json["overhead"]

    ratio = traced.ratio(tracer.child.cpu_seconds)
    in_probes = overhead["alloc_probe_ns"] + overhead["pause_probe_ns"]
    own_account = (overhead["tracer_ns"] + in_probes) / (overhead["target_ns"] - in_probes)
    yield Row(
        f"{kind.name}: CPU over untraced, {traced.reference.child.cpu_seconds:.1f} s",
        f"{ratio:.3f}",
        f"≤ {LIMIT}",
        ratio <= LIMIT,
        f"by its own account {1 + own_account:.3f}",
    )
    yield Row(
        "  without gctrace's own CPU",
        f"{traced.ratio():.3f}",
        beside=f"control {control.ratio():.3f}",
    )


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "postgres": partial(measure, Postgres),
    "postgres-reads": partial(measure, ReadPostgres),
    "threads": partial(measure, Threads),
    "threads-idle": partial(measure, IdleThreads),
}
