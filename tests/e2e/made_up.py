"""Made-up recordings, written from docs/format.md, and a way to run `gctrace report` on them."""

import json
import os
import subprocess
from pathlib import Path

GCTRACE = Path(os.environ.get("GCTRACE_BUILD", Path(__file__).parents[2] / "build")) / "gctrace"

# Each name as a target might have it, and as every report must show it.
HOSTILE = {
    "</script><img src=x onerror=alert(1)>": "</script><img src=x onerror=alert(1)>",
    "]]><!-- &amp; %s%n": "]]><!-- &amp; %s%n",
    "\"double\" 'single' \\": "\"double\" 'single' \\",
    "[u8; 4]": "[u8; 4]",
    "two\nlines 1": "two\\x0alines 1",
    "\x1b[2J\x9b": "\\x1b[2J\\xc2\\x9b",
    "\u202eevil\uffff": "\\xe2\\x80\\xaeevil\\xef\\xbf\\xbf",
}


class Recording:
    """Stacks are tuples of names, the root first."""

    def __init__(self, unix_seconds=1_700_000_000):
        self.strings = {"": 0}
        self.nodes = {(0, 0): 0}
        self.fields = {
            "format": "gctrace",
            "version": 1,
            "duration_ns": 2_000_000_000,
            "start": {"monotonic": [31_536_000, 1], "unix": [unix_seconds, 999]},
            "processes": [],
            "lost": {"pauses": 0, "samples": 0, "truncated_stacks": 0},
        }

    def stack(self, names):
        node = 0
        for name in names:
            frame = self.strings.setdefault(name, len(self.strings))
            node = self.nodes.setdefault((node, frame), len(self.nodes))
        return node

    def sites(self, amounts, amount_key, count_key):
        ones = [1] * len(amounts)
        stacks = [self.stack(names) for names in amounts]
        return {"stack": stacks, amount_key: [*amounts.values()], count_key: ones, "samples": ones}

    def process(self, comm="app", allocated=None, paused=None, **heap_fields):
        """`allocated` maps stacks to bytes, and `paused` to the length of one pause each."""
        process = {
            "pid": 100 + len(self.fields["processes"]),
            "comm": comm,
            "runtimes": [{"name": "toy", "version": "1.0"}],
            "pauses": [],
            "allocations": [],
        }
        if allocated is not None:
            heap = {"runtime": "toy", "method": "every-call", "estimated": False}
            heap.update(bytes=sum(allocated.values()), objects=len(allocated))
            heap.update(samples=len(allocated), sites=self.sites(allocated, "bytes", "objects"))
            process["allocations"].append({**heap, **heap_fields})
        if paused:
            lengths, count = [*paused.values()], len(paused)
            kind = {"runtime": "toy", "kind": "minor", "count": count}
            kind.update(total_ns=sum(lengths), max_ns=max(lengths))
            kind.update(histogram={"low_ns": lengths, "count": [1] * count})
            process["pauses"].append({**kind, "sites": self.sites(paused, "total_ns", "count")})
            process["longest"] = {
                "kind": [0] * count,
                "tid": [process["pid"]] * count,
                "start_ns": [500_000_000 + 100_000_000 * i for i in range(count)],
                "length_ns": lengths,
                "own_ns": lengths,
                "stack": [self.stack(names) for names in paused],
            }
        self.fields["processes"].append(process)
        return self

    def add_heap(self, runtime, counts, interval=1 << 20):
        """Gives the last process another heap. `counts` maps stacks to samples."""
        heap = {"runtime": runtime, "method": "every-call", "estimated": False}
        sizes = {stack: n * interval for stack, n in counts.items()}
        heap.update(bytes=sum(sizes.values()), sites=self.sites(sizes, "bytes", "objects"))
        self.fields["processes"][-1]["allocations"].append(share_out(heap, counts, interval))
        return self

    @property
    def heap(self):
        return self.fields["processes"][-1]["allocations"][0]

    def timeline(self, starts_ns, **fields):
        """Lists a pause of the first process for each start."""
        zeroes, lengths = [0] * len(starts_ns), [1000] * len(starts_ns)
        columns = dict.fromkeys(("process", "kind", "tid", "stack"), zeroes)
        columns.update(start_ns=starts_ns, length_ns=lengths, own_ns=lengths)
        self.fields["timeline"] = {**columns, **fields}
        return self

    def document(self):
        count = len(self.strings)
        frames = {key: [0] * count for key in ("module", "file", "line", "inlined")}
        return {
            **self.fields,
            "strings": [*self.strings],
            "frames": {**frames, "name": [*range(count)], "address": ["0"] * count},
            "stacks": {
                "parent": [parent for parent, _ in self.nodes],
                "frame": [frame for _, frame in self.nodes],
            },
        }

    def save(self, path):
        path.write_text(json.dumps(self.document()))
        return path


def typical(**heap_fields):
    allocated = {
        ("main", "parse", "read_token", "malloc"): 3_000_000,
        ("main", "render", "operator new(unsigned long)", "malloc"): 1_000_000,
    }
    paused = {("main", "parse", "collect"): 22_000_000, ("main", "render", "collect"): 300_000}
    return Recording().process("app", allocated, paused, **heap_fields)


def share_out(heap, counts, interval):
    """Each sample stands for `interval` bytes of small blocks."""
    samples = [*counts.values()]
    heap.update(samples=sum(samples), objects=sum(samples) * interval // 16)
    heap["sites"].update(
        samples=samples,
        objects=[n * interval / 16 for n in samples],
        variance=[n * interval * (interval - 16) for n in samples],
    )
    return heap


def sampled(counts, interval=1 << 20, **heap_fields):
    """`counts` maps stacks to samples."""
    recording = Recording()
    recording.process("app", {stack: n * interval for stack, n in counts.items()}, **heap_fields)
    share_out(recording.heap, counts, interval)
    return recording


def hostile():
    recording = Recording()
    recording.fields["notes"] = [*HOSTILE]
    stacks = {("main", name, "leaf"): 1000 for name in HOSTILE}
    return recording.process("<b>;\x1b", stacks, stacks)


def gctrace(*arguments, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    inherited = {key: value for key, value in os.environ.items() if key[:5] != "SUDO_"}
    environment = {**inherited, "TZ": "UTC", "NO_COLOR": "", "TERM": "xterm", **(env or {})}
    command = [GCTRACE.absolute(), *arguments]
    return subprocess.run(command, env=environment, encoding="utf-8", timeout=120, **options)


def report(*arguments, **options):
    return gctrace("report", *arguments, **options)


def shown(*arguments, **options):
    result = report(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
