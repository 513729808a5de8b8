"""Makes the fuzzers' first inputs in build/fuzz/seeds, from the workloads and their recordings."""

import gzip
import json
import random
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from harness import julia, jvm, mixed, v8
from harness.child import Argument
from harness.host import require_bpf
from harness.lab import BUILD, WORKLOADS, Lab, Unavailable, built, system_library

TESTS = Path(__file__).resolve().parents[1]
SEEDS = BUILD / "fuzz/seeds"
SCENES = SEEDS / "scenes"
# It outlives this script, as the scenes name it.
LIBC = SCENES / "libc.so.6"
LONGEST_LIST = 3

Command = Callable[[], Sequence[Argument]]


def save(target: str, inputs: Iterable[bytes]) -> None:
    directory = SEEDS / target
    directory.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(inputs, len([*directory.iterdir()])):
        (directory / str(number)).write_bytes(contents)


def words(*lines: str) -> list[bytes]:
    return [line.replace(" ", "\0").encode() for line in lines]


def compiled(lab: Lab, flags: str, *change: str) -> bytes:
    output = lab.directory / "seed"
    compiler, *rest = flags.split()
    subprocess.run(
        [compiler, "-O2", "-fPIC", *rest, TESTS / "fuzz/seed.c", "-o", output], check=True
    )
    if change:
        subprocess.run(["objcopy", *change, output], check=True)
    return output.read_bytes()


def seed_files(lab: Lab) -> None:
    small = "-shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16"
    link = lab.directory / "link"
    link.write_bytes(b"shared.debug\0" + bytes(range(20)))
    debug_links = [f"--add-gnu-debuglink={link}", f"--add-section=.gnu_debugaltlink={link}"]
    save("elf", [compiled(lab, f"gcc {small}{more}", *debug_links) for more in ("", ",-s")])
    ways = ["gcc -g", "gcc -gdwarf-4", "gcc -g -gz", "clang -g", "gcc -g -gsplit-dwarf"]
    ways += [f"gcc {debug} -fno-asynchronous-unwind-tables" for debug in ("", "-g")]
    save("unwind", [compiled(lab, f"{way} {small}") for way in ways])
    save("jit_object", [compiled(lab, f"gcc -c -gdwarf-{version}") for version in (4, 5)])


def seed_texts() -> None:
    names = ("status", "stat", "statm", "limits", "comm", "cgroup", "maps")
    save("proc", [Path("/proc/self", name).read_bytes()[:2000] for name in names])
    pod = f"0::/kubepods-pod{'1_23' * 9}.slice/docker-{'abcd' * 16}.scope\n1:cpu,memory:/a\n"
    engines = [{"annotations": {"io.kubernetes.container.name": "a"}}, [{"id": "", "names": ["a"]}]]
    save("proc", [pod.encode(), *(json.dumps(engine).encode() for engine in engines)])
    save("perf_map", [b"1000 20 first\n0x1010\t8 second\r\n\x001000 8 th\0ird\n\0!\n1008 4 anew\n"])
    save(
        "http", words("/debug/pprof/allocs 30 7 a*", "/recording  1 [a-z]", "/metrics", "/healthz")
    )
    options = ["-p 1,2 -d 1.5m --interval 512KiB --budget 2% --log --min-pause 10ms -o a.svg"]
    options += [
        "--pause gc=lib.so:begin,usdt/a/b --alloc a=new,arg1 --method burst -- 2026-01-02T03:04:05Z"
    ]
    options += ["--unit a* --cgroup /a --container abcd --exclude /b --only pauses --format json"]
    save("options", words(*options))
    symbols = "_ZN3foo3barIiEEvT_.cold _RNvCs1_3foo3bar camlStdlib__Map.add_436 julia_f!_12"
    symbols += (
        " base_GHCziBase_zpzp_info stg_newByteArrayzh base:GHC.Maybe.Just [[Ljava/lang/String;"
    )
    save("names", [b"\xff" + symbol.encode() for symbol in symbols.split()])
    dice = random.Random(1)
    for target, size in (("stacks", 18), ("plan", 18), ("census", 18), ("tables", 200)):
        save(target, [bytes([number]) + dice.randbytes(size - 1) for number in range(32)])


