"""-a and the other selectors: who is traced, under which name, and who pays."""

import json
import shutil
from pathlib import Path

import pytest

from harness.agent import Agent
from harness.child import wait_until
from harness.host import patched_files, require_real_processor, require_uprobe_multi
from harness.isolated_lab import Cgroups, IsolatedLab, inner_pid
from harness.lab import GCTRACE, built
from harness.ocaml import versions
from harness.tracer import EXACT, Tracer
from harness.workload import Workload

OCAML = f"one_domain-{versions(4)[0]}"
TOY = ("--pause", "toy=collect")
WEB_ID, API_ID, DB_ID = "ab12" * 16, "cd34" * 16, "ef56" * 16
POD_UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
GROUPS = {
    "unit": "system.slice/shop.service",
    "web": f"system.slice/docker-{WEB_ID}.scope",
    "api": f"kubepods.slice/kubepods-pod{POD_UID.replace('-', '_')}.slice"
    f"/cri-containerd-{API_ID}.scope",
    "db": f"machine.slice/libpod-{DB_ID}.scope",
}
ENGINE_FILES = {
    f"/var/lib/docker/containers/{WEB_ID}/config.v2.json": {"Name": "/web", "Config": {}},
    f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{API_ID}/config.json": {
        "annotations": {
            "io.kubernetes.cri.container-name": "api",
            "io.kubernetes.cri.sandbox-namespace": "store",
        }
    },
    "/var/lib/containers/storage/overlay-containers/containers.json": [
        {"id": DB_ID, "names": ["db"]}
    ],
}


def trace(isolated_lab, *options):
    tracer = Tracer(isolated_lab, *options)
    tracer.wait_until_tracing()
    return tracer


def wait_until_probed(workload, file="libc.so.6"):
    wait_until(lambda: file in patched_files(workload.pid), f"{file} has its probes")


@pytest.fixture
def placed(lab, isolated_lab):
    """A workload in each of GROUPS, as engines and systemd would have placed it."""
    for directory in "/run", "/var/lib":
        isolated_lab.empty_directory(directory)
    for name, content in ENGINE_FILES.items():
        path = Path(f"/proc/{isolated_lab.init}/root{name}")
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(content))
    cgroups = Cgroups(lab)
    return cgroups, {
        name: Workload(isolated_lab, "shares", "periodic", 100, wrapper=cgroups.wrapper(group))
        for name, group in GROUPS.items()
    }


def test_all_takes_present_and_later_processes_and_none_outside(lab, isolated_lab):
    outsider = Workload(lab, "shares", "periodic", 10, libc=isolated_lab.libc)
    early = Workload(isolated_lab, "shares", "periodic", 100)
    tracer = trace(isolated_lab, "-a", *EXACT)
    late = Workload(isolated_lab, OCAML)
    wait_until_probed(late, OCAML)
    tracer.checkpoint()
    pids = inner_pid(early.pid), inner_pid(late.pid)

    assert not patched_files(outsider.pid)
    truth = early.run()
    late.go()
    counters = late.message("minor")
    recording = tracer.stop()

    assert recording.allocated(pid=pids[0]) == truth.total
    (ocaml,) = recording.processes(pid=pids[1], comm=OCAML[:15])
    assert {row["kind"]: row["count"] for row in ocaml["pauses"]}["minor"] == counters["minor"]
    assert len(recording.processes(comm="shares")) == 1


@pytest.mark.parametrize(
    "options, expected",
    [
        (["--comm", "shar*"], "unit web api db"),
        (["--comm", "share"], ""),
        (["--unit", "shop"], "unit"),
        (["--unit", "system.slice"], "unit web"),
        (["--cgroup", "{root}/system.slice/"], "unit web"),
        (["--cgroup", "{mount}{root}/machine.slice"], "db"),
        (["--cgroup", "{root}/system"], ""),
        (["--container", "web", "--container", "db"], "web db"),
        (["--container", f"containerd://{API_ID}"], "api"),
        (["--container", DB_ID[:12]], "db"),
        (["--comm", "shares", "--exclude", "web", "--exclude", "shop"], "api db"),
        (["--comm", "shares", "--exclude", "{root}/kubepods.slice"], "unit web db"),
        (["--comm", "other", "--unit", "shop"], ""),
    ],
)
def test_those_that_do_not_match_pay_nothing(isolated_lab, placed, options, expected):
    cgroups, workloads = placed
    options = [option.format(root=cgroups.root, mount=cgroups.mount) for option in options]
    names = {inner_pid(workload.pid): name for name, workload in workloads.items()}

    listed = [
        line.split() for line in isolated_lab.run(GCTRACE, "--dry-run", *options).splitlines()[1:]
    ]
    assert {names[int(row[0])] for row in listed} == set(expected.split())
    assert all("glibc" in row for row in listed)
    assert not any(patched_files(workload.pid) for workload in workloads.values())

    trace(isolated_lab, *options, *EXACT)
    probed = {name for name, workload in workloads.items() if patched_files(workload.pid)}
    assert probed == set(expected.split())


