"""One agent, and one family of metrics, for a host that runs every runtime."""

from harness.agent import Agent
from harness.child import wait_until
from harness.mixed import collecting_commands


def test_every_runtimes_pauses_are_in_one_histogram(isolated_lab):
    commands = collecting_commands()
    programs = [
        isolated_lab.start(words, isolated_lab.private_copy("libc.so.6"))
        for words in commands.values()
    ]
    for program in programs:
        program.stdout.next('"ready"')
    agent = Agent(isolated_lab)
    for program in programs:
        program.send("go")

    def runtimes(metric):
        return {labels["runtime"] for labels, count in agent.metrics().series(metric) if count}

    wait_until(lambda: runtimes("gc_pause_seconds_count") >= set(commands), "all have paused")
    wait_until(lambda: runtimes("other_stop_seconds_count") == {"jvm", "go"}, "two have stopped")
    kinds = {labels["kind"] for labels, _ in agent.metrics().series("gc_pause_seconds_count")}

    assert kinds.isdisjoint({"thread-dump", "read-mem-stats", "other", "collection"})