def shortened(value: Any) -> Any:
    """Lists of objects are cut. Columns stay whole, since others refer to their rows."""
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [shortened(item) for item in value[:LONGEST_LIST]]
    return value


def save_recording(text: bytes) -> None:
    document = json.loads(text)
    for variant in (document, shortened(document)):
        compact = json.dumps(variant, separators=(",", ":")).encode()
        if len(compact) < 30_000:
            # The target does something else for each remainder of the size.
            save("recording", [compact + b" " * padding for padding in range(4)])


def capture(lab: Lab, name: str, command: Sequence[Argument], *options: str) -> None:
    target = lab.start(command, LIBC)
    target.stdout.next('"ready"')
    recording = lab.directory / "recording.json"
    arguments: list[Argument] = [*options, "-p", target.pid, "-o", recording]
    tracer = lab.start([BUILD / "fuzz/capture", *arguments], env={"SCENE": str(SCENES / name)})
    if "census" not in options:
        tracer.stderr.next("gctrace: tracing ")
        target.send("go")
        target.stdout.next("{")
        tracer.signal(signal.SIGINT)
    assert tracer.finish() == 0, tracer.stderr.all()
    save_recording(recording.read_bytes())


def each(pattern: str, *arguments: Argument) -> dict[str, Command]:
    def command(path: Path) -> Command:
        return lambda: [path, *arguments]

    return {path.name: command(path) for path in WORKLOADS.glob(pattern)}


def traced_commands() -> dict[str, Command]:
    tlabs = ["-Xmx64m", "-XX:TLABSize=16k", "-XX:-ResizeTLAB"]
    return {
        **each("ocaml_sites-*", "random", 300),
        **each("ghc_sites-[ps]*", "arrays", 300, "+RTS", "-A256k"),
        **each("go_sites-*-stripped", "stops", 2, 1),
        "julia": lambda: julia.command("sites.jl", "mixed", 50_000),
        "jvm-17": lambda: jvm.command(17, "Sites", "mixed", 30, options=tlabs),
        "jvm-25": lambda: jvm.command(25, "Sites", "virtual", 30, options=tlabs),
        "v8": lambda: v8.command(v8.node(), "sites.js", "mixed", 500),
        "cpython": lambda: mixed.collecting_commands()["cpython"],
        "ruby": lambda: mixed.collecting_commands()["ruby"],
    }


def walked_commands() -> dict[str, Command]:
    return {
        **each("ocaml_keeper-*", 100, "collect"),
        "ghc": lambda: [built("ghc_keeper-plain"), 100, "collect"],
        "julia": lambda: julia.command("keeper.jl", 100, "collect"),
    }


def seed_scenes() -> None:
    SCENES.mkdir()
    shutil.copy(system_library(LIBC.name), LIBC)
    kinds = [
        ("stacks", traced_commands(), ("--budget", "none", "--interval", "16K", "--faults")),
        ("census", walked_commands(), ("census", "--pages", "--max-hold", "1m")),
    ]
    for kind, commands, options in kinds:
        for name, command in commands.items():
            try:
                require_bpf()
                with Lab() as lab:
                    capture(lab, f"{name}.{kind}", command(), *options)
            except Unavailable as reason:
                print(f"no scene {name}.{kind}: {reason}")


def main() -> None:
    shutil.rmtree(SEEDS, ignore_errors=True)
    try:
        with Lab() as lab:
            seed_files(lab)
        seed_texts()
        for path in (TESTS / "recordings").glob("*.json.gz"):
            save_recording(gzip.decompress(path.read_bytes()))
        seed_scenes()
    except BaseException:
        # Or make would take them for complete.
        shutil.rmtree(SEEDS, ignore_errors=True)
        raise


if __name__ == "__main__":
    main()
