"""HotSpot's pauses and heap, against -Xlog:safepoint, ThreadMXBean and its own stack traces."""

import re
import subprocess
from collections import defaultdict

import pytest

from harness.jvm import Java, command, java_home
from harness.tracer import attach, launch

VERSIONS = [17, 25]
# A stack for most TLABs, of which there are some 16,000 for each GB.
THOROUGH = ("--method", "refill", "--interval", "128K")
SMALL_TLABS = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TLABSize=64k", "-XX:-ResizeTLAB"]
HIDDEN_FRAMES = r"\$\$Lambda|Thread.runWith|Continuation.enter|VThreadContinuation"

each_version = pytest.mark.parametrize("version", VERSIONS)

CONCURRENT_KINDS = {
    "G1PauseRemark": "remark",
    "G1PauseCleanup": "cleanup",
    "ZMarkStart": "mark-start",
    "ZMarkEnd": "mark-end",
    "ZRelocateStart": "relocate-start",
    "ZMarkStartYoung": "young-mark-start",
    "ZMarkEndYoung": "young-mark-end",
    "ZRelocateStartYoung": "young-relocate-start",
    "ZMarkStartYoungAndOld": "old-mark-start",
    "ZMarkEndOld": "old-mark-end",
    "ZRelocateStartOld": "old-relocate-start",
    "ShenandoahInitMark": "init-mark",
    "ShenandoahFinalMarkStartEvac": "final-mark",
    "ShenandoahInitUpdateRefs": "init-update-refs",
    "ShenandoahFinalUpdateRefs": "final-update-refs",
    "ShenandoahFinalRoots": "final-roots",
    "ShenandoahDegeneratedGC": "degenerated",
}


def kind_of(safepoint):
    """None if it is not for the collector."""
    if safepoint.operation in CONCURRENT_KINDS:
        return CONCURRENT_KINDS[safepoint.operation]
    if "Pause Full" in safepoint.collections:
        return "full"
    if "Pause Young" in safepoint.collections:
        return "young"
    return "thread-dump" if safepoint.operation == "ThreadDump" else None


def trace(lab, words, *options):
    java = Java(lab, words)
    tracer = attach(lab, java.pid, *options)
    counters = java.work()
    recording = tracer.stop()
    assert java.child.finish() == 0, java.child.stderr.all()
    return recording, counters


def stacks_under(recording, method, runtime="jvm"):
    stacks = recording.heap_sites(runtime)
    return {s: size for s, size in stacks.items() if any(f.name == method for f in s)}


def shares(recording, *methods):
    total = recording.heap_sites("jvm").total()
    return [sum(stacks_under(recording, method).values()) / total for method in methods]


def classes_under(recording, method):
    return {stack[0].name for stack in stacks_under(recording, method)}


def assert_three_to_one(recording, counters):
    assert recording.heap_of("jvm")["bytes"] == pytest.approx(counters["bytes"], rel=0.01)
    assert shares(recording, "Sites.three", "Sites.one") == pytest.approx([0.75, 0.25], abs=0.05)
    assert classes_under(recording, "Sites.one") == {"Sites$One"}


def stacks_like_own(recording, counters):
    """Those of the main site, all of which must be as the JVM gave it, but for hidden frames."""
    stacks = [s[1:] for s in recording.heap_sites("jvm") if s[0].name == "Sites$Three"]
    assert stacks
    for stack in stacks:
        shown = [frame for frame in stack if not re.search(HIDDEN_FRAMES, frame.name)]
        assert [[frame.name, frame.line] for frame in shown] == counters["stack"]
    return stacks


