"""V8's pauses and heap, against --trace-gc-nvp and functions whose shares are known."""

from collections import Counter

import pytest

from harness.child import wait_until
from harness.tracer import EXACT, attach, launch
from harness.v8 import SCRIPTS, Script, command, node, nodes

SITES = SCRIPTS / "sites.js"
THOROUGH = ("--method", "refill", "--interval", "64K")
# A thousand refills for each 256 MB, however V8 would have sized its young generation.
SMALL_NURSERY = ["--max-semi-space-size=4"]

each_node = pytest.mark.parametrize("major", list(nodes()) or [None])


def trace(lab, major, mode, rounds, *options, flags=()):
    script = Script(lab, command(node(major), "sites.js", mode, rounds, options=flags))
    tracer = attach(lab, script.pid, *(options or THOROUGH))
    collections = script.work()
    return tracer.stop(), collections


def line_of(text):
    lines = SITES.read_text().splitlines()
    return 1 + [text in line for line in lines].index(True)


def stacks_under(recording, function, runtime="v8"):
    stacks = recording.heap_sites(runtime)
    return Counter({s: size for s, size in stacks.items() if any(f.name == function for f in s)})


def assert_counts_agree(rows, collections):
    counts = {row["kind"]: row["count"] for row in rows if row["kind"] in ("minor", "major")}

    assert counts == Counter(collection.kind for collection in collections)


def assert_bytes_agree(recording, collections):
    allocated = sum(collection.allocated for collection in collections)

    assert recording.heap_of("v8")["bytes"] == pytest.approx(allocated, rel=0.1)


def assert_three_to_one(recording):
    three, one = (stacks_under(recording, name).total() for name in ("three", "one"))

    assert three / (three + one) == pytest.approx(0.75, abs=0.05)
    assert three + one == pytest.approx(recording.heap_of("v8")["bytes"], rel=0.15), recording.lost


@each_node
def test_pauses_are_those_of_the_log_and_old_objects_count(lab, major):
    lab.favour()
    script = Script(lab, command(node(major), "sites.js", "churn", 40))
    tracer = attach(lab, script.pid, *THOROUGH)
    collections = script.work()
    recording = tracer.stop()
    pauses = recording.pauses("v8")

    assert_counts_agree(pauses.values(), collections)
    # Once objects get old, Node 18 and 20 log more bytes than were allocated.
    assert recording.heap_of("v8")["bytes"] == pytest.approx(script.result * 56, rel=0.1)
    for kind in ("minor", "major"):
        logged = [collection.pause_ns for collection in collections if collection.kind == kind]
        # The log has tenths of a millisecond.
        assert pauses[kind]["total_ns"] == pytest.approx(
            sum(logged), rel=0.05, abs=5e4 * len(logged)
        )
    assert pauses["incremental"]["count"] >= max(sum(c.steps for c in collections), 1)
    assert stacks_under(recording, "tenured").total() == pytest.approx(40 * 1e5 * 56, rel=0.1)
    assert any("tenured" in stack for stack in recording.stacks("pause-time"))
    assert "laid out" not in recording.report("txt")


@each_node
@pytest.mark.parametrize(
    "flags, rounds", [(["--jitless"], 12_000), ([], 40_000)], ids=["interpreter", "compilers"]
)
def test_functions_get_their_shares_and_lines(lab, major, flags, rounds):
    recording, collections = trace(lab, major, "mixed", rounds, flags=[*SMALL_NURSERY, *flags])
    ((heaviest, _),) = stacks_under(recording, "three").most_common(1)

    assert_bytes_agree(recording, collections)
    assert_three_to_one(recording)
    assert heaviest[0].name.startswith("young, ")
    assert [frame[:3] for frame in heaviest if frame.name in ("three", "mixed")][:2] == [
        ("three", str(SITES), line_of("function three")),
        ("mixed", str(SITES), line_of("function mixed")),
    ]
    assert recording.lost["truncated_stacks"] == 0


@each_node
def test_large_objects_builtins_and_buffers_have_their_functions(lab, major):
    rounds = 100
    recording, _ = trace(lab, major, "spaces", rounds, *EXACT, "--interval", "32K")
    large = stacks_under(recording, "large")

    assert large.total() == pytest.approx(rounds << 20, rel=0.05)
    assert large.most_common(1)[0][0][0].name == "large, 1-2 MiB"
    assert any("JsonParse" in f.name for stack in stacks_under(recording, "parse") for f in stack)
    assert stacks_under(recording, "buffers", "glibc").total() == pytest.approx(
        rounds << 20, rel=0.05
    )


@each_node
def test_names_are_those_that_v8_gives(lab, major):
    recording, _ = trace(lab, major, "names", 5000, flags=["--jitless"])
    ((heaviest, _),) = recording.heap_sites("v8").most_common(1)
    names = [frame.name for frame in heaviest]
    start = names.index("Shape")

    assert names[start : start + 6] == [
        "Shape",
        "größe",
        "面積",
        "library.inferred",
        "crowded",
        f"(anonymous sites.js:{line_of('forEach')})",
    ]


@each_node
def test_a_stack_that_is_too_deep_keeps_its_leaf_end(lab, major):
    recording, _ = trace(lab, major, "deep", 2000)
    ((heaviest, _),) = stacks_under(recording, "three").most_common(1)
    names = [frame.name for frame in heaviest]

    assert names[-1] == "[truncated]"
    assert set(names[names.index("mixed") + 1 : -1]) == {"descend"} and len(names) > 200


@each_node
def test_workers_are_covered(lab, major):
    recording, collections = trace(lab, major, "workers", 20_000, flags=SMALL_NURSERY)
    (process,) = recording.processes()

    assert_counts_agree(process["pauses"], collections)
    assert_three_to_one(recording)


def test_a_child_is_covered(lab):
    script = Script(lab, command(node(), "sites.js", "forks", 5000))
    tracer = attach(lab, script.pid, "--children", *THOROUGH)
    script.child.send("go")
    child = script.ready()
    wait_until(
        lambda: any(p["allocations"] for p in tracer.checkpoint().processes(pid=child)),
        "the child is traced",
    )
    collections = script.work()
    (process,) = tracer.stop().processes(pid=child)

    # Its first collection may have been seen too.
    minor = [collection for collection in collections if collection.kind == "minor"]
    assert {row["kind"]: row["count"] for row in process["pauses"]}["minor"] - len(minor) in (0, 1)
    assert len(minor) > 5


def test_a_launched_program_has_its_names_to_the_end(lab):
    program = "function brief() { return new Array(5e6).fill(0); } brief();"
    recording = launch(lab, [node(), "-e", program], *THOROUGH).finish()

    assert stacks_under(recording, "brief").total() == pytest.approx(40e6, rel=0.02)
