"""ocamlopt: what gctrace costs, beside Gc.Memprof."""

from collections.abc import Callable, Iterator

from harness.lab import Lab
from harness.ocaml import Compiler
from harness.programs import Ocamlopt

from .. import overhead
from ..table import Row

# About as many samples as a default nursery has refills, and ten times that.
MEMPROF_RATES = (1e-5, 1e-4)


def measure_cost(seconds: float) -> Iterator[Row]:
    yield from overhead.measure(Ocamlopt, 1.03, seconds)
    with Lab() as lab:
        batches = overhead.batches_for(lab, Compiler, seconds)
        for rate in MEMPROF_RATES:
            pair = overhead.Pair(lab, Compiler, batches)
            assert isinstance(pair.subject, Compiler)
            pair.subject.sampling_rate = rate
            pair.run()
            yield Row(f"  Gc.Memprof at {rate:.0e} a word", "", beside=f"{pair.ratio():.3f}")


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"ocamlopt": measure_cost}
