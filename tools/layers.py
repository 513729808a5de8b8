"""Checks the rules of docs/architecture.md: who includes and calls whom, and who names a runtime."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder of user/ may include itself, util/ and these, which all come before it.
MAY_INCLUDE = {
    "util": "",
    "sandbox": "",
    "budget": "",
    "target": "sandbox",
    "profile": "",
    "kernel": "target",
    "measure": "target profile",
    "digest": "profile",
    "stack": "sandbox target profile",
    "arch": "target stack",
    "walk": "target profile",
    "runtime": "sandbox target stack arch walk",
    "trace": "sandbox budget target profile kernel measure stack runtime",
    "inject": "sandbox target profile stack runtime",
    "census": "sandbox target profile kernel walk runtime trace",
    "report": "profile digest",
    "top": "profile digest",
    "agent": "sandbox target profile kernel digest trace report",
    "doctor": "sandbox target kernel runtime trace inject census",
    "cli": "sandbox target profile kernel digest runtime trace inject census report top agent doctor",
}
# The sampler library runs in the target, and shares only include/ with gctrace.
APART = "preload"
# No file of these calls one that calls it back, directly or through others.
ONE_WAY = ("trace", "kernel", "budget", "measure")
# These do no I/O and read no clock: they call only each other, containers and the C library's maths.
PURE = ("budget", "measure")
IMPURE = re.compile(
    r"\b(now_ns|clock_ns|clock_gettime|time|f?open|p?read|p?write|f?printf|syscall|[lmd]?rand(48|om)?"
    r"|(process|elf_file|profile)__\w+|diagnose_\w+)\("
)

RUNTIME_FOLDERS = ("user/runtime/", "bpf/runtime/", "include/gctrace/runtime/")
RUNTIME_INTERFACE = {"runtime.h", "plan.h", "custom.h"}
RUNTIME_TABLE = "user/runtime/runtime.c"
# Where a runtime's name is that of something else too.
MAY_NAME = {
    # The dynamic linker: the first two work with it, and it is what turns shadow stacks on.
    "glibc": ("user/inject/", "user/preload/", "user/profile/diagnostic_codes.h"),
    "otel_memory": ("include/", "user/preload/"),  # the probes that the library fires
}
# An everyday word counts only where it is plainly a name.
SPELLINGS = {"go": r'"go"|\bGo\b|\bgo_runtime\b|\bgo_reader\b'}

LITERAL_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|/\*.*?\*/|//[^\n]*""", re.DOTALL
)

# As clang-format lays them out: from the first column, to a closing brace there.
DEFINITION = re.compile(
    r"^(?P<type>\w[\w \t*]*?)\s*\b(?P<name>\w+)"
    r"(?:\([^;{}]*\)\n\{|(?:\[\w*\])* = \{$)(?P<body>.*?)^\}",
    re.DOTALL | re.MULTILINE,
)


def without_comments(text: str) -> str:
    return LITERAL_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def runtime_names(root: Path) -> list[str]:
    names = re.findall(r"\bX\((\w+)\)", (root / RUNTIME_TABLE).read_text())
    if not names:
        sys.exit(f"{RUNTIME_TABLE}: found no runtime in the table")
    return names


def check_include(root: Path, path: str, header: str) -> Iterator[str]:
    runtime_header = re.fullmatch(r"(?:gctrace/)?runtime/(.*)", header)
    if ".." in header:
        yield f"name {header} from the top of its tree"
    elif runtime_header and not path.startswith(RUNTIME_FOLDERS):
        if runtime_header[1] not in RUNTIME_INTERFACE:
            yield f"{header} is for the runtimes alone"
    tree, folder = path.split("/")[:2]
    other = header.split("/")[0]
    if tree == "user" and other != folder and (root / "user" / other).is_dir():
        if folder == APART or other not in ["util", *MAY_INCLUDE.get(folder, "").split()]:
            yield f"{folder}/ may not include {other}/"


def check_names(path: str, line: str, names: list[str]) -> Iterator[str]:
    for name in names:
        spelling = SPELLINGS.get(name, rf"(?i:(?<![a-z0-9]){name}(?![a-z]))")
        if not path.startswith(RUNTIME_FOLDERS + MAY_NAME.get(name, ())):
            if re.search(spelling, line):
                yield f"only a runtime's own files may name {name}"


def names_in(code: str) -> set[str]:
    """But for members, and for words in strings."""
    return set(re.findall(r"(?<![.>\w])\w+", LITERAL_OR_COMMENT.sub("", code)))


def calls_between(root: Path) -> dict[str, dict[str, str]]:
    """For each C file, the files whose functions or tables it uses, each with one such name."""
    texts = {
        str(file.relative_to(root)): without_comments(file.read_text())
        for folder in ONE_WAY
        for file in sorted((root / "user" / folder).rglob("*.[ch]"))
    }
    homes, inlines = {}, {}
    for path, text in texts.items():
        for found in DEFINITION.finditer(text):
            if path.endswith(".h"):
                inlines[found["name"]] = names_in(found["body"])
            elif not found["type"].startswith("static"):
                homes[found["name"]] = path
    calls = {}
    for path in (path for path in texts if path.endswith(".c")):
        used = names_in(texts[path])
        while more := {name for inline in used & inlines.keys() for name in inlines[inline]} - used:
            used |= more
        calls[path] = {homes[name]: name for name in sorted(used & homes.keys())}
        calls[path].pop(path, None)
    return calls


def check_calls(root: Path) -> Iterator[str]:
    calls = calls_between(root)
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        steps = (f"{to} ({calls[path][to]})" for path, to in zip(cycle, cycle[1:]))
        yield f"{cycle[0]}: a cycle of calls: -> {' -> '.join(steps)}"


def check_purity(path: str, line: str) -> Iterator[str]:
    if path.split("/")[1] in PURE and (call := IMPURE.search(line)):
        yield f"{call[1]}() is for the caller: this folder does arithmetic only"


def check_table() -> Iterator[str]:
    earlier: set[str] = set()
    for folder, others in MAY_INCLUDE.items():
        for other in sorted(set(others.split()) - earlier):
            yield f"{__file__}: {folder}/ would include {other}/, which does not come before it"
        earlier.add(folder)


def check_tree(root: Path) -> Iterator[str]:
    names = runtime_names(root)
    for file in sorted(
        file for tree in ("bpf", "include", "user") for file in (root / tree).rglob("*")
    ):
        if file.suffix not in (".c", ".h", ".S", ".js"):
            continue
        path = str(file.relative_to(root))
        for number, line in enumerate(without_comments(file.read_text()).splitlines(), 1):
            include = re.match(r'\s*#\s*include\s*["<](.*)[">]', line)
            if include:
                problems = [*check_include(root, path, include[1])]
            else:
                problems = [*check_names(path, line, names), *check_purity(path, line)]
            yield from (f"{path}:{number}: {problem}" for problem in problems)


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    sys.exit("\n".join([*check_table(), *check_tree(root), *check_calls(root)]) or None)


if __name__ == "__main__":
    main()
