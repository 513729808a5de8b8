"""Checks the rules of docs/architecture.md: who includes whom, and who names a runtime."""

import re
import sys
from collections.abc import Iterator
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
    "inject": "target profile stack runtime",
    "census": "sandbox target profile kernel walk runtime trace",
    "report": "profile digest",
    "top": "profile digest",
    "agent": "sandbox target profile kernel digest trace report",
    "doctor": "sandbox target kernel runtime trace inject census",
    "cli": "sandbox target profile kernel digest runtime trace inject census report top agent doctor",
}
# The sampler library runs in the target, and shares only include/ with gctrace.
APART = "preload"

RUNTIME_FOLDERS = ("user/runtime/", "bpf/runtime/", "include/gctrace/runtime/")
RUNTIME_INTERFACE = {"runtime.h", "plan.h", "custom.h", "readers.h"}
RUNTIME_TABLE = "user/runtime/runtime.c"
# Where a runtime's name is that of something else too.
MAY_NAME = {
    # The dynamic linker: the first two work with it, and it is what turns shadow stacks on.
    "glibc": ("user/inject/", "user/preload/", "user/trace/probes.c"),
    "otel_memory": ("include/", "user/preload/"),  # the probes that the library fires
}
# An everyday word counts only where it is plainly a name.
SPELLINGS = {"go": r'"go"|\bGo\b|\bgo_runtime\b|\bREADER_go\b'}

LITERAL_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|/\*.*?\*/|//[^\n]*""", re.DOTALL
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
            problems = (
                check_include(root, path, include[1]) if include else check_names(path, line, names)
            )
            yield from (f"{path}:{number}: {problem}" for problem in problems)


def main() -> None:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    sys.exit("\n".join([*check_table(), *check_tree(root)]) or None)


if __name__ == "__main__":
    main()
