"""ESLint, checking a file of its own source."""

from collections.abc import Callable, Iterator
from functools import partial

from harness.child import Argument
from harness.lab import installed
from harness.programs import Interpreter
from harness.v8 import node

from ..collected import measure
from ..table import Row


class Eslint(Interpreter):
    name = "eslint"
    greeting = request = "eslint/lib/linter/linter.js"
    script = """
        const linter = new (require("eslint").Linter)();
        const config = { ...require("eslint/conf/eslint-recommended"), env: { es2020: true } };
        require("readline").createInterface(process.stdin).on("line", (name) => {
          const source = require("fs").readFileSync(require.resolve(name), "utf8");
          console.log(linter.verify(source, config).length);
        });
    """

    def command(self) -> list[Argument]:
        installed("eslint")
        # On the one core that it gets, helper threads would wait for each other.
        words: list[Argument] = [node(), "--single-threaded", "-e", self.script]
        return ["env", "NODE_PATH=/usr/share/nodejs", *words]


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {"eslint": partial(measure, Eslint)}