@each_version
@pytest.mark.parametrize(
    "collector, expected",
    [
        ("G1", {"young", "full"}),
        ("Parallel", {"young", "full"}),
        ("Serial", {"young", "full"}),
        ("Z", {"mark-start", "mark-end", "relocate-start"}),
        ("Shenandoah", {"init-mark", "final-mark"}),
    ],
)
def test_every_safepoint_has_the_kind_and_times_of_the_log(lab, version, collector, expected):
    options = [f"-XX:+Use{collector}GC", "-Xms96m", "-Xmx96m"]
    if version == 17:
        # Or one might come between the attach and the reading of the log.
        options += ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"]
    java = Java(lab, command(version, "Sites", "collections", 150, options=options))
    tracer = attach(lab, java.pid, "--method", "refill")
    earlier = len(java.safepoints())
    counters = java.work()
    assert java.child.finish() == 0
    recording = tracer.finish()

    logged = defaultdict(list)
    for safepoint in java.safepoints()[earlier:]:
        logged[kind_of(safepoint)].append(safepoint)
    rest = logged.pop(None, [])
    (process,) = recording.processes()
    others = {row["kind"]: row for row in process["other_stops"]}
    traced = {**recording.pauses("jvm"), "thread-dump": others.pop("thread-dump")}

    assert {k: (row["count"], row["total_ns"], row["stop_ns"]) for k, row in traced.items()} == {
        kind: (len(all_), sum(s.total_ns for s in all_), sum(s.stop_ns for s in all_))
        for kind, all_ in logged.items()
    }
    assert sum(row["count"] for row in others.values()) == len(rest)
    assert {kind.removeprefix("old-") for kind in traced} >= expected
    assert recording.heap_of("jvm")["bytes"] == pytest.approx(counters["bytes"], rel=0.05)
    assert recording.lost["pauses"] == 0


@each_version
def test_a_pause_has_the_stack_that_asked_for_it(lab, version):
    options = ["-Xmx96m", "-XX:+UseParallelGC"]
    words = command(version, "Sites", "collections", 60, options=options)
    recording, _ = trace(lab, words, "--only", "pauses")
    full = recording.pauses("jvm")["full"]
    (stack,) = recording.sites(full, "count")

    assert re.fullmatch(r"\[safepoint Parallel(GCSystemGC|GCCollect)\]", stack[0].name)
    assert [frame.name for frame in stack[1:5]] == [
        "java.lang.Runtime.gc",
        "java.lang.System.gc",
        "Sites.collect",
        "Sites.collections",
    ]
    # The thread that is timed only waits for the workers.
    assert "on the CPU" not in recording.report("txt")


@each_version
@pytest.mark.parametrize(
    "execution, megabytes",
    [("-Xint", 160), ("-XX:TieredStopAtLevel=1", 200), ("-XX:-TieredCompilation", 200)],
    ids=["interpreter", "C1", "C2"],
)
def test_sites_get_their_shares_classes_and_stacks(lab, version, execution, megabytes):
    words = command(
        version, "Sites", "mixed", megabytes, options=[*SMALL_TLABS, execution, "-Xbatch"]
    )
    recording, counters = trace(lab, words, *THOROUGH)
    stacks = stacks_like_own(recording, counters)

    assert_three_to_one(recording, counters)
    assert any(stack[0].inlined for stack in stacks) == (execution != "-Xint")
    assert {stack[0].file for stack in stacks} == {"Sites.java"}
    assert recording.lost["truncated_stacks"] == 0


@each_version
def test_threads_that_come_and_go_are_counted(lab, version):
    options = [*SMALL_TLABS, "-XX:-UseSerialGC", "-XX:+UseG1GC"]
    words = command(version, "Sites", "threads", 240, options=options)
    recording, counters = trace(lab, words, *THOROUGH)

    # The JVM's own total leaves out a thread that has been joined and has not yet gone.
    assert_three_to_one(recording, {"bytes": 240 << 20})
    for stack in stacks_like_own(recording, counters):
        assert (stack[-1].name, stack[-1].file) == ("java.lang.Thread.run", "java/lang/Thread.java")


@each_version
def test_the_first_object_after_a_collection_stands_for_itself(lab, version):
    options = [*SMALL_TLABS, "-XX:TLABSize=160k"]
    words = command(version, "Sites", "pool", 60, options=options)
    recording, _ = trace(lab, words, "--method", "refill", "--interval", "16K")
    head, rest = shares(recording, "Sites.head", "Sites.round")

    assert head < 0.02 and rest > 0.85


