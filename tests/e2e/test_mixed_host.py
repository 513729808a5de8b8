"""One agent, and one family of metrics, for a host that runs every runtime."""

from harness import cpython, jvm, ruby, v8
from harness.agent import Agent
from harness.child import wait_until
from harness.lab import built, installed


def test_every_runtimes_pauses_are_in_one_histogram(island):
    commands = {
        "jvm": jvm.command(17, "Sites", "collections", 30, options=["-Xmx64m"]),
        "go": [built("go_sites-1.19-stripped"), "stops", 2, 1],
        "cpython": cpython.command(cpython.DEBIAN_PYTHON, "sites.py", "collect_by_hand"),
        "v8": v8.command(v8.node(), "sites.js", "mixed", 500),
        "ruby": ruby.command(installed("ruby"), "sites.rb", "collect_by_hand"),
        "boehm": [built("boehm_sites-static"), "shares", 1000, 1],
    }
    programs = [
        island.start(words, island.private_copy("libc.so.6")) for words in commands.values()
    ]
    for program in programs:
        program.stdout.next('"ready"')
    agent = Agent(island)
    for program in programs:
        program.send("go")

    def runtimes(metric):
        return {labels["runtime"] for labels, count in agent.metrics().series(metric) if count}

    wait_until(lambda: runtimes("gc_pause_seconds_count") >= set(commands), "all have paused")
    wait_until(lambda: runtimes("other_stop_seconds_count") == {"jvm", "go"}, "two have stopped")
    kinds = {labels["kind"] for labels, _ in agent.metrics().series("gc_pause_seconds_count")}

    assert kinds.isdisjoint({"thread-dump", "read-mem-stats", "other", "collection"})
