"""--inject harms nothing, wherever gctrace dies."""

import random
import signal
import time

import pytest

from harness.injection import inject, library_copies
from harness.lab import built
from harness.tracer import Tracer
from harness.workload import Workload

# A process loads the library only once, and that step needs its share of the rounds.
ROUNDS_PER_PROCESS = 8
SEEDS = [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 128))]
REQUESTS = {"interrupt": 0x4207, "poketext": 4, "setregs": 13, "setsigmask": 0x420B, "detach": 17}


def dying_after(request, count):
    shim = built("last_ptrace.so")
    return ["env", f"LD_PRELOAD={shim}", f"LAST_PTRACE={REQUESTS[request]} {count}"]


@pytest.mark.parametrize("place", ["read", "ppoll", "loop"])
@pytest.mark.parametrize("request_name", REQUESTS)
def test_the_thread_comes_back_by_itself(lab, place, request_name):
    workload = Workload(lab, "sleeper", place)
    for count in (1, 2):
        wrapper = dying_after(request_name, count)
        tracer = Tracer(lab, "-p", workload.pid, "--inject", "-d", "10ms", wrapper=wrapper)
        assert tracer.child.finish() == -signal.SIGKILL, tracer.said()
    tracer = inject(lab, workload.pid, "--interval", "1")
    workload.go()

    assert workload.message("interruptions") == {"interruptions": 0}
    assert workload.child.finish() == 0
    assert tracer.finish().under(["wake_up"]) == {"wake_up": 12345}


def whole_round(lab, pid):
    """Returns how long it took."""
    start = time.monotonic()
    tracer = inject(lab, pid, "--live", "-d", "50ms")
    tracer.finish()
    assert "Its entries are restored" in tracer.said()
    return time.monotonic() - start


def killed_round(lab, pid, chance, seconds):
    """Half die at any time, and half at a step of the injection, which is soon over."""
    wrapper = dying_after(chance.choice(list(REQUESTS)), chance.randint(1, 4))
    is_aimed = chance.random() < 0.5
    arguments = ("-p", pid, "--inject", "--live", "-d", "50ms")
    child = Tracer(lab, *arguments, wrapper=wrapper if is_aimed else ()).child
    if not is_aimed and not child.has_ended(chance.uniform(0, seconds)):
        child.signal(signal.SIGKILL)
    assert child.finish() in (0, -signal.SIGKILL), child.stderr.all()


@pytest.mark.parametrize("seed", SEEDS)
def test_rounds_on_a_process_in_turmoil(lab, seed):
    chance = random.Random(seed)
    plugin = built(f"plugin-{chance.choice(['lazy', 'relro', 'no-plt'])}.so")
    workload = Workload(lab, "turmoil", plugin, wrapper=["nice"])
    workload.go()
    seconds = 0.5
    for number in range(seed * ROUNDS_PER_PROCESS, (seed + 1) * ROUNDS_PER_PROCESS):
        if number % 3:
            seconds = whole_round(lab, workload.pid)
        else:
            killed_round(lab, workload.pid, chance, seconds)
        assert not workload.child.has_ended(), workload.child.stderr.all()
    assert library_copies(workload.pid)
    workload.child.signal(signal.SIGTERM)

    assert workload.child.finish() == 0, workload.child.stderr.all()
    assert workload.message("signals")["signals"] > 0
