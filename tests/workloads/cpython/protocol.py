"""Waits for a line, does some work, and prints what gc.callbacks saw of it."""

import gc
import json
import os
import sys
import time

KINDS = ("gen0", "gen1", "gen2")


class Account:
    def __init__(self):
        self.pauses = {kind: {"count": 0, "total_ns": 0, "collected": 0} for kind in KINDS}
        self.began_ns = 0

    def __call__(self, phase, info):
        if phase == "start":
            self.began_ns = time.monotonic_ns()
            return
        length_ns = time.monotonic_ns() - self.began_ns
        row = self.pauses[KINDS[info["generation"]]]
        row["count"] += 1
        row["total_ns"] += length_ns
        row["collected"] += info["collected"] + info["uncollectable"]


def say(**message):
    os.write(1, json.dumps(message).encode() + b"\n")


def serve(work):
    """The collector is off but during the work, and the process ends without a last collection."""
    gc.disable()
    say(ready=os.getpid(), version=sys.version.split()[0])
    while sys.stdin.readline():
        account = Account()
        gc.callbacks[:] = [account]
        gc.enable()
        result = work()
        gc.disable()
        say(pauses=account.pauses, result=result)
    os._exit(0)
