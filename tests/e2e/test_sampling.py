"""Stacks are a fair sample, and the governor picks the method that the budget allows."""

import math
import signal

import pytest

from harness.bursts import (
    FREQUENT_BURSTS,
    SHARE_POINTS,
    TOTAL_FACTOR,
    bursts_on_program,
    share_error_on_pattern,
)
from harness.child import PATIENCE_SECONDS, wait_until
from harness.host import require_real_processor, require_uprobe_multi
from harness.programs import Jq, Sqlite
from harness.tracer import EVERY_STACK, EXACT, attach
from harness.workload import Workload


@pytest.fixture
def cheap_bursts(lab):
    require_uprobe_multi()
    lab.environment["GCTRACE_LINKS"] = "multi"


def trace_a_busy_loop(lab, *options):
    workload = Workload(lab, "shares", "periodic")
    workload.go()
    return attach(lab, workload.pid, "-d", "3s", *options)


@pytest.mark.parametrize("pattern", ["periodic", "shuffled"])
def test_sampled_shares_are_within_their_statistical_error(lab, pattern):
    workload = Workload(lab, "shares", pattern, 150_000)
    tracer = attach(lab, workload.pid, *EXACT, "--interval", "16K")
    truth = workload.run()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    samples = recording.heap()["samples"]
    # Five standard deviations: a fair sampler fails this about once in a million runs.
    expected_samples = truth.total.bytes / 16384
    assert abs(samples + recording.lost["samples"] - expected_samples) < (
        5 * math.sqrt(expected_samples) + 0.012 * expected_samples  # two hits in one block are one
    )
    for function, share in recording.shares(truth.sites).items():
        true_share = truth.shares[function]
        assert abs(share - true_share) < 5 * math.sqrt(true_share * (1 - true_share) / samples)


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "points"), SHARE_POINTS.items())
def test_shares_from_a_thousand_bursts_are_close(lab, cheap_bursts, pattern, points):
    assert share_error_on_pattern(lab, pattern) <= points


@pytest.mark.parametrize("program", [Jq, pytest.param(Sqlite, marks=pytest.mark.slow)])
def test_totals_from_a_thousand_bursts_are_within_a_factor(lab, cheap_bursts, program):
    require_real_processor("traps and code take other times, which bursts are scaled by")
    recording, truth = bursts_on_program(lab, program)
    heap = recording.heap()

    assert 1 / TOTAL_FACTOR <= heap["bytes"] / truth <= TOTAL_FACTOR
    assert heap["bytes_low"] <= truth <= heap["bytes_high"]


@pytest.mark.parametrize("pattern", ["periodic", "shuffled"])
def test_the_samples_of_a_short_run_weigh_about_the_same(lab, pattern):
    workload = Workload(lab, "shares", pattern, 2500)
    tracer = attach(lab, workload.pid)
    truth = workload.run()
    recording = tracer.finish()

    effective = recording.heap()["effective_samples"]
    assert effective > max(200, recording.heap()["samples"] / 2)
    assert recording.lost["samples"] == 0
    for function, share in recording.shares(truth.sites).items():
        true_share = truth.shares[function]
        assert abs(share - true_share) < 5 * math.sqrt(true_share * (1 - true_share) / effective)


@pytest.mark.alone
def test_a_budget_that_newcomers_break_is_reported(lab):
    forker = lab.start(["sh", "-c", "while :; do (:); done"], lab.private_copy("libc.so.6"))
    tracer = attach(lab, forker.pid, "--children", "--budget", "0.1")

    def has_cost_much():
        forker.has_ended(0.5)
        overhead = tracer.checkpoint().json["overhead"]
        return overhead["tracer_ns"] - overhead["start_ns"] > 350e6 + 2 * overhead["budget_ns"]

    wait_until(has_cost_much, "following has cost far more than was allowed", PATIENCE_SECONDS)
    tracer.stop()

    assert "broke the budget of 0.1%" in tracer.said()


def test_a_quiet_process_is_counted_exactly_and_still_gets_a_graph(lab):
    workload = Workload(lab, "call_chain", 300)
    tracer = attach(lab, workload.pid)
    truth = workload.run()
    recording = tracer.finish()

    assert (recording.heap()["method"], recording.heap()["estimated"]) == ("every-call", False)
    assert recording.allocated() == truth.total
    assert recording.shares(["inner"]) == {"inner": 1}


def test_a_busy_process_gets_bursts_and_is_told_how_to_get_exact_figures(lab, each_link_kind):
    tracer = trace_a_busy_loop(lab)
    heap = tracer.finish().heap()

    assert (heap["method"], heap["estimated"]) == ("burst", True)
    assert "--budget none" in tracer.child.stdout.all()


def test_every_output_marks_bursts_as_estimates(lab, cheap_bursts):
    names = ["summary.txt", "graph.svg", "stacks.folded"]
    options = [word for name in names for word in ("-o", name)]
    recording = trace_a_busy_loop(lab, *FREQUENT_BURSTS, *options).finish()

    assert recording.heap()["estimated"]
    for name in names:
        assert "estimate" in (lab.directory / name).read_text().lower(), name


def test_too_few_bursts_give_no_total_rather_than_a_wrong_one(lab):
    workload = Workload(lab, "shares", "periodic")
    workload.go()
    recording = attach(lab, workload.pid, "--method", "burst", "-d", "100ms").finish()

    assert recording.heap()["bytes"] is None


def test_a_named_method_is_kept_and_the_broken_budget_is_reported(lab):
    tracer = trace_a_busy_loop(lab, "--method", "every-call")
    heap = tracer.finish().heap()

    assert (heap["method"], heap["estimated"]) == ("every-call", False)
    assert "broke the budget" in tracer.said()


def test_totals_stay_right_when_stacks_overflow_their_table(lab):
    workload = Workload(lab, "many_stacks")
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    workload.go()
    for _ in range(20):
        if tracer.child.has_ended(3) or tracer.checkpoint().lost["overflowed_samples"]:
            break
    workload.child.signal(signal.SIGTERM)
    truth = workload.truth()
    recording = tracer.finish()

    assert recording.allocated() == truth.total
    stacks = recording.stacks()
    assert stacks.total() == pytest.approx(truth.total.bytes, rel=0.01)
    assert any("[too many stacks]" in stack for stack in stacks)
    assert "too many stacks" in tracer.said()
