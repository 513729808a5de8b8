"""ocamlopt: what gctrace costs and what it finds, each beside Gc.Memprof."""

from collections.abc import Callable, Iterator

from harness.lab import Lab
from harness.ocaml import Compiler, memprof_shares, traced_shares, versions
from harness.programs import Ocamlopt
from harness.tracer import attach

from .. import overhead
from ..table import Row

# About as many samples as a default nursery has refills, and ten times that.
MEMPROF_RATES = (1e-5, 1e-4)
MAX_POINTS_APART = 2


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


def compare_sites(seconds: float) -> Iterator[Row]:
    for version in versions(4)[:1] + versions(5)[-1:]:
        with Lab() as lab:
            batches = round(6 * seconds)
            expected = memprof_shares(Compiler(lab, batches, version))
            compiler = Compiler(lab, batches, version)
            tracer = attach(lab, compiler.pid)
            compiler.work()
            recording = tracer.finish()
            found = traced_shares(recording)
        samples = max(heap["samples"] for heap in recording.heaps())
        yield Row(f"ocamlopt {version}: top sites, of {samples:,} samples", "")
        for name, share in list(expected.items())[:10]:
            ours = found.get(name, 0)
            holds = 100 * abs(ours - share) <= MAX_POINTS_APART
            target = f"within {MAX_POINTS_APART} points"
            yield Row(f"  {name}", f"{ours:.1%}", target, holds, f"Gc.Memprof {share:.1%}")


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "ocamlopt": measure_cost,
    "ocaml-sites": compare_sites,
}
