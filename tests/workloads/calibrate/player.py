"""player.c has the protocol. Only the leak is of objects too small to come from malloc."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

SIZES = (600, 5000, 200_000, 0)
kept = None


def site_small():
    return bytes(SIZES[0])


def site_medium():
    return bytes(SIZES[1])


def site_large():
    return bytes(SIZES[2])


def site_leak():
    global kept
    for _ in range(64):
        kept = (kept, None, None)


def play(steps, at, deadline):
    sites, calls, laps = (site_small, site_medium, site_large, site_leak), [0] * 4, 0
    while time.monotonic() < deadline:
        site, count, work, pause = steps[at]
        for _ in range(count):
            # A round here takes ten times as long as a compiled one.
            for _ in range(work // 10):
                pass
            sites[site]()
        calls[site] += count
        if pause:
            time.sleep(pause / 1000)
        if (at := at + 1) == len(steps):
            laps += 1
            at = laps * 997 % (1 + len(steps) // 4)
    return calls


def serve(line):
    threads, length, *numbers = map(int, line.split())
    steps = list(zip(*[iter(numbers)] * 4))
    print('{"ready": true}', flush=True)
    sys.stdin.readline()
    deadline = time.monotonic() + length / 1000
    with ThreadPoolExecutor(threads) as pool:
        firsts = [i * len(steps) // threads for i in range(1, threads)]
        others = [pool.submit(play, steps, first, deadline) for first in firsts]
        counts = [play(steps, 0, deadline), *(other.result() for other in others)]
    sites = [sum(calls) * (size + sys.getsizeof(b"")) for size, calls in zip(SIZES, zip(*counts))]
    print(json.dumps({"bytes": sum(sites), "sites": sites}), flush=True)


while script := sys.stdin.readline():
    serve(script)
