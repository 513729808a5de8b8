"""Whatever becomes of a census, the process runs on with its signals intact."""

import signal
from pathlib import Path

import pytest

from harness.census import Census, Taker, status_field, take_census
from harness.child import wait_until
from harness.lab import GCTRACE, built
from harness.ocaml import keeper, versions
from harness.workload import Workload

WAYS = {"at a collection": (), "now": ("--now",)}


@pytest.fixture(params=[4, 5])
def target(lab, request):
    return keeper(lab, versions(request.param)[-1], "collect")


def stopped_in_mid_walk(lab, target, *options):
    taker = Taker(lab, target.pid, *options, env={"LD_PRELOAD": str(built("mid_walk.so"))})
    wait_until(lambda: status_field(taker.child.pid, "State") == "T", "gctrace is in mid-walk")
    tasks = Path(f"/proc/{target.pid}/task").iterdir()
    assert "t" in {status_field(int(task.name), "State") for task in tasks}
    return taker


def assert_runs_on(target):
    assert status_field(target.pid, "TracerPid") == "0"
    assert target.finish() == 0 and '"bytes"' in target.stdout.all()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "ending, status", [(signal.SIGCONT, 0), (signal.SIGINT, 1), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_signal_sent_during_the_hold_arrives_however_that_ends(lab, target, way, ending, status):
    taker = stopped_in_mid_walk(lab, target, "--max-hold", "1m", *WAYS[way])
    target.signal(signal.SIGUSR1)
    taker.child.signal(ending)
    taker.child.signal(signal.SIGCONT)

    # The walk may end before Ctrl-C is noticed.
    assert taker.child.finish() in ((0, status) if ending == signal.SIGINT else (status,))
    target.stdout.next('"signal"')
    assert_runs_on(target)
    assert target.stdout.all().count('"signal"') == 1


def test_no_signal_is_lost_or_doubled_during_a_series(lab, target):
    taker = Taker(lab, target.pid, "--every", "20ms", "-d", "3m")
    taker.wait_until_seized()
    sent = 0
    while sent % 100 or taker.series_length() < 10:
        target.signal(signal.SIGUSR1)
        target.stdout.next('"signal"')
        sent += 1

    assert len(taker.stop().totals["series"]["time_ns"]) >= 10
    assert_runs_on(target)
    assert target.stdout.all().count('"signal"') == sent


def test_an_exec_between_two_turns_ends_a_series(lab):
    target = keeper(lab, versions(4)[0], "exec")
    taker = stopped_in_mid_walk(lab, target, "--now", "--max-hold", "1m", "--every", "3", "-d", "9")
    target.send("")
    taker.child.signal(signal.SIGCONT)

    assert taker.child.finish() == 1
    census = Census(taker.path)
    assert len(census.totals["series"]["time_ns"]) == 1
    assert "ended early" in census.notes[-1] and "another program" in census.notes[-1]
    assert_runs_on(target)


def test_a_gctrace_that_is_stopped_does_not_hold_it_for_ever(lab, target):
    taker = stopped_in_mid_walk(lab, target, "--max-hold", "500ms")

    assert taker.child.finish() == -signal.SIGKILL
    assert_runs_on(target)


def test_max_hold_gives_up(lab, target):
    said = Taker(lab, target.pid, "--max-hold", "1us").failure()

    assert "--max-hold" in said and "runs on" in said
    assert_runs_on(target)


@pytest.mark.parametrize("way", WAYS)
def test_a_process_that_is_killed_in_mid_walk_gives_no_census(lab, target, way):
    taker = stopped_in_mid_walk(lab, target, "--max-hold", "1m", *WAYS[way])
    target.signal(signal.SIGKILL)
    wait_until(lambda: status_field(target.pid, "State") == "Z", "it has died")
    taker.child.signal(signal.SIGCONT)

    assert "ended before its census" in taker.failure()


def test_a_process_that_ends_while_it_is_waited_for(lab):
    idler = keeper(lab, versions(4)[0], "idle", 1000)
    taker = Taker(lab, idler.pid)
    taker.wait_until_seized()

    assert idler.finish() == 0
    assert "ended before its census" in taker.failure()


def test_with_no_collection_it_says_how_to_cause_one(lab):
    idler = keeper(lab, versions(4)[0], "idle", 1000)
    said = Taker(lab, idler.pid, "--wait", "200ms").failure()

    assert "no major collection" in said and "Gc.major" in said and "--now" in said
    assert_runs_on(idler)


def test_a_process_that_is_being_debugged_is_refused(lab):
    idler = keeper(lab, versions(4)[0], "idle", 1000)
    first = Taker(lab, idler.pid)
    first.wait_until_seized()

    assert f"debugged, by gctrace (pid {first.child.pid})" in Taker(lab, idler.pid).failure()
    first.child.signal(signal.SIGINT)
    assert "runs on" in first.failure()
    assert_runs_on(idler)


def test_a_stopped_process_stays_stopped(lab):
    idler = keeper(lab, versions(4)[0], "idle", 1000)
    idler.signal(signal.SIGSTOP)
    wait_until(lambda: status_field(idler.pid, "State") == "T", "it has stopped")

    assert take_census(lab, idler.pid, "--now").objects("tag 1, 7 fields") == 1000
    wait_until(lambda: status_field(idler.pid, "State") == "T", "it is back in its stop")
    idler.signal(signal.SIGCONT)
    assert_runs_on(idler)


def test_a_process_with_no_such_heap_is_told_what_else_there_is(lab):
    said = Taker(lab, Workload(lab, "call_chain").pid).failure()

    assert "no heap that a census can walk" in said and "--live" in said


@pytest.mark.parametrize(
    "arguments, named",
    [
        ([], "-p PID"),
        (["-p", "{}", "--every", "1s"], "--every and -d"),
        (["-p", "{}", "--every", "1ms", "-d", "1h"], "10,000"),
        (["-p", "{}", "--max-hold", "soon"], "--max-hold"),
        (["-p", "{}", "--metric", "alloc-bytes"], "live-bytes"),
    ],
)
def test_usage_errors_name_the_option(unprivileged_lab, arguments, named):
    pid = unprivileged_lab.start(["cat"]).pid
    child = unprivileged_lab.start([GCTRACE, "census", *(word.format(pid) for word in arguments)])

    assert child.finish() == 2 and named in child.stderr.all()