def test_processes_carry_where_they_run(isolated_lab, placed):
    cgroups, workloads = placed
    pids = {name: inner_pid(workload.pid) for name, workload in workloads.items()}
    tracer = trace(isolated_lab, "-a", *EXACT)
    for workload in workloads.values():
        workload.run()
    recording = tracer.stop()

    def where(name, *keys):
        (process,) = recording.processes(pid=pids[name])
        assert process["cgroup"] == f"{cgroups.root}/{GROUPS[name]}"
        return [process.get(key) for key in keys]

    assert where("unit", "unit", "container_id") == ["shop.service", None]
    assert where("web", "container", "container_id", "pod_uid") == ["web", WEB_ID, None]
    assert where("api", "container", "namespace", "pod_uid") == ["api", "store", POD_UID]
    assert where("db", "container") == ["db"]


def test_a_process_is_judged_anew_at_each_exec(isolated_lab):
    tracer = trace(isolated_lab, "--comm", "forker", *EXACT)
    forker = Workload(isolated_lab, "forker", built("shares"), "periodic", 100)
    wait_until_probed(forker)
    forker.go()
    child = forker.ready()
    wait_until(lambda: tracer.checkpoint().processes(pid=child), "the child is traced")
    forker.go()
    in_child = forker.truth()
    forker.ready()
    forker.go()
    forker.truth()
    in_parent = forker.truth()
    recording = tracer.stop()

    assert not recording.processes(comm="shares")
    assert recording.allocated(pid=child) == in_child.total
    assert recording.allocated() == in_child.total + in_parent.total


def test_a_reused_pid_is_another_process(isolated_lab):
    tracer = trace(isolated_lab, "--comm", "shares", "--comm", "collector", *EXACT, *TOY)
    truths = []
    for name, arguments in [("shares", ["periodic", 9]), ("collector", [7, 0])] * 3:
        # Its workers take numbers too.
        with tracer.stopped():
            # The shell that writes this has the number before.
            isolated_lab.run("sh", "-c", "echo 499 >/proc/sys/kernel/ns_last_pid")
            workload = Workload(isolated_lab, name, *arguments)
        assert inner_pid(workload.pid) == 500
        wait_until_probed(workload, name if name == "collector" else "libc.so.6")
        tracer.checkpoint()
        truths.append(workload.run())
    recording = tracer.stop()

    assert recording.allocated(pid=500, comm="shares").bytes == 3 * truths[0].total.bytes
    for comm, count in ("shares", 0), ("collector", 21):
        rows = [row for process in recording.processes(comm=comm) for row in process["pauses"]]
        assert sum(row["count"] for row in rows) == count


def test_a_child_that_it_inherits_is_traced_and_its_own_workers_are_not(isolated_lab):
    script = """tail -f /dev/null >/dev/null 2>&1 &
        until read -r name </proc/$!/comm && [ "$name" = tail ]; do :; done
        exec "$@"
    """
    tracer = Tracer(isolated_lab, "-a", *EXACT, wrapper=["sh", "-c", script, "sh"])
    tracer.wait_until_tracing()
    wait_until(lambda: tracer.checkpoint().processes(comm="tail"), "its child is traced")
    recording = tracer.stop()

    assert not recording.processes(comm="uprobe-worker") + recording.processes(comm="gctrace")
    assert recording.lost["missed_processes"] == 0


