"""The agent's door: tokens, TLS, and clients that misbehave."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from harness.agent import Agent, fetch
from harness.child import wait_until
from harness.lab import GCTRACE, installed
from harness.workload import Workload

TOKEN = "0123abcd"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def make_certificate(directory):
    certificate, key = directory / "cert.pem", directory / "key.pem"
    subprocess.run(
        [installed("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        + ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
        capture_output=True,
        check=True,
    )
    return certificate, key


def refusal(isolated_lab, *options):
    child = isolated_lab.start([GCTRACE, "agent", "--listen", "127.0.0.1:0", *options])
    assert child.finish() in (1, 2)
    return child.stderr.all()


@pytest.mark.parametrize("saved", [TOKEN, f"{TOKEN}\n", f"\ufeff {TOKEN}\r\n\r\n"])
def test_tls_and_a_token(isolated_lab, saved):
    certificate, key = make_certificate(isolated_lab.directory)
    token = isolated_lab.directory / "token"
    token.write_bytes(saved.encode())
    agent = Agent(isolated_lab, "--token-file", token, "--tls-cert", certificate, "--tls-key", key)
    tls = ssl.create_default_context(cafile=certificate)

    assert b"gctrace_build_info" in fetch(f"{agent.url}/metrics", BEARER, tls=tls).body
    assert fetch(f"{agent.url}/healthz", tls=tls).status == 200
    for offered in "", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", TOKEN:
        for path in "/metrics", "/", "/recording", "/debug/pprof/allocs":
            assert fetch(agent.url + path, {"Authorization": offered}, tls=tls).status == 401
    with pytest.raises(OSError):
        fetch(f"http://{agent.address}/metrics", BEARER)


def test_bad_secrets_and_addresses_are_refused(isolated_lab):
    certificate, _ = make_certificate(isolated_lab.new_directory())
    _, other_key = make_certificate(isolated_lab.new_directory())
    token = isolated_lab.directory / "token"

    assert "cannot read" in refusal(isolated_lab, "--token-file", token)
    for content, cause in (b"\n", "is empty"), (TOKEN.encode("utf-16"), "UTF-16"), (b"a b", "word"):
        token.write_bytes(content)
        assert cause in refusal(isolated_lab, "--token-file", token)
    assert "belong together" in refusal(
        isolated_lab, "--tls-cert", certificate, "--tls-key", other_key
    )
    assert "another port" in refusal(isolated_lab, "--listen", Agent(isolated_lab).address)


def test_listening_beyond_loopback_takes_a_token_or_a_flag(isolated_lab):
    # With a network of its own, which leads nowhere.
    command = [installed("unshare"), "--net", GCTRACE, "agent", "--listen", ":9464"]
    refused = isolated_lab.start(command)

    assert refused.finish() == 2
    assert "--no-auth" in refused.stderr.all()
    assert "0.0.0.0:9464" in isolated_lab.start([*command, "--no-auth"]).stderr.next("serving on")


@pytest.mark.parametrize(
    "method, path, status, cure",
    [
        ("GET", "/debug/pprof/goroutine", 404, "/debug/pprof/allocs"),
        ("GET", "/debug/pprof/allocs?seconds=0", 400, "1 to 3600"),
        ("GET", "/debug/pprof/allocs?seconds=1e99", 400, "1 to 3600"),
        ("GET", "/debug/pprof/heap?pid=-1", 400, "whole number"),
        ("GET", "/debug/pprof/allocs?pid=4000", 404, "not being traced"),
        ("GET", "/debug/pprof/heap", 404, "--live"),
        ("GET", "/recording?seconds=1&pid=4000", 404, "not being traced"),
        ("POST", "/metrics", 405, "GET"),
    ],
)
def test_a_bad_request_is_told_its_cure(isolated_lab, method, path, status, cure):
    reply = fetch(Agent(isolated_lab).url + path, method=method)
    assert reply.status == status
    assert cure in reply.body.decode()


def test_slow_many_and_oversized_requests_stall_nothing(isolated_lab):
    workload = Workload(isolated_lab, "collector", 50_000, 0)
    agent = Agent(isolated_lab, "--pause", "toy=collect")
    host, port = agent.address.split(":")
    requests = [b"", b"GET /metr", b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"] * 15 + [
        b"GET /" + b"a" * 1_000_000,
        b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\nabc",
        b"GET /debug/pprof/allocs?seconds=3600 HTTP/1.1\r\nHost: x\r\n\r\n",
    ]
    with ExitStack() as sockets, ThreadPoolExecutor(8) as pool:
        for request in requests:
            client = sockets.enter_context(socket.create_connection((host, int(port)), 5))
            with suppress(OSError):
                client.sendall(request)
        workload.go()
        statuses = set(pool.map(lambda _: fetch(f"{agent.url}/metrics").status, range(200)))
        workload.truth()

        assert statuses == {200}
        metrics = agent.metrics_when(lambda m: m.sum("gc_pause_seconds_count") == 50_000)
        assert metrics.sum("lost_total", what="pauses") == 0
        agent.stop()


def test_a_client_that_leaves_gives_up_its_place(isolated_lab):
    agent = Agent(isolated_lab)
    host, port = agent.address.split(":")
    url = f"{agent.url}/debug/pprof/allocs?seconds=1"
    with ExitStack() as sockets:

        def all_places_are_taken():
            client = sockets.enter_context(socket.create_connection((host, int(port))))
            client.sendall(b"GET /debug/pprof/allocs?seconds=3600 HTTP/1.1\r\nHost: x\r\n\r\n")
            return fetch(url).status == 429

        wait_until(all_places_are_taken, "no more may wait")
    wait_until(lambda: fetch(url).status == 200, "there is room again")
