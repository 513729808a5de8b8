"""Fixtures, and the rule for skips: they name their reason, and in CI they are failures."""

import fcntl
import os
import signal
import subprocess

import pytest

from harness.architecture import IS_ARM64, why_not_here
from harness.browser import chromium
from harness.host import require_bpf, require_uprobe_multi
from harness.isolated_lab import IsolatedLab
from harness.lab import Lab, Unavailable, installed
from html_page import Page

collect_ignore = [] if IS_ARM64 else ["test_arm64.py"]


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run by `make test-slow`, and not by `make test`")
    config.addinivalue_line("markers", "alone: disturbs other tests, so none runs beside it")
    # A shell or nohup has these ignored in the background. Unlike that, a handler ends at an exec.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := why_not_here(item.nodeid):
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """Every gctrace hears of every process on the machine, so a storm can cost it its own."""
    if not hasattr(request.config, "workerinput"):
        yield
        return
    shared = tmp_path_factory.getbasetemp().parent
    with open(shared / "running", "a") as running:
        # One that waits to be alone holds this, and so is not overtaken.
        with open(shared / "queue", "a") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            is_alone = request.node.get_closest_marker("alone")
            fcntl.flock(running, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


@pytest.fixture
def unprivileged_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(unprivileged_lab):
    """For tests that load BPF programs."""
    require_bpf()
    return unprivileged_lab


@pytest.fixture
def isolated_lab(lab, container):
    """For whatever traces a whole host."""
    with IsolatedLab(lab) as made:
        yield made


@pytest.fixture(params=["multi", "perf"])
def each_link_kind(request, lab):
    if request.param == "multi":
        require_uprobe_multi()
    lab.environment["GCTRACE_LINKS"] = request.param
    return request.param


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


@pytest.fixture
def page(browser, tmp_path):
    browser.get_log("browser")
    yield Page(browser, tmp_path)
    assert browser.get_log("browser") == []


@pytest.fixture
def private_mounts():
    """The start of a command that runs in a mount namespace of its own."""
    command = [installed("unshare"), "--mount", "--propagation", "private"]
    trial = subprocess.run([*command, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        raise Unavailable(trial.stderr.strip())
    return command


@pytest.fixture
def replacing(private_mounts):
    """Gives the start of a command that sees another file in the place of an installed one."""
    mount = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    return lambda installed_file, other: [
        *private_mounts,
        "sh",
        "-c",
        mount,
        "sh",
        other,
        installed_file,
    ]


@pytest.fixture
def container(private_mounts):
    """The same, with a PID namespace too."""
    return [*private_mounts, "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {call.excinfo.value}"
