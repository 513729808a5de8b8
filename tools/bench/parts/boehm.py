"""Guile, which keeps its heap in Boehm's collector, compiling a module of its own library."""

from collections.abc import Callable, Iterator
from functools import partial

from harness.child import Argument
from harness.lab import installed
from harness.programs import Interpreter

from ..collected import measure
from ..table import Row


class Guile(Interpreter):
    name = "guile"
    allocator = "libgc.so.1"
    greeting = request = "ice-9/q.scm"
    script = """
        (use-modules (ice-9 rdelim) (system base compile) (rnrs bytevectors))
        (do ((name (read-line) (read-line))) ((eof-object? name))
          (call-with-input-file (%search-load-path name)
            (lambda (port) (display (bytevector-length (read-and-compile port #:to 'bytecode)))))
          (newline)
          (force-output))
    """

    def command(self) -> list[Argument]:
        # On the one core that it gets, marking threads would wait for each other.
        return ["env", "GC_MARKERS=1", installed("guile"), "-c", self.script]


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"guile": partial(measure, Guile)}
