"""gctrace top, in a pipe and on a terminal."""

import shlex
import signal
import subprocess

from harness.child import PATIENCE_SECONDS, wait_until
from harness.lab import GCTRACE, installed
from harness.ocaml import versions
from harness.workload import Workload

VERSION = versions(4)[0]


def start_busy_pair(isolated_lab):
    """One that pauses and has a heap, and one that only allocates."""
    Workload(isolated_lab, f"ocaml_sites-{VERSION}", "steady", 10**11).go()
    Workload(isolated_lab, "shares", "periodic").go()


def programs_in(table):
    return [
        name for line in table.splitlines() for name in ("ocaml_sites", "shares") if name in line
    ]


def test_plain_lines_in_a_pipe(isolated_lab):
    start_busy_pair(isolated_lab)
    top = isolated_lab.start([GCTRACE, "top", "--every", "500ms"])
    for _ in range(3):
        top.stdout.next("shares")
    top.signal(signal.SIGINT)
    assert top.finish() == 0
    tables = top.stdout.all().strip().split("\n\n")

    assert "\033" not in top.stdout.all()
    assert len(tables) >= 3
    assert programs_in(tables[-1]) == ["ocaml_sites", "shares"]
    heading, first = (line.split() for line in tables[-1].splitlines()[1:3])
    assert {"*STOPPED", "P99", "WORST", "ALLOC/S", "HEAP"} <= set(heading)
    assert 1 < float(next(cell for cell in first if cell.endswith("%"))[:-1]) < 100


def test_a_rate_that_is_not_known_says_why(isolated_lab):
    Workload(isolated_lab, "shares", "periodic").go()
    top = isolated_lab.start([GCTRACE, "top", "--budget", "0.001", "--method", "burst"])
    row = top.stdout.next("shares")

    assert " ? " in row and "(alloc: too-few-bursts)" in row


class Terminal:
    def __init__(self, isolated_lab, command):
        self.tmux = [installed("tmux"), "-S", isolated_lab.directory / "tmux", "-f", "/dev/null"]
        script = f"{shlex.join(map(str, command))}; echo ended $?; stty -a; read _"
        self.server = isolated_lab.start([*self.tmux, "-D"])
        wait_until((isolated_lab.directory / "tmux").exists, "tmux listens")
        self.run("new-session", "-d", "-x", "110", "-y", "40", script)

    def run(self, *arguments):
        return subprocess.check_output([*self.tmux, *arguments], text=True)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def screen(self):
        return self.run("capture-pane", "-p")

    def wait_for(self, text):
        wait_until(lambda: text in self.screen(), f"the screen has {text!r}", PATIENCE_SECONDS)


def test_keys_sort_show_stacks_and_restore_the_terminal(isolated_lab):
    start_busy_pair(isolated_lab)
    terminal = Terminal(isolated_lab, [GCTRACE, "top", "--every", "300ms"])
    wait_until(lambda: programs_in(terminal.screen()) == ["ocaml_sites", "shares"], "both show")

    terminal.press("r", "s", "Enter")
    terminal.wait_for("Patterns.steady")
    assert "minor" in terminal.screen()

    terminal.press("Enter", "Down", "Enter")
    terminal.wait_for("large_blocks")

    terminal.press("n")
    terminal.wait_for("Back: n")

    terminal.press("q")
    terminal.wait_for("icanon")
    assert "ended 0" in terminal.screen()
    assert {"icanon", "echo"} <= set(terminal.screen().split())
