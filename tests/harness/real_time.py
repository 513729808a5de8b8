"""For comparing a pause with the runtime's own clock while other work competes for the CPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def real_time() -> Iterator[None]:
    """
    What is started meanwhile keeps the CPU. Time off it between a probe and the runtime's clock
    would count for one side only, and a nice value does nothing against another autogroup.
    """
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
