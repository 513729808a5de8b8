"""The lint of the layers, on made-up trees."""

import subprocess
import sys
from pathlib import Path

import pytest

LINT = Path(__file__).parents[2] / "tools/layers.py"


def lint(root, path, text, others=()):
    files = {"user/runtime/runtime.c": "X(toy) X(go)", "user/trace/a.h": "", "user/util/a.h": ""}
    for name, content in {**files, **dict(others), path: text}.items():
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
        ("bpf/a.h", "if (reader == go_reader)", "may name go"),
        ("user/kernel/a.c", '#include "runtime/plan.h"', "kernel/ may not include runtime/"),
        ("user/budget/a.c", "\tdue = now_ns();", "arithmetic only"),
        ("user/measure/a.c", "\tprofile__add_allocation(profile);", "arithmetic only"),
    ],
)
def test_a_breach_is_named_with_its_line(tmp_path, path, line, problem):
    result = lint(tmp_path, path, f"/*\n */\n{line}\n")

    assert result.returncode == 1
    assert result.stderr.startswith(f"{path}:3: ") and problem in result.stderr


def test_comments_everyday_words_and_the_interface_pass(tmp_path):
    text = '#include "runtime/plan.h"\n/* As in Toy. */\nlet_go("they go on");\n'

    assert lint(tmp_path, "user/trace/a.c", text).returncode == 0


def function(name, body="", storage=""):
    return f"{storage}void {name}(int a,\n\t\tint b)\n{{\n\t{body}\n}}\n"


CHAIN = {
    "user/trace/top.c": function("top__run", "middle__run(1, 2);"),
    "user/trace/middle.c": function("middle__run", "use(&bottom_table);"),
    "user/trace/top.h": function("top__quickly", "top__run(a, b);", "static inline "),
}
TABLE = "const struct table bottom_table = {\n\t.hook = hook,\n};\n"


@pytest.mark.parametrize("call", ["top__run(a, b);", "later(top__run);", "top__quickly(a, b);"])
def test_a_cycle_of_calls_is_named_with_each_step(tmp_path, call):
    result = lint(tmp_path, "user/trace/bottom.c", function("hook", call, "static ") + TABLE, CHAIN)

    assert result.returncode == 1 and "a cycle of calls" in result.stderr
    for step in "top.c (top__run)", "middle.c (middle__run)", "bottom.c (bottom_table)":
        assert f"-> user/trace/{step}" in result.stderr


def test_members_strings_and_comments_are_no_calls(tmp_path):
    body = 'a->top__run("top__run()"); /* top__run() */'
    text = function("hook", body, "static ") + TABLE

    assert lint(tmp_path, "user/trace/bottom.c", text, CHAIN).returncode == 0
