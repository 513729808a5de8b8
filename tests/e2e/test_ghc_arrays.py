"""GHC's primitives notice the end of the nursery before other code, and must not get its bytes."""

import pytest

from harness.tracer import EVERY_STACK, attach
from harness.workload import Workload

SIZES = {"cell": 64, "tiny": 160, "bytes": 1024, "pinned": 1408, "aligned": 512, "boxed": 832}
NURSERY_KB = 128
NURSERIES = 12_000
# Some five standard errors of the least sure share.
ERROR = 0.04

pytestmark = pytest.mark.parametrize("way", ["plain", "8.10"])


def play(lab, way, **longest):
    """The true and the shown share of each site, and the share that has no stack."""
    mean_run = sum(SIZES[site] * calls / 2 for site, calls in longest.items()) / len(SIZES)
    runs = int(NURSERIES * NURSERY_KB * 1024 / mean_run)
    lengths = [longest.get(site, 0) for site in SIZES]
    workload = Workload(lab, f"ghc_arrays-{way}", runs, *lengths, "+RTS", f"-A{NURSERY_KB}k")
    tracer = attach(lab, workload.pid, *EVERY_STACK)
    workload.go()
    allocated = dict(zip(SIZES, workload.message("sites")["sites"]))
    recording = tracer.stop()
    total = recording.heap_of("ghc")["bytes"]
    stacks = recording.stacks()
    true = {site: allocated[site] / total for site in longest}

    def shown(name):
        # The body of a function may be a numbered copy.
        return sum(
            size for stack, size in stacks.items() if name in (f.rstrip("1") for f in stack[-2:])
        )

    assert sum(true.values()) == pytest.approx(1, abs=0.01)
    # On a busy machine some samples find no room, of all sites alike.
    kept = total - shown("[lost samples]")
    return (
        true,
        {site: shown(f"Arrays.{site}") / kept for site in longest},
        shown("[not sampled]") / kept,
    )


@pytest.mark.parametrize("site", ["tiny", "bytes", "pinned", "aligned"])
def test_a_primitive_does_not_get_the_bytes_of_the_code_around_it(lab, way, site):
    true, shown, unsampled = play(lab, way, cell=45, **{site: 3})

    assert shown[site] == pytest.approx(true[site], abs=ERROR)
    assert shown["cell"] + unsampled == pytest.approx(true["cell"], abs=ERROR)


def test_a_primitive_does_not_get_the_bytes_of_the_one_before_it(lab, way):
    true, shown, _ = play(lab, way, tiny=2, bytes=2, pinned=2)

    assert shown == pytest.approx(true, abs=ERROR)


def test_a_primitive_of_unknown_size_gets_no_more_than_its_own(lab, way):
    true, shown, unsampled = play(lab, way, cell=45, bytes=3, boxed=1)

    for site, share in true.items():
        assert shown[site] - ERROR < share < shown[site] + unsampled + ERROR


@pytest.mark.parametrize(
    "longest",
    [{"pinned": 9}, {"boxed": 9}, {"cell": 20_000, "bytes": 1000}],
    ids=["pinned", "boxed", "long runs"],
)
def test_code_that_keeps_to_one_way_of_allocating_has_all_its_stacks(lab, way, longest):
    true, shown, unsampled = play(lab, way, **longest)

    assert shown == pytest.approx(true, abs=ERROR)
    assert unsampled < 0.01