def test_nested_namespaces(isolated_lab):
    with IsolatedLab(isolated_lab) as middle, IsolatedLab(middle) as deepest:
        above = Workload(isolated_lab, "collector", 1, 0)
        tracer = trace(middle, "-a", *TOY)
        workload = Workload(deepest, "collector", 30, 0)
        wait_until_probed(workload, "collector")
        tracer.checkpoint()
        pid = inner_pid(workload.pid, -2)
        assert not patched_files(above.pid)
        workload.run()
        recording = tracer.stop()

    (process,) = recording.processes(comm="collector")
    assert (process["pid"], process["pauses"][0]["count"]) == (pid, 30)
    assert process["longest"]["tid"][0] == pid


def test_a_wild_process_does_not_cost_the_others_their_pauses(isolated_lab):
    wild = Workload(isolated_lab, "collector", 60_000, 0)
    quiet = Workload(isolated_lab, "collector", 100, 0)
    pids = inner_pid(wild.pid), inner_pid(quiet.pid)
    tracer = trace(isolated_lab, "--comm", "collector", *TOY)
    with tracer.stopped():
        wild.run()
        quiet.run()
    recording = tracer.stop()
    counts = [recording.processes(pid=pid)[0]["pauses"][0]["count"] for pid in pids]

    assert recording.lost["pauses"] > 0
    assert counts == [60_000 - recording.lost["pauses"], 100]


def count_windows(tracer):
    return sum(heap["windows"] for heap in tracer.checkpoint().heaps())


def test_bursts_take_turns_among_the_busy(isolated_lab):
    require_uprobe_multi()
    busy = [Workload(isolated_lab, "shares", "periodic") for _ in range(3)]
    idle = Workload(isolated_lab, "shares", "periodic")
    tracer = trace(isolated_lab, "--comm", "shares", "--budget", "10")
    for workload in busy:
        workload.go()
    wait_until(lambda: count_windows(tracer) >= 60, "there have been many bursts", pause=0.5)
    recording = tracer.stop()
    heaps = [recording.heap(pid=inner_pid(workload.pid)) for workload in busy]
    windows = [heap["windows"] for heap in heaps]

    assert {heap["method"] for heap in heaps} == {"burst"}
    assert min(windows) > max(windows) / 3
    assert not recording.heaps(pid=inner_pid(idle.pid))


@pytest.mark.alone
def test_a_storm_of_short_processes_is_counted_and_costs_no_pause(isolated_lab):
    require_real_processor("no process is short enough to be missed")
    steady = Workload(isolated_lab, "collector", 500, 0)
    tracer = trace(isolated_lab, "-a", *TOY)
    brief = shutil.copy(shutil.which("true"), isolated_lab.directory / "brief")
    storm = isolated_lab.start(["sh", "-c", f"for i in $(seq 3000); do {brief}; done"])
    steady.run()
    assert storm.finish() == 0
    recording = tracer.stop()

    assert recording.processes(comm="collector")[0]["pauses"][0]["count"] == 500
    assert recording.lost["missed_processes"] > 2500
    assert "processes were missed" in tracer.said()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["-a", "-p", "1"], "-p"),
        (["--comm", ""], "--comm"),
        (["--unit", "a/b"], "--unit"),
        (["-p", "1", "--exclude", "x"], "--exclude"),
        (["top", "--sort", "size"], "use stopped"),
        (["top", "--every", "1ms"], "100ms"),
        (["agent", "--listen", "9464"], "127.0.0.1:9464"),
        (["agent", "--tls-key", "key.pem"], "--tls-cert"),
        (["agent", "--max-services", "many"], "--max-services"),
    ],
)
def test_wrong_usage_names_its_cure(isolated_lab, options, cause):
    child = isolated_lab.start([GCTRACE, *options])
    assert child.finish() == 2
    assert cause in child.stderr.all()


@pytest.mark.alone
def test_another_program_goes_past_a_storm_that_waits_its_turn(isolated_lab):
    require_real_processor("processes start too slowly to queue")
    agent = Agent(isolated_lab)
    storm = isolated_lab.start(
        ["sh", "-c", "for i in $(seq 2200); do sleep 100 & done; echo; wait"]
    )
    storm.stdout.next()
    agent.wait_until_listing(inner_pid(Workload(isolated_lab, "shares", "periodic").pid))

    assert agent.metrics().sum("untraced_processes", reason="waiting") > 500