def test_a_heap_inspection_that_collects_is_a_full_pause(lab):
    java = Java(lab, command(17, "Sites", "mixed", 1, options=SMALL_TLABS))
    tracer = attach(lab, java.pid, "--only", "pauses")
    histogram = [java_home(17) / "bin/jcmd", str(java.pid), "GC.class_histogram"]
    for options in ([], ["-all"]):
        subprocess.run([*histogram, *options], check=True, capture_output=True)
    recording = tracer.stop()
    (process,) = recording.processes()
    others = {row["kind"]: row["count"] for row in process["other_stops"]}

    assert recording.pauses("jvm")["full"]["count"] == 1
    assert others["heap-inspection"] == 1


def test_a_virtual_thread_has_a_stack_of_its_own(lab):
    options = [*SMALL_TLABS, "-XX:+UseCompactObjectHeaders"]
    recording, _ = trace(lab, command(25, "Sites", "virtual", 60, options=options), *THOROUGH)
    stacks = stacks_under(recording, "Sites.three")

    assert {stack[-1].name for stack in stacks} == {"jdk.internal.vm.Continuation.enter"}
    assert recording.lost["truncated_stacks"] == 0


@pytest.mark.parametrize(
    "options",
    [
        "-XX:+UseSerialGC -Xint",
        "-XX:+UseG1GC -XX:HeapBaseMinAddress=64g",
        "-XX:+UseParallelGC -XX:-UseCompressedOops -XX:-TieredCompilation",
        # It leaves stale pointers to the chunks that it moves.
        "-XX:+UseZGC -XX:+DisableExplicitGC",
        "-XX:+UseShenandoahGC -XX:TieredStopAtLevel=1",
    ],
    ids=lambda options: options.split()[0].removeprefix("-XX:+Use"),
)
def test_a_virtual_threads_frozen_frames_are_in_its_stack(lab, options):
    options = ["-Xmx1g", "-Xbatch", *options.split(), *SMALL_TLABS[2:]]
    words = command(25, "Sites", "frozen", 48, options=options)
    recording, counters = trace(lab, words, "--method", "refill", "--interval", "256K")

    for stack in stacks_like_own(recording, counters):
        assert stack[-1].name == "jdk.internal.vm.Continuation.enter"
    assert [name for name, _ in counters["stack"]].count("Sites.descend") == 121


@each_version
def test_generated_classes_have_the_same_names_in_every_run(lab, version):
    def names(*options):
        options = [*SMALL_TLABS, "-Xint", "-Dsun.reflect.noInflation=true", *options]
        words = command(version, "Sites", "generated", 8, options=options)
        stacks = stacks_under(trace(lab, words, *THOROUGH)[0], "Sites.makeGenerated")
        return [frame.name for frame in max(stacks, key=stacks.get)]

    plain = names()

    assert plain[0] == "Sites$$Lambda"
    assert {"jdk.proxy.$Proxy.run", "Sites$$Lambda.invoke"} < set(plain)
    assert names("-Ddetour=true") == plain


@each_version
@pytest.mark.parametrize("mode", ["initializer", "deoptimized"])
def test_stacks_pass_through_the_runtime_and_deoptimized_frames(lab, version, mode):
    options = [*SMALL_TLABS, "-Xbatch", "-XX:CompileCommand=dontinline,Sites::invalidate"]
    recording, counters = trace(
        lab, command(version, "Sites", mode, 30, options=options), *THOROUGH
    )

    stacks_like_own(recording, counters)
    assert recording.lost["truncated_stacks"] == 0


def test_objects_of_any_size_get_their_shares(lab):
    options = [*SMALL_TLABS, "-XX:TLABSize=256k"]
    recording, counters = trace(
        lab, command(17, "Sites", "sizes", 2000, options=options), *THOROUGH
    )

    assert recording.heap_of("jvm")["bytes"] == pytest.approx(counters["bytes"], rel=0.01)
    assert shares(recording, "Sites.round", "Sites.medium", "Sites.huge") == pytest.approx(
        [0.5, 0.25, 0.25], abs=0.03
    )
    assert classes_under(recording, "Sites.medium") == {"java.lang.String[]"}
    assert classes_under(recording, "Sites.huge") == {"byte[]"}


