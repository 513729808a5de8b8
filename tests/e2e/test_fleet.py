"""The files in tools/deploy, against Prometheus, systemd's own checks and the real agent."""

import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from harness.agent import Agent, fetch
from harness.child import wait_until
from harness.isolated_lab import IsolatedLab, inner_pid
from harness.lab import GCTRACE, installed
from harness.ocaml import versions
from harness.workload import Workload

DEPLOY = Path(__file__).parents[2] / "tools/deploy"
OCAML = f"one_domain-{versions(4)[0]}"


def unit_setting(name):
    return re.search(f"^{name}=(.*)", (DEPLOY / "gctrace.service").read_text(), re.M)[1].split()


def latest(selector):
    """Plain, it would have no value after a scrape that took too long."""
    return f"(last_over_time({selector}[5m]))"


class Prometheus:
    def __init__(self, lab, agents):
        config = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "500ms"
        config["rule_files"] = [str(DEPLOY / name) for name in config["rule_files"]]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [a.address for a in agents]}]
        (lab.directory / "prometheus.yml").write_text(yaml.dump(config))
        options = ["--web.listen-address=127.0.0.1:0", "--storage.tsdb.path=data"]
        server = lab.start([installed("prometheus"), "--config.file=prometheus.yml", *options])
        server.stderr.next("ready to receive")
        if not any('"Listening on"' in line for line in server.stderr.seen):
            server.stderr.next('"Listening on"')
        self.address = re.search(r'"Listening on" address=(\S+)', "".join(server.stderr.seen))[1]

    def query(self, expression):
        reply = fetch(f"http://{self.address}/api/v1/query?{urlencode({'query': expression})}")
        assert reply.status == 200, reply.body
        return [float(row["value"][1]) for row in json.loads(reply.body)["data"]["result"]]


def test_prometheus_scrapes_three_agents_and_answers_the_dashboard(lab, container):
    agents = [
        Agent(lab.enter_context(IsolatedLab(lab)), "--pause", "toy=collect") for _ in range(3)
    ]
    prometheus = Prometheus(lab, agents)
    toys = [
        Workload(agent.isolated_lab, "collector", 100 * n, 2 * n)
        for n, agent in enumerate(agents, 1)
    ]
    ocamls = [Workload(agent.isolated_lab, OCAML) for agent in agents]
    for agent, *workloads in zip(agents, toys, ocamls):
        for workload in workloads:
            agent.wait_until_tracing(inner_pid(workload.pid))
    minors = 0
    for toy, ocaml in zip(toys, ocamls):
        toy.run()
        ocaml.go()
        minors += ocaml.message("minor")["minor"]
    pauses = [json.loads(line) for toy in toys for line in toy.child.stdout.seen if "at_" in line]
    kinds = latest('gctrace_gc_pause_seconds_count{kind=~"minor|pause"}')
    counts = f"sort(sum by (kind) ({kinds}))"
    wait_until(lambda: prometheus.query(counts) == sorted([612, minors]), "all is scraped", 60)

    buckets = "sum by (le) " + latest('gctrace_gc_pause_seconds_bucket{runtime="toy"}')
    least, most = (sorted(p[end] / 1e9 for p in pauses) for end in ("at_least_ns", "at_most_ns"))
    for quantile in 0.5, 0.9, 0.99:
        (found,) = prometheus.query(f"histogram_quantile({quantile}, {buckets})")
        rank = math.ceil(quantile * len(pauses)) - 1
        # It lies in the right bucket, and none is wider than this.
        assert least[rank] / 2.5 <= found <= most[rank] * 2.5
    (total,) = prometheus.query("sum" + latest('gctrace_gc_pause_seconds_sum{runtime="toy"}'))
    assert sum(least) <= total <= sum(most)

    for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"]:
        expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
        expression = re.sub(r"\$\w+", ".*", expression)
        wait_until(lambda: prometheus.query(expression), f"{panel['title']} has data")
    for name in set(re.findall(r"gctrace_\w+", (DEPLOY / "alerts.yml").read_text())):
        assert prometheus.query(latest(name)), name


