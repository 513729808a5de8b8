"""What the agent serves, against its workloads' own counts."""

import gzip
import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from harness.agent import Agent, Metrics, fetch
from harness.browser import open_report
from harness.child import PATIENCE_SECONDS, wait_until
from harness.host import patched_files
from harness.isolated_lab import Cgroups, inner_pid
from harness.lab import built, installed
from harness.ocaml import versions
from harness.pprof import pprof, pprof_samples, pprof_total
from harness.tracer import EVERY_STACK, EXACT
from harness.workload import Workload

OCAML = f"one_domain-{versions(4)[0]}"
TOY = ("--pause", "toy=collect")


def traced(agent, name, *arguments, **options):
    workload = Workload(agent.isolated_lab, name, *arguments, **options)
    agent.wait_until_tracing(inner_pid(workload.pid))
    return workload


def renamed(isolated_lab, name):
    """A copy of `collector` that goes by that name."""
    return shutil.copy(built("collector"), os.path.join(os.fsencode(isolated_lab.directory), name))


def pause_count(metrics, **labels):
    return metrics.sum("gc_pause_seconds_count", **labels)


def test_counters_are_exact_and_outlast_their_processes(lab, isolated_lab):
    agent = Agent(isolated_lab, *EXACT)
    in_unit = Cgroups(lab).wrapper("shop.service")
    minors, allocated, before = 0, 0, {}
    for _ in range(3):
        ocaml = traced(agent, OCAML, wrapper=in_unit)
        ocaml.go()
        minors += ocaml.message("minor")["minor"]
        allocated += traced(agent, "shares", "periodic", 1000).run().total.bytes
        metrics = agent.metrics_when(
            lambda m: pause_count(m, kind="minor", runtime="ocaml", unit="shop.service") == minors
            and m.sum("allocated_bytes_total", comm="shares", method="every-call") == allocated
        )
        assert metrics.sum("heap_after_gc_bytes", unit="shop.service") > 0
        ocaml.child.signal(signal.SIGKILL)
        assert all(metrics.counters()[series] >= value for series, value in before.items())
        before = metrics.counters()

    assert metrics.sum("allocated_objects_total", comm="shares") == 9000
    assert "pid=" not in metrics.text
    assert metrics.sum("cost_cpu_seconds_total", part="pause_probes") > 0
    agent.metrics_when(lambda m: not m.series("heap_after_gc_bytes"))
    agent.stop()


def test_promtool_accepts_the_metrics_whatever_a_process_is_called(isolated_lab):
    agent = Agent(isolated_lab, *TOY, "--live", "--pid-label")
    for name in b'a"b\\c\nd', b"\xff\x1b[2J", b"}{,=":
        traced(agent, os.fsdecode(renamed(isolated_lab, name)), 5, 0).run()
    metrics = agent.metrics_when(lambda m: pause_count(m) == 15)

    assert len({labels["pid"] for labels, _ in metrics.series("gc_pause_seconds_count")}) == 3
    assert "\x1b" not in metrics.text
    promtool = [installed("promtool"), "check", "metrics"]
    subprocess.run(promtool, input=metrics.text, text=True, check=True)
    zipped = fetch(f"{agent.url}/metrics", {"Accept-Encoding": "gzip"})
    assert pause_count(Metrics(gzip.decompress(zipped.body).decode())) == 15


def test_those_not_traced_are_counted_by_reason(isolated_lab):
    Workload(isolated_lab, "call_chain-32bit")
    Workload(isolated_lab, "shares", "periodic")
    isolated_lab.start([built("no_allocator")])
    agent = Agent(isolated_lab, "--exclude", "shares")

    def untraced(metrics):
        series = metrics.series("untraced_processes")
        return {labels["reason"]: value for labels, value in series if value}

    agent.metrics_when(lambda m: untraced(m) == {"32-bit": 1, "excluded": 1, "no-runtime": 1})


def test_series_are_capped(isolated_lab):
    agent = Agent(isolated_lab, *TOY, "--comm", "toy*", "--max-services", "2")
    for count in range(4):
        traced(agent, os.fsdecode(renamed(isolated_lab, b"toy%d" % count)), 9, 1).run()
        metrics = agent.metrics_when(lambda m: pause_count(m) == 10 * (count + 1))
    counts = {labels["comm"]: value for labels, value in metrics.series("gc_pause_seconds_count")}

    assert counts == {"toy0": 10, "toy1": 10, "[other]": 20}
    assert metrics.sum("lost_total", what="crowded_out_processes") == 2


def test_series_expire_and_the_worst_pauses_stay(isolated_lab):
    agent = Agent(isolated_lab, *TOY, "--comm", "toy*", "--expire", "1s")
    traced(agent, os.fsdecode(renamed(isolated_lab, b"toy1")), 9, 1).run()
    agent.metrics_when(lambda m: not m.sum("traced_processes") and not m.sum("services"))

    assert not agent.metrics().series("gc_pause_seconds_count")
    recording = agent.recording("?comm=toy1")
    (process,) = recording.processes()
    assert process["longest"]["length_ns"][0] >= 50e6
    assert "cause_long_pause" in recording.report("txt")


