"""GHC's pauses and heap, against the runtime's own account."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.lab import Unavailable, built, installations
from harness.tracer import EVERY_STACK, EXACT, attach, launch
from harness.workload import Workload

WITH_SYMBOLS = ["plain", "threaded", "dynamic", "8.10"]
# Two capabilities, but one collecting thread: more would spin for each other on a busy machine.
TWO_THREADS = ("-N2", "-qg")
SCRIPT = Path(__file__).parents[2] / "tools" / "packages.sh"


@dataclass
class Account:
    """What +RTS -s prints."""

    text: str

    def bytes(self, what):
        return int(re.search(rf"([\d,]+) bytes {what}", self.text)[1].replace(",", ""))

    def generations(self):
        """The count and the elapsed seconds of each."""
        rows = re.findall(r"Gen +\d+ +(\d+) colls,.*?s +([\d.]+)s", self.text)
        return [(int(count), float(seconds)) for count, seconds in rows]

    def last_live(self, generation):
        """From the lines that -S adds."""
        return int(re.findall(rf"^ *\d+ +\d+ +(\d+) .*Gen: +{generation}\)", self.text, re.M)[-1])


def run(lab, command, *rts_options):
    path = lab.new_directory() / "account"
    tracer = launch(lab, [*command, "+RTS", f"-S{path}", *rts_options], *EXACT)
    # Without input, a workload does not wait.
    tracer.child.finish()
    return tracer.finish(), Account(path.read_text()), tracer


def assert_agrees(recording, account):
    pauses = recording.pauses("ghc")
    *young, (majors, _) = account.generations()

    assert "collection" not in pauses
    assert pauses.get("minor", {"count": 0})["count"] == sum(count for count, _ in young)
    assert pauses["major"]["count"] == majors
    assert pauses["major"]["live_bytes"] == account.last_live(len(young))
    assert sum(row.get("copied_bytes") or 0 for row in pauses.values()) == account.bytes("copied")
    assert recording.heap_of("ghc")["bytes"] == pytest.approx(account.bytes("allocated"), rel=0.01)


@pytest.mark.parametrize(
    "way, options",
    [
        ("plain", ()),
        ("plain", ("-G1",)),
        ("plain", ("-G3",)),
        ("threaded", ("-N2",)),
        ("dynamic", TWO_THREADS),
        ("stripped", TWO_THREADS),
        ("8.10", TWO_THREADS),
    ],
)
@pytest.mark.alone
def test_pauses_equal_the_runtimes_own(lab, way, options):
    command = [built(f"ghc_sites-{way}"), "keep", 10]
    lab.favour()
    recording, account, _ = run(lab, command, "-A4m", *options)
    rows = recording.pauses("ghc").values()
    # The runtime's clock starts once the threads have stopped.
    collecting_ns = sum(row["total_ns"] - (row.get("stop_ns") or 0) for row in rows)

    assert_agrees(recording, account)
    assert all(bool(row.get("stop_ns")) == (way != "plain") for row in rows)
    assert collecting_ns / 1e9 == pytest.approx(
        sum(seconds for _, seconds in account.generations()), rel=0.05, abs=0.01
    )


@pytest.mark.parametrize("way", ["threaded", "stripped"])
def test_the_nonmoving_collector_pauses_only_to_synchronise(lab, way):
    recording, account, _ = run(lab, [built(f"ghc_sites-{way}"), "keep", 10], "-xn")
    syncs = [float(seconds) for seconds in re.findall(r"# sync +([\d.]+)", account.text)]
    pauses = recording.pauses("ghc")

    assert_agrees(recording, account)
    assert set(pauses) == {"minor", "major", "nonmoving-sync"}
    assert pauses["nonmoving-sync"]["count"] == len(syncs)


@pytest.mark.parametrize("index", [0, 1], ids=["debian", "conda"])
def test_a_stripped_shellcheck_gets_pauses_and_a_total(lab, index):
    programs = installations("shellcheck")
    if index >= len(programs):
        raise Unavailable("that shellcheck is not installed")
    tracer = launch(lab, [programs[index], *[SCRIPT] * 5, "+RTS", "-S"], *EXACT)
    recording = tracer.finish()

    assert_agrees(recording, Account(tracer.said()))
    assert "no stacks: it is stripped" in tracer.said()


def sample(lab, way, scene, rounds, *rts_options, options=EVERY_STACK):
    workload = Workload(lab, f"ghc_sites-{way}", scene, rounds, "+RTS", "-A256k", *rts_options)
    tracer = attach(lab, workload.pid, *options)
    workload.go()
    allocated = workload.message("bytes")["bytes"]
    recording = tracer.stop()

    assert recording.heap_of("ghc")["bytes"] == pytest.approx(allocated, rel=0.01)
    return recording


def haskell_stacks(recording):
    return {
        stack: size
        for stack, size in recording.stacks().items()
        if re.search(r"nursery|large, ", stack[-1])
    }


def assert_three_to_one(recording):
    sites = recording.under(["Sites.three", "Sites.one"])

    assert sites["Sites.three"] / sum(sites.values()) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("way", WITH_SYMBOLS)
def test_sites_get_their_shares_under_their_own_names(lab, way):
    recording = sample(lab, way, "shares", 4000)
    stacks = haskell_stacks(recording)

    assert_three_to_one(recording)
    assert any(stack[-2] == "Sites.one" and "nursery, 64 B" in stack[-1] for stack in stacks)
    assert not any("[truncated]" in stack for stack in stacks)


def test_each_capability_is_sampled(lab):
    recording = sample(lab, "threaded", "shares", 4000, *TWO_THREADS)

    assert_three_to_one(recording)
    assert sum(recording.under(["Sites.three", "Sites.one"]).values()) == pytest.approx(
        recording.heap_of("ghc")["bytes"], rel=0.02
    )


def test_a_stack_is_followed_through_its_chunks(lab):
    stacks = haskell_stacks(sample(lab, "threaded", "deep", 3))
    deep = [stack for stack in stacks if stack[-2] == "Sites.three"]

    assert deep
    assert all(stack.count("Sites.<+>") in (1, 2) and "[truncated]" not in stack for stack in deep)


@pytest.mark.parametrize("way", ["plain", "dynamic", "8.10"])
def test_pinned_and_large_objects(lab, way):
    rounds = 4000
    recording = sample(lab, way, "arrays", rounds)
    stacks = haskell_stacks(recording)

    def total(kind, *frames):
        return sum(
            size
            for stack, size in stacks.items()
            if kind in stack[-1]
            # The body of a function may be a numbered copy.
            and tuple(frame.rstrip("1") for frame in stack[-1 - len(frames) : -1]) == frames
        )

    pinned = total("nursery, near newPinnedByteArray#", "Sites.pinned")
    large = total("large, 64-128 KiB", "Sites.large", "newByteArray#")
    large_pinned = total("large, 16-32 KiB", "Sites.largePinned", "newPinnedByteArray#")

    assert pinned == pytest.approx(rounds * 99.5 * 1008, rel=0.1)
    assert large == pytest.approx(rounds / 20 * 100_000, rel=0.2)
    assert large == pytest.approx(5 * large_pinned, rel=0.005)


def test_an_unknown_version_gets_pauses_and_no_guess(lab):
    program = Path(shutil.copy(built("ghc_sites-plain"), lab.new_directory()))
    program.write_bytes(re.sub(rb"\0\d\.0\.2\0", b"\x007.0.2\0", program.read_bytes()))
    recording, account, tracer = run(lab, [program, "keep", 3])
    pauses = recording.pauses("ghc")

    assert list(pauses) == ["collection"]
    assert pauses["collection"]["count"] == sum(count for count, _ in account.generations())
    assert not [heap for heap in recording.heaps() if heap["runtime"] == "ghc"]
    assert "GHC's version is 7.0.2" in tracer.said()
