"""The lint of the layers, on made-up trees."""

import subprocess
import sys
from pathlib import Path

import pytest

LINT = Path(__file__).parents[2] / "tools/layers.py"


def lint(root, path, text):
    files = {"user/runtime/runtime.c": "X(toy) X(go)", "user/trace/a.h": "", "user/util/a.h": ""}
    for name, content in {**files, path: text}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return subprocess.run([sys.executable, LINT, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    "path, line, problem",
    [
        ("user/report/a.c", '#include "trace/a.h"', "report/ may not include trace/"),
        ("user/report/a.c", '#include "../trace/a.h"', "from the top"),
        ("user/unlisted/a.c", '#include "trace/a.h"', "may not include"),
        ("user/preload/a.c", '#include "util/a.h"', "may not include"),
        ("user/trace/a.c", '#include "runtime/toy/heap.h"', "for the runtimes alone"),
        ("bpf/a.h", '#include "gctrace/runtime/toy.h"', "for the runtimes alone"),
        ("user/report/a.c", "bool is_toy;", "may name toy"),
        ("user/report/a.js", 'link("https://a", "Toy");', "may name toy"),
        ("bpf/a.h", "if (reader == READER_go)", "may name go"),
    ],
)
def test_a_breach_is_named_with_its_line(tmp_path, path, line, problem):
    result = lint(tmp_path, path, f"/*\n */\n{line}\n")

    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:3: ") and problem in result.stderr


def test_comments_everyday_words_and_the_interface_pass(tmp_path):
    text = '#include "runtime/plan.h"\n/* As in Toy. */\nlet_go("they go on");\n'

    assert lint(tmp_path, "user/trace/a.c", text).returncode == 0
