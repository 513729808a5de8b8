"""Work whose collections and large blocks come from known places: sites.py FUNCTION."""

import asyncio
import ctypes
import functools
import gc
import os
import sys
import threading
import time
import traceback

from protocol import serve

BLOCK = 1_000_000
KEPT = []
LIBC = ctypes.CDLL("libc.so.6")
# A free-threaded build does not ask malloc for its objects.
take = functools.partial(LIBC.calloc, 1) if "t" in sys.abiflags else bytearray


def make_cycles(count):
    kept = []
    for number in range(count):
        node = [number]
        node.append(node)
        if number % 4 == 0:
            kept.append(node)


def collect_by_hand():
    for generation in (0, 1, 2, 2):
        make_cycles(100)
        gc.collect(generation)  # by hand


def collections():
    # Large enough for a pause to dwarf its probes and callbacks.
    gc.set_threshold(20_000, 3, 3)
    make_cycles(500_000)
    collect_by_hand()


def slow_callbacks():
    gc.callbacks.append(lambda phase, info: time.sleep(0.1))
    gc.collect(0)
    gc.callbacks.pop()


def make_lists():
    return [[], [], [], [], [], [], [], []]


def innocent():
    pass


def bystanders():
    for _ in range(20_000):
        lists = make_lists()
        innocent()
        KEPT.append(lists)


class Nuisance:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        gc.collect()
        other = threading.Thread(target=gc.collect)
        other.start()
        other.join()


def finalizers():
    for _ in range(5):
        Nuisance()
        gc.collect()


class Shop:
    def __init__(self):
        self.stock = take(3 * BLOCK)  # three


def one():
    return take(BLOCK)  # one


def mixed(rounds=15):
    for _ in range(rounds):
        Shop()  # calls three
        one()


def leaks():
    KEPT.extend(b"x" * BLOCK for _ in range(50))


def threads():
    def work():
        mixed()
        make_cycles(50_000)

    workers = [threading.Thread(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def crowd():
    threading.stack_size(1 << 17)
    never = threading.Event()
    gc.disable()
    for _ in range(4200):
        threading.Thread(target=never.wait, daemon=True).start()
    gc.collect(1)


def forks():
    """The child answers the next request."""
    if os.getpid() != PARENT:
        mixed()
        collect_by_hand()
        return os.getpid()
    # The child's first round may or may not be traced, so it must have no collection.
    gc.disable()
    if child := os.fork():
        os.waitpid(child, 0)
        os._exit(0)
    return os.getpid()


def witness():
    """Allocates, and returns the stack that it did that from, as Python sees it."""
    frames, _ = list(traceback.walk_stack(sys._getframe())), take(20 * BLOCK)
    return [(frame.f_code.co_qualname, frame.f_code.co_filename, line) for frame, line in frames]


def größe():
    yield witness()


def 大きさ():
    return next(größe())


async def coroutine():
    await asyncio.sleep(0)
    return list(map(lambda _: 大きさ(), [0]))[0]


def recurse(depth, leaf):
    return recurse(depth - 1, leaf) if depth else leaf()


def winding():
    """Through code that is freed at once, whose line table is long and goes back and forth."""
    steps = "".join(f"    x = (\n\n x,\n {number})[0]\n" + "\n" * number for number in range(150))
    source = f"def generated(x):\n{steps}    return x(\n\n 40, last)\n"
    names = {"last": lambda: asyncio.run(coroutine())}
    exec(compile(source, "/nowhere/𝔤enerated.py", "exec"), names)
    return names.pop("generated")(recurse)


def deep():
    sys.setrecursionlimit(10_000)
    recurse(3000, one)


def through_c():
    """qsort() calls back, and strdup() allocates while the GIL is released."""
    text = b"x" * BLOCK

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(*_):
        LIBC.strdup(text)
        return 0

    LIBC.qsort((ctypes.c_int * 2)(), 2, 4, compare)


PARENT = os.getpid()
serve(globals()[sys.argv[1]])
