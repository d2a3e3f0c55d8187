"""Threads of the driver, which run tasks until the work proves worth the start of Dask.

Starting Dask takes seconds, which is longer than many a scan or fit.
"""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

MOST_COMPUTING_THREADS = 4  # More would only wait for the interpreter's lock.
_START_SECONDS = 3.5  # of Dask and its workers
_MOST_SECONDS = 10.0
_CORES_OF_THREADS = 1.3  # They share the interpreter, so they keep about so many cores busy.
_WATCH_SECONDS = 1.0  # The pace of the tasks is judged after this long.
_LARGEST_BYTES = 4 << 20  # Larger inputs mean arrays that should not pile up in one process.
_PARTING_SECONDS = 2.0

_own = threading.local()


class Threads:
    """An executor whose threads never hold up an exit. Each calls `clean_up` as it ends."""

    def __init__(self, count: int, clean_up: Callable[[], None]) -> None:
        self._clean_up, self._closed = clean_up, threading.Event()
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        self._tasks.put((future := Future[Any](), task))
        return future

    def close(self) -> None:
        """End the threads. One that is in a long calculation is left to finish it unseen."""
        self._closed.set()
        for _ in self._threads:
            self._tasks.put(None)
        end = time.monotonic() + _PARTING_SECONDS
        for thread in self._threads:
            thread.join(max(0, end - time.monotonic()))

    def _work(self) -> None:
        _own.closed = self._closed
        while (entry := self._tasks.get()) and not self._closed.is_set():
            future, task = entry
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
            del entry, future, task  # An idle thread must not keep a large result alive.
        self._clean_up()


class Venue:
    """Chooses between threads and Dask for the tasks of one source, by the pace of the first.

    The clock starts when the first task ends, because that one also imports and compiles.
    """

    def __init__(self, workers: int, most_threads: int, shared_bytes: int, companions: int) -> None:
        self.threads = 0 if is_for_dask(shared_bytes) else min(workers, most_threads)
        cores = max(_CORES_OF_THREADS, 1 + companions)
        saved_share = max(1 - cores / max(workers, 1), _START_SECONDS / _MOST_SECONDS)
        self._limit = _START_SECONDS / saved_share
        self._first: tuple[float, int] | None = None

    def note(self, left: int) -> None:
        """Note that a task has ended."""
        self._first = self._first or (time.monotonic(), left)

    def needs_dask(self, left: int) -> bool:
        """Tell whether the threads are out, or would take longer than Dask and its start."""
        if not self.threads:
            return True
        if self._first is None or left <= self.threads:
            return False
        elapsed, done = time.monotonic() - self._first[0], self._first[1] - left
        return elapsed > _WATCH_SECONDS and elapsed * left > self._limit * (done + self.threads)

    def workers(self, connected: int, left: int) -> int:
        """Return how many tasks can run at once. Dask takes over once enough are `connected`."""
        if connected and connected >= min(self.threads, left):
            self.threads = 0
        return self.threads or connected


def is_for_dask(shared_bytes: int) -> bool:
    """Tell whether tasks must skip the threads, by the size of their input or the user's wish."""
    return shared_bytes > _LARGEST_BYTES or os.getenv("SCAN_DASK") == "always"


def is_driver() -> bool:
    """Tell a task whether it runs in a thread of the driver."""
    return hasattr(_own, "closed")


def is_abandoned() -> bool:
    """Tell a task whether it runs in a thread whose run is over. A thread cannot be killed."""
    return is_driver() and _own.closed.is_set()
