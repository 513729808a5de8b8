"""black, formatting a module of Python's own library, beside tracemalloc."""

from collections.abc import Callable, Iterator
from functools import partial

from harness.child import Argument
from harness.cpython import DEBIAN_PYTHON
from harness.lab import installed
from harness.programs import Interpreter

from ..collected import Peer, measure
from ..table import Row


class Black(Interpreter):
    name = "black"
    greeting = request = "bisect"
    frames = 0
    script = """if True:
        import black, importlib, inspect, sys, tracemalloc
        for line in sys.stdin:
            source = inspect.getsource(importlib.import_module(line.strip()))
            print(len(black.format_str(source, mode=black.Mode())), flush=True)
            if int(sys.argv[1]) and not tracemalloc.is_tracing():
                tracemalloc.start(int(sys.argv[1]))
    """

    def command(self) -> list[Argument]:
        installed("black")
        return ["env", "PYTHONHASHSEED=0", DEBIAN_PYTHON, "-c", self.script, self.frames]


class BlackWithLines(Black):
    frames = 1


class BlackWithStacks(Black):
    frames = 64


PEERS = [Peer("tracemalloc", BlackWithLines, 5), Peer("with 64 frames", BlackWithStacks, 20)]
PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"black": partial(measure, Black, peers=PEERS)}