def test_pprof_reads_the_endpoints(isolated_lab):
    agent = Agent(isolated_lab, *EVERY_STACK, "--live")
    allocated = traced(agent, "shares", "periodic", 300).run().total
    url = f"{agent.url}/debug/pprof"
    agent.metrics_when(lambda m: m.sum("allocated_bytes_total", comm="shares") == allocated.bytes)

    assert pprof_total(f"{url}/allocs?comm=shares", "alloc_space") == allocated.bytes
    assert pprof_total(f"{url}/allocs?comm=shares", "alloc_objects") == allocated.objects
    assert pprof_total(f"{url}/allocs?comm=shares&seconds=1", "alloc_space") == 0
    raw = pprof(f"{url}/allocs", "-raw")
    assert "large_blocks" in raw and "Time: " in raw and "Duration" not in raw
    assert "inuse_space/bytes[dflt]" in pprof(f"{url}/heap", "-raw")
    reply = fetch(f"{url}/allocs?comm=nobody")
    assert reply.body and reply.headers["Content-Type"] == "application/octet-stream"


def test_heap_has_what_is_live_now(isolated_lab):
    agent = Agent(isolated_lab, *EVERY_STACK, "--live", "--comm", "jq")
    jq = isolated_lab.start(
        [
            installed("jq"),
            "-n",
            "--unbuffered",
            "foreach inputs as $n ([]; . + [[range($n)]]; length)",
        ]
    )
    pid = inner_pid(jq.pid)
    agent.wait_until_tracing(pid)
    jq.send("100000")
    jq.stdout.next()

    def has_caught_up(metrics):
        """Each number takes 16 bytes, and a profile brings the gauge up to date."""
        found = pprof_total(f"{agent.url}/debug/pprof/heap", "inuse_space")
        return found > 1_600_000 and found == pytest.approx(metrics.sum("live_bytes"), rel=1e-4)

    live = agent.metrics_when(has_caught_up).sum("live_bytes", runtime="glibc")
    for query in "", f"?pid={pid}":
        found = pprof_total(f"{agent.url}/debug/pprof/heap{query}", "inuse_space")
        assert found == pytest.approx(live, rel=0.02)
    jq.finish()
    agent.metrics_when(lambda m: not m.series("live_bytes"))


def test_no_sample_ever_falls_and_a_difference_is_the_growth(isolated_lab):
    agent = Agent(isolated_lab, "--budget", "10")
    # pprof gives all copies of a file the addresses of whichever comes first.
    libc = isolated_lab.private_copy("libc.so.6")
    traced(agent, "shares", "phases", libc=libc).go()
    url = f"{agent.url}/debug/pprof/allocs"
    before = {}

    def total_of(runtime):
        now = pprof_samples(url)
        for key, values in before.items():
            assert now[key][0] >= values[0] and now[key][1] >= values[1]
        before.update(now)
        return sum(values[1] for key, values in now.items() if f"runtime:[{runtime}]" in key)

    for _ in range(5):
        earlier = total_of("ocaml")
        ocaml = traced(agent, f"ocaml_sites-{versions(4)[0]}", "random", 10**11, libc=libc)
        ocaml.go()
        wait_until(lambda: total_of("ocaml") > earlier, "its samples show", PATIENCE_SECONDS)
        ocaml.child.signal(signal.SIGKILL)
        agent.metrics_when(lambda m: not m.series("heap_after_gc_bytes"))
    wait_until(lambda: total_of("glibc"), "bursts have seen malloc", PATIENCE_SECONDS)

    traced(agent, f"ocaml_sites-{versions(4)[0]}", "random", 10**11).go()
    first = pprof_total(url, "alloc_space")
    difference = pprof_total(f"{url}?seconds=2", "alloc_space")
    assert 0 < difference <= pprof_total(url, "alloc_space") - first


def test_the_report_the_recording_and_the_log(isolated_lab, browser):
    agent = Agent(isolated_lab, *TOY, "--log", "--min-pause", "40ms")
    traced(agent, "collector", 50, 2).run()
    agent.metrics_when(lambda m: pause_count(m) == 52)

    assert agent.get("/healthz") == b"ok\n"
    assert agent.recording().processes(comm="collector")[0]["pauses"][0]["count"] == 52
    page = isolated_lab.directory / "page.html"
    page.write_bytes(agent.get("/"))
    open_report(browser, page)
    assert "collector" in browser.find_element("tag name", "body").text
    assert not browser.get_log("browser")
    agent.stop()
    assert len(re.findall(r"collector.*toy", agent.child.stdout.all())) >= 2


