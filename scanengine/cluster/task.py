"""What happens to a task in the worker or thread that runs it."""

import os
import pickle
import threading
import time
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from scanengine.cluster.threads import is_driver

_last = threading.local()  # Each thread has its own copy, in case a task keeps scratch arrays.


def call(common: bytes, item: bytes, seconds: float) -> Any:
    """Run one task. What all tasks have in common is unpickled only once."""
    if not is_driver():
        _retire_unless_time_for(seconds)
    if getattr(_last, "common", None) != common:
        _last.unpacked, _last.common = pickle.loads(common), common
        if not is_driver():
            threadpool_limits(1)  # Someone else may have started this worker with more threads.
    function, shared = _last.unpacked
    return function(*shared, pickle.loads(item))


@cache
def _first_task() -> float:
    return time.time()


def _retire_unless_time_for(seconds: float) -> None:
    """A worker whose job would end first leaves the task to another; a fresh one always tries."""
    is_fresh = -_first_task() + time.time() < 0.1
    if not is_fresh and time.time() + 1.2 * seconds + 3 > float(os.getenv("SCAN_JOB_END", "inf")):
        from distributed import Reschedule, get_worker

        worker = get_worker()
        time.sleep(1)  # lets the driver fetch the last result
        worker.loop.add_callback(worker.close, reason="wall time")
        time.sleep(1)
        raise Reschedule