@pytest.mark.parametrize(
    "version, collector, megabytes",
    # Before 20, Serial and Parallel need no call for an object either, until eden is full.
    [(25, "G1", 400), (17, "Shenandoah", 400), (17, "Serial", 800), (17, "Parallel", 800)],
)
def test_a_jvm_with_no_tlabs_is_sampled(lab, version, collector, megabytes):
    options = ["-Xmx64m", f"-XX:+Use{collector}GC", "-XX:-UseTLAB"]
    options += ["-Xmn4m"] if collector in ("Serial", "Parallel") else []
    recording, counters = trace(lab, command(version, "Sites", "mixed", megabytes, options=options))
    three, one = shares(recording, "Sites.three", "Sites.one")

    assert recording.heap_of("jvm")["bytes"] == pytest.approx(counters["bytes"], rel=0.01)
    assert three + one > 0.9 and three > one > 0


@pytest.mark.parametrize("version, counters", [(17, "+"), (25, "+"), (25, "-")])
def test_an_unloaded_class_is_never_taken_for_its_successor(lab, version, counters):
    options = [*SMALL_TLABS, "-Xbatch", f"-XX:{counters}UsePerfData"]
    recording, answer = trace(lab, command(version, "Plugins", 60, options=options), *THOROUGH)

    assert answer["sum"] == 60 * 400 and answer["unloaded"] >= 59
    named = set()
    for caller in "AB":
        stacks = stacks_under(recording, f"Plugins.call{caller}")
        assert stacks
        for stack in stacks:
            plugins = {name for f in stack for name in re.findall(r"^Plugin[AB]\d+", f.name)}
            assert len(plugins) <= 1 and all(p.startswith(f"Plugin{caller}") for p in plugins)
            named |= plugins
    assert any(name.endswith("0059") for name in named)


@each_version
def test_malloc_is_put_down_to_the_java_code_that_called_it(lab, version):
    words = command(version, "Sites", "malloc", 100, options=SMALL_TLABS)
    recording, _ = trace(lab, words, "--budget", "none", "--interval", "1M")
    stacks = stacks_under(recording, "Java_java_util_zip_Deflater_init", "glibc")

    assert stacks
    for stack in stacks:
        names = [frame.name for frame in stack]
        assert names[names.index("[call from Java]") + 1] == "java.util.zip.Deflater.init"
        assert names[-4:] == ["Sites.compressors", "Sites.work", "Protocol.serve", "Sites.main"]


def test_a_launched_jvm_is_traced_from_its_start(lab):
    tracer = launch(lab, command(25, "Sites", "mixed", 200, options=SMALL_TLABS), *THOROUGH)
    tracer.child.send("go")
    total = int(re.findall(r'"total": (\d+)', tracer.child.stdout.next('"total"'))[0])
    recording = tracer.checkpoint()
    tracer.finish()

    assert_three_to_one(recording, {"bytes": total})
    assert {"name": "jvm", "version": "25"} in [
        {**runtime, "version": (runtime["version"] or "")[:2]}
        for runtime in recording.processes()[0]["runtimes"]
    ]


def libjvm():
    return (java_home(17) / "lib/server/libjvm.so").resolve()


def trace_with_library(lab, replacing, changed):
    words = command(17, "Sites", "collections", 30, options=["-XX:+UseSerialGC", "-Xshare:off"])
    return trace(lab, [*replacing(libjvm(), changed), *words])[0]


def test_an_unknown_layout_gets_pauses_and_no_guess(lab, replacing):
    changed = lab.changed_copy(libjvm(), b"_orig_pc_offset\0", b"_some_pc_offset\0")
    recording = trace_with_library(lab, replacing, changed)

    assert recording.pauses("jvm")["full"]["count"] == 3
    assert all(heap["runtime"] != "jvm" for heap in recording.heaps())
    assert "allocations on its heap are not traced" in recording.report("txt")


def test_a_stripped_jvm_is_said_to_be_so(lab, replacing):
    stripped = lab.new_directory() / "libjvm.so"
    sections = ["-R", ".gnu_debuglink", "-R", ".note.gnu.build-id"]
    subprocess.run(["strip", *sections, "-o", stripped, libjvm()], check=True)
    recording = trace_with_library(lab, replacing, stripped)

    assert not recording.pauses("jvm")
    assert "libjvm.so is stripped" in recording.report("txt")
