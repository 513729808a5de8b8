"""A running agent, and what its clients see."""

import gzip
import json
import re
import signal
import ssl
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from email.message import Message

from .child import PATIENCE_SECONDS, Argument, wait_until
from .isolated_lab import IsolatedLab
from .lab import GCTRACE
from .recording import Recording

SAMPLE = re.compile(r"gctrace_(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes


def fetch(
    url: str,
    headers: Mapping[str, str] | None = None,
    method: str = "GET",
    tls: ssl.SSLContext | None = None,
) -> Reply:
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    request = urllib.request.Request(url, headers=dict(headers or {}), method=method)
    try:
        with opener.open(request, timeout=60) as response:
            return Reply(response.status, response.headers, response.read())
    except urllib.error.HTTPError as refusal:
        return Reply(refusal.code, refusal.headers, refusal.read())


class Metrics:
    """One scrape. Names are without their prefix."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples = [
            (match[1], dict(LABEL.findall(match[2] or "")), float(match[3]))
            for match in map(SAMPLE.fullmatch, text.splitlines())
            if match
        ]

    def series(self, name: str, **wanted: str) -> list[tuple[dict[str, str], float]]:
        return [
            (labels, value)
            for its_name, labels, value in self.samples
            if its_name == name and wanted.items() <= labels.items()
        ]

    def sum(self, name: str, **wanted: str) -> float:
        return sum(value for _, value in self.series(name, **wanted))

    def counters(self) -> dict[str, float]:
        return {
            f"{name}{labels}": value
            for name, labels, value in self.samples
            if name.endswith(("_total", "_count", "_sum", "_bucket"))
        }


class Agent:
    """Once constructed, it is tracing and serving."""

    def __init__(
        self, isolated_lab: IsolatedLab, *options: Argument, wrapper: Sequence[Argument] = ()
    ) -> None:
        self.isolated_lab = isolated_lab
        self.child = isolated_lab.start(
            [*wrapper, GCTRACE, "agent", "--listen", "127.0.0.1:0", *options]
        )
        self.url = self.child.stderr.next("serving on ").split()[-1]
        self.address = self.url.split("//")[1]

    def get(self, path: str) -> bytes:
        reply = fetch(self.url + path)
        assert reply.status == 200, reply
        return reply.body

    def metrics(self) -> Metrics:
        return Metrics(self.get("/metrics").decode())

    def metrics_when(self, condition: Callable[[Metrics], object]) -> Metrics:
        seen = [self.metrics()]

        def holds() -> object:
            seen[0] = self.metrics()
            return condition(seen[0])

        try:
            wait_until(holds, "the metrics are as expected", patience=60)
        except TimeoutError as timeout:
            lines = [line for line in seen[0].text.splitlines() if not re.match("#|.*le=", line)]
            raise TimeoutError("\n".join(lines)) from timeout
        return seen[0]

    def wait_until_listing(self, pid: int) -> None:
        """Until its first runtime has probes. `pid` is its number in the isolated lab."""

        def has_runtime() -> object:
            reply = fetch(f"{self.url}/recording?pid={pid}")
            if reply.status != 200:
                return False
            return json.loads(gzip.decompress(reply.body))["processes"][0]["runtimes"]

        # Between two replies it reads all events, so the next is not of an earlier program.
        self.metrics()
        wait_until(has_runtime, f"process {pid} is traced", PATIENCE_SECONDS)

    def wait_until_tracing(self, pid: int) -> None:
        """Until all its runtimes have. It must have loaded all its code."""
        self.wait_until_listing(pid)
        self.metrics_when(lambda metrics: not metrics.sum("untraced_processes", reason="waiting"))

    def recording(self, query: str = "") -> Recording:
        path = self.isolated_lab.new_directory() / "recording.json.gz"
        path.write_bytes(self.get(f"/recording{query}"))
        return Recording(path)

    def stop(self) -> None:
        self.child.signal(signal.SIGTERM)
        assert self.child.finish() == 0, self.child.stderr.all()
