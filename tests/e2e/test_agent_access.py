"""With no token, stacks are for root and the operator's group alone."""

import re
import socket

import pytest

from harness.agent import Agent
from harness.isolated_lab import inner_pid
from harness.lab import GCTRACE, installed
from harness.tracer import EVERY_STACK
from harness.workload import Workload

GUARDED = ("/", "/recording", "/recording?pid=4000", "/debug/pprof/allocs", "/debug/pprof/heap")
GROUP, MEMBER, STRANGER = 61300, 61301, 61302


def as_user(user, *groups, primary=None):
    others = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return [installed("setpriv"), f"--reuid={user}", f"--regid={primary or user}", others]


def ask(agent, path, wrapper=(), url=None):
    """The status and the text."""
    curl = [installed("curl"), "-q", "--noproxy", "*", "-sg", "-w", "\n%{http_code}"]
    text, status = agent.isolated_lab.run(*wrapper, *curl, (url or agent.url) + path).rsplit(
        "\n", 1
    )
    return int(status), text


@pytest.fixture
def groups(isolated_lab):
    """The isolated lab's own /etc/group, which is empty. It has a user `member`."""
    isolated_lab.directory.chmod(0o755)
    for name, text in ("group", ""), ("passwd", f"member:x:{MEMBER}:{MEMBER}::/:/bin/false\n"):
        (isolated_lab.directory / name).write_text(text)
        isolated_lab.run("mount", "--bind", name, f"/etc/{name}")
    return isolated_lab.directory / "group"


@pytest.mark.usefixtures("groups")
def test_other_users_get_figures_but_no_stack_function_or_path(isolated_lab):
    hooks = ("--pause", "toy=collect", "--alloc", "arena=arena_take,arg1")
    agent = Agent(isolated_lab, *EVERY_STACK, "--live", *hooks)
    workload = Workload(isolated_lab, "collector", 5, 0)
    agent.wait_until_tracing(inner_pid(workload.pid))
    workload.run()
    agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count") == 5)

    for path in GUARDED:
        status, text = ask(agent, path, as_user(STRANGER))
        assert status == 403 and "usermod -aG gctrace-readers" in text and "--no-auth" in text
    assert ask(agent, "/healthz", as_user(STRANGER)) == (200, "ok\n")
    status, metrics = ask(agent, "/metrics", as_user(STRANGER))
    assert status == 200 and 'comm="collector"' in metrics
    samples = "".join(line for line in metrics.splitlines() if not line.startswith("#"))
    places = agent.recording().places()
    assert "fill_arena" in {name for name, _, _ in places}
    assert not {name for name, _, _ in places} & set(re.findall(r"\w+", samples))
    assert "/" not in samples


def test_the_group_is_made_and_filled_while_the_agent_runs(isolated_lab, groups):
    agent = Agent(isolated_lab)

    assert "groupadd" in ask(agent, "/", as_user(MEMBER))[1]
    groups.write_text(f"gctrace-readers:x:{GROUP}:member\n")
    assert ask(agent, "/", as_user(MEMBER))[0] == 200
    assert ask(agent, "/", as_user(STRANGER))[0] == 403
    groups.write_text(f"gctrace-readers:x:{GROUP}:\n")
    assert ask(agent, "/", as_user(MEMBER))[0] == 403


@pytest.mark.usefixtures("groups")
def test_a_process_that_was_given_the_group_gets_in_and_no_other_of_its_user(isolated_lab):
    agent = Agent(isolated_lab, "--group", GROUP)
    isolated_lab.start([*as_user(STRANGER, GROUP), "sh", "-c", "echo; read _"]).stdout.next()

    assert ask(agent, "/", as_user(STRANGER, 5, GROUP, 70000))[0] == 200
    assert ask(agent, "/", as_user(STRANGER, primary=GROUP))[0] == 200
    assert ask(agent, "/", as_user(STRANGER, GROUP // 10, GROUP * 10))[0] == 403


@pytest.mark.usefixtures("groups")
def test_root_of_a_user_namespace_is_not_root(isolated_lab):
    rootless = [*as_user(STRANGER), installed("unshare"), "--map-root-user"]

    assert isolated_lab.run(*rootless, "id", "-u") == "0\n"
    assert ask(Agent(isolated_lab), "/", rootless)[0] == 403


@pytest.mark.usefixtures("groups")
@pytest.mark.parametrize(
    "listens, asks",
    [
        ("[::1]", "[::1]"),
        ("127.0.0.2", "[::ffff:127.0.0.2]"),
        ("[::ffff:127.0.0.1]", "127.0.0.1"),
    ],
)
def test_each_kind_of_loopback_address(isolated_lab, listens, asks):
    agent = Agent(isolated_lab, "--listen", f"{listens}:0")
    url = f"http://{asks}:{agent.address.rsplit(':', 1)[1]}"

    assert ask(agent, "/", url=url)[0] == 200
    assert ask(agent, "/", as_user(STRANGER), url)[0] == 403


def test_a_client_that_has_sent_all_it_will_is_still_known(isolated_lab):
    host, port = Agent(isolated_lab).address.split(":")
    with socket.create_connection((host, int(port))) as client:
        client.sendall(b"GET /recording HTTP/1.0\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        assert b" 200 " in client.makefile("rb").readline()


@pytest.mark.usefixtures("groups")
def test_no_auth_opens_everything(isolated_lab):
    assert ask(Agent(isolated_lab, "--no-auth"), "/recording", as_user(STRANGER))[0] == 200


@pytest.mark.parametrize("options", ["--group no-such-group", "--group 0 --no-auth"])
def test_a_group_that_would_have_no_effect_is_refused(isolated_lab, options):
    child = isolated_lab.start([GCTRACE, "agent", "--listen", "127.0.0.1:0", *options.split()])

    assert child.finish() == 2 and "--group" in child.stderr.all()
