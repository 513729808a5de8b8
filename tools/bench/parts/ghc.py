"""Haskell programs: shellcheck, GHC itself, and one that is also built for GHC's own profiler."""

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.child import Argument
from harness.lab import Unavailable, installed
from harness.programs import Interpreter

from ..collected import Gated, Peer, measure
from ..table import Row


class Shellcheck(Gated):
    name = "shellcheck"
    function = """
        copy_N() {
            local file count=0
            for file in "$1"/*; do
                case $file in
                *.tmp | *~) continue ;;
                *) [[ -f $file && ! -e $2/${file##*/} ]] && cp "$file" "$2" && ((count += 1)) ;;
                esac
            done
            printf '%d files, %s\\n' "$count" "$(du -sh "$2" | cut -f1)"
        }
        copy_N "$@"
    """

    def command(self) -> list[Argument]:
        script = self.directory / "large.bash"
        script.write_text("".join(self.function.replace("N", str(n)) for n in range(80)))
        gate = self.make_gate()
        return [installed("shellcheck"), "--shell=bash", gate, *[script] * self.batches]


class Ghc(Gated):
    """Compiles a module to assembly again and again. A preprocessor holds up the first."""

    name = "ghc"
    record = """
data Record@ = Leaf@ | Node@ {key@ :: Int, name@ :: String, rest@ :: [Record@]}
  deriving (Eq, Ord, Show, Read)
"""

    def command(self) -> list[Argument]:
        first, module, hold = (self.directory / name for name in ("First.hs", "Large.hs", "hold"))
        hold.write_text(f'#!/bin/sh\ncat {self.make_gate()} "$2" >"$3"\n')
        hold.chmod(0o755)
        first.write_text(f"{{-# OPTIONS_GHC -F -pgmF {hold} #-}}\nmodule First where\n")
        records = "".join(self.record.replace("@", str(n)) for n in range(4))
        module.write_text(f"module Large where\n{records}")
        return [installed("ghc"), "-O", "-S", "-fforce-recomp", first, *[module] * self.batches]


class Words(Interpreter):
    name = "Haskell word count"
    greeting = "1"
    request = "2"
    flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()

    def command(self) -> list[Argument]:
        program = self.lab.directory / type(self).__name__
        source = Path(__file__).with_name("Words.hs")
        build: list[str | Path] = [installed("ghc"), "-v0", "-O", "-rtsopts", *self.flags, source]
        build += ["-outputdir", self.directory, "-o", program]
        if not program.exists() and subprocess.call(build):
            raise Unavailable(f"ghc {' '.join(self.flags)} cannot build {source.name}")
        return [program, *self.arguments]


class ProfiledWords(Words):
    flags = ("-prof", "-fprof-auto")
    arguments = ("+RTS", "-p")


PARTS: dict[str, Callable[[float], Iterator[Row]]] = {
    "shellcheck": partial(measure, Shellcheck),
    "ghc": partial(measure, Ghc),
    "haskell": partial(measure, Words, peers=[Peer("-prof with +RTS -p", ProfiledWords, 2)]),
}
