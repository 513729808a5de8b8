"""Profiles as `go tool pprof` reads them, from a file or a URL."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from .lab import installed


def pprof(source: Path | str, *options: str) -> str:
    command = [str(installed("go")), "tool", "pprof", "-symbolize=none", *options, str(source)]
    with tempfile.TemporaryDirectory() as downloads:
        environment = {**os.environ, "PPROF_TMPDIR": downloads}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True
        ).stdout


def pprof_total(source: Path | str, sample_type: str, *options: str) -> int:
    unit = {"space": "B", "time": "ns"}.get(sample_type.split("_")[-1], "minimum")
    top = pprof(
        source, "-top", f"-sample_index={sample_type}", f"-unit={unit}", "-nodefraction=0", *options
    )
    match = re.search(r"accounting for (\d+)", top)
    assert match, top
    return int(match[1])


def pprof_samples(source: Path | str) -> dict[tuple[str, ...], list[int]]:
    """The values of each sample, which Alloy knows by its addresses and labels alone."""
    samples, locations = pprof(source, "-raw").split("Samples:\n")[1].split("Locations\n")
    addresses = dict(re.findall(r"^ *(\d+): (0x\w+)", locations.split("Mappings")[0], re.M))
    found: dict[tuple[str, ...], list[int]] = {}
    for values, stack, labels in re.findall(
        r"^([ \d]+):([ \d]*)\n((?: +[a-z].*\n)*)", samples, re.M
    ):
        key = (*(addresses[location] for location in stack.split()), *labels.split())
        numbers = [int(value) for value in values.split()]
        found[key] = [a + b for a, b in zip(numbers, found.get(key, [0] * len(numbers)))]
    return found