@pytest.mark.parametrize("command", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts(command):
    subprocess.run([installed("promtool"), *command.split()], cwd=DEPLOY, check=True)


def test_systemd_accepts_the_unit_and_finds_it_confined(tmp_path):
    unit = tmp_path / "gctrace.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("=gctrace agent", f"={GCTRACE} agent"))
    analyze = installed("systemd-analyze")

    verdict = subprocess.run([analyze, "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verdict.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=35", unit], check=True)


def confined(isolated_lab, capabilities):
    """The start of a command that runs our copy of the agent as the unit would."""
    names = ",".join(f"+{name.lower().removeprefix('cap_')}" for name in capabilities)
    isolated_lab.directory.chmod(0o755)
    copy = shutil.copy(GCTRACE, isolated_lab.directory)
    sets = [f"--{which}=-all,{names}" for which in ("bounding-set", "inh-caps", "ambient-caps")]
    user = ["--reuid=61234", "--regid=61234", "--clear-groups", "--no-new-privs"]
    return ["setpriv", *user, *sets, "sh", "-c", f'shift; exec {copy} "$@"', "-"]


def sees_a_private_deleted_program(isolated_lab, wrapper):
    """Root's, so another user's to the agent. If it cannot, the agent must say so."""
    program = Path(shutil.copy(GCTRACE.parent / "workloads" / OCAML, isolated_lab.new_directory()))
    program.chmod(0o700)
    workload = Workload(isolated_lab, program)
    program.unlink()
    try:
        agent = Agent(isolated_lab, wrapper=wrapper)
    except EOFError:
        return False
    workload.go()
    minors = workload.message("minor")["minor"]
    if agent.metrics().sum("untraced_processes", reason="not-permitted"):
        return False
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count", kind="minor") == minors)
    assert "Churn.work" in agent.recording().report("folded")
    agent.stop()
    return True


@pytest.mark.parametrize("without", [None, *unit_setting("AmbientCapabilities")])
def test_the_units_capabilities_are_enough_and_each_is_needed(isolated_lab, without):
    capabilities = [name for name in unit_setting("CapabilityBoundingSet") if name != without]
    assert sees_a_private_deleted_program(isolated_lab, confined(isolated_lab, capabilities)) == (
        not without
    )


def system_calls_in(names):
    for name in names:
        if name.startswith("@"):
            listing = subprocess.check_output(
                ["systemd-analyze", "syscall-filter", name], text=True
            )
            yield from system_calls_in(re.findall(r"^ +([@\w-]+)$", listing, re.M))
        else:
            yield name


def test_the_units_filter_allows_every_system_call_that_the_agent_makes(isolated_lab):
    log = isolated_lab.directory / "calls"
    assert sees_a_private_deleted_program(
        isolated_lab, [installed("strace"), "-D", "-f", "-o", log]
    )
    made = set(re.findall(r"^\d+ +(\w+)\(", log.read_text(errors="replace"), re.M))

    assert {"bpf", "accept4"} <= made <= set(system_calls_in(unit_setting("SystemCallFilter")))


def test_the_daemonset_starts_an_agent_that_passes_its_probe(isolated_lab):
    pod = yaml.safe_load((DEPLOY / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (isolated_lab.directory / "token").write_text("secret")
    arguments = [word.replace("/etc/gctrace", ".") for word in container["args"]]
    # In a network of its own, which leads nowhere.
    script = 'ip link set lo up && exec "$@"'
    agent = isolated_lab.start(["unshare", "--net", "sh", "-c", script, "-", GCTRACE, *arguments])
    agent.stderr.next("serving on")
    port, path = (
        container["ports"][0]["containerPort"],
        container["livenessProbe"]["httpGet"]["path"],
    )
    curl = [installed("curl"), "--noproxy", "*", "-sf", f"http://127.0.0.1:{port}{path}"]

    assert subprocess.check_output(["nsenter", "-t", str(agent.pid), "--net", *curl]) == b"ok\n"