def test_killing_and_restarting_it_disturbs_no_process(isolated_lab):
    ocaml = Workload(isolated_lab, f"ocaml_sites-{versions(4)[0]}", "random", 10**11)
    loop = Workload(isolated_lab, "shares", "shuffled")
    for workload in ocaml, loop:
        workload.go()
    for round_number in range(5):
        agent = Agent(isolated_lab)
        # So that it dies at another point of its work each time.
        agent.metrics_when(lambda m: m.sum("target_cpu_seconds_total") >= 0.07 * round_number)
        assert patched_files(ocaml.pid)
        agent.child.signal(signal.SIGKILL)
        agent.child.finish()
        wait_until(lambda: not patched_files(ocaml.pid) | patched_files(loop.pid), "probes go")

    assert not ocaml.child.has_ended()
    loop.child.signal(signal.SIGTERM)
    assert loop.truth().total.objects > 0
    assert loop.child.finish() == 0


def test_more_stacks_than_any_table_holds_leave_a_small_profile_with_true_totals(isolated_lab):
    agent = Agent(isolated_lab, *EXACT, "--interval", "256")
    allocated = sum(traced(agent, "many_stacks", 30_000).run().total.bytes for _ in range(6))
    allocated += traced(agent, "shares", "periodic", 1000).run().total.bytes
    url = f"{agent.url}/debug/pprof/allocs?comm=*a*s"
    metrics = agent.metrics_when(lambda m: m.sum("allocated_bytes_total") == allocated)

    assert metrics.sum("lost_total", what="folded_stacks") > 0
    assert pprof_total(url, "alloc_space") == allocated
    assert 1000 < len(pprof_samples(url)) <= 16_000
    assert len(gzip.decompress(agent.get("/debug/pprof/allocs"))) <= 4 << 20
    assert pprof_total(url, "alloc_space", "-focus=large_blocks") > 300_000


@pytest.mark.parametrize("query", ["comm=ocaml*", "pid={pid}"])
def test_a_difference_has_the_bytes_of_its_own_seconds(isolated_lab, query):
    agent = Agent(isolated_lab)
    workload = traced(agent, f"ocaml_sites-{versions(4)[0]}", "random", 10**11)
    workload.go()
    agent.metrics_when(lambda m: m.sum("allocated_bytes_total") > 10e9)
    path = isolated_lab.directory / "difference.pb.gz"
    query = query.format(pid=inner_pid(workload.pid))

    def scrape():
        return time.time(), agent.metrics().sum("allocated_bytes_total"), time.time()

    scrapes = [scrape()]
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(agent.get, f"/debug/pprof/allocs?{query}&seconds=2")
        wait_until(lambda: scrapes.append(scrape()) or reply.done(), "it ends", PATIENCE_SECONDS)
    scrapes.append(scrape())
    path.write_bytes(reply.result())
    day, hour, zone = re.search(r"Time: (\S+) (\S+) (\S+)", pprof(path, "-raw")).groups()
    start = datetime.fromisoformat(f"{day}T{hour}{zone}").timestamp()
    inside = [total for asked, total, answered in scrapes if start < asked and answered < start + 2]

    found = pprof_total(path, "alloc_space")
    assert 0 < inside[-1] - inside[0] <= found * 1.001
    assert found <= (scrapes[-1][1] - scrapes[0][1]) * 1.001


def test_a_total_that_is_not_known_is_absent_with_its_reason(isolated_lab):
    # With so small a budget, there will never be enough bursts.
    agent = Agent(isolated_lab, "--comm", "shares", "--budget", "0.001", "--method", "burst")
    workload = traced(agent, "shares", "periodic", 4_000_000)
    truth = workload.run().total.bytes
    metrics = agent.metrics_when(lambda m: m.series("unknown") and not m.sum("traced_processes"))

    assert not metrics.series("allocated_bytes_total", comm="shares")
    assert metrics.sum("unknown", metric="allocated_bytes_total", reason="too-few-bursts") == 1
    assert metrics.sum("allocated_low_bytes_total") <= truth
    recording = agent.recording("?comm=shares")
    assert recording.heap()["bytes"] is None and "total unknown" in recording.report("txt")
    assert "is not known" in pprof(f"{agent.url}/debug/pprof/allocs", "-comments")


def test_a_deleted_program_is_closed_once_it_has_ended(isolated_lab):
    agent = Agent(isolated_lab, *TOY)
    program = os.fsdecode(renamed(isolated_lab, b"redeployed"))
    workload = traced(agent, program, 5, 0)
    os.unlink(program)

    def is_held():
        links = subprocess.run(["ls", "-l", f"/proc/{agent.child.pid}/fd"], capture_output=True)
        return b"redeployed" in links.stdout

    assert is_held()
    workload.run()
    wait_until(lambda: not is_held(), "the file is closed")
