"""How long each format takes for a very large recording, and for a tenth of it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness.browser import chromium, open_report
from harness.lab import GCTRACE, Lab
from harness.large import write_large_recording

from ..table import Row

EXTENSIONS = (".txt", ".svg", ".folded", ".json.gz", ".html", ".pb.gz", ".trace.json")


def convert(lab: Lab, recording: Path, extension: str) -> tuple[float, float]:
    """CPU seconds and peak MiB. The peak would include ours, but for the shell in between."""
    output = recording.with_name(f"{recording.name[0]}{extension}")
    child = lab.start(["time", "-f", "%U %S %M", GCTRACE, "report", recording, "-o", output])
    assert child.finish() == 0, child.stderr.all()
    user, system, kib = map(float, child.stderr.all().split()[-3:])
    return user + system, kib / 1024


def measure(_: float) -> Iterator[Row]:
    with Lab() as lab:
        large, small = lab.directory / "large.json.gz", lab.directory / "small.json.gz"
        write_large_recording(large, stacks=100_000, pauses=1_000_000)
        write_large_recording(small, stacks=10_000, pauses=100_000)
        for extension in EXTENSIONS:
            seconds, mib = convert(lab, large, extension)
            yield Row(
                f"100,000 stacks, a million pauses to {extension}",
                f"{seconds:.1f} s, {mib:.0f} MiB",
                "≤ 3 s, ≤ 500 MiB",
                seconds <= 3 and mib <= 500,
                f"a tenth of them: {convert(lab, small, extension)[0]:.2f} s",
            )
        with chromium() as browser:
            times = []
            for name in ("s.html", "l.html"):
                started = time.monotonic()
                open_report(browser, lab.directory / name)
                times.append(time.monotonic() - started)
    tenth = f"a tenth of them: {times[0]:.2f} s"
    yield Row("  the page opens in", f"{times[1]:.1f} s", "≤ 2 s", times[1] <= 2, tenth)


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"reports": measure}
