"""Processes that take numerical tasks off the driver's threads, which share one interpreter.

Nothing waits for them. They import and compile while the driver simulates, and until one is ready
its thread computes the tasks itself. So does the thread if the process fails, for whatever reason.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from subprocess import DEVNULL
from typing import Any

from scanengine.cluster.cluster import Cluster
from scanengine.cluster.task import call
from scanengine.cluster.threads import MOST_COMPUTING_THREADS, is_for_dask
from scanengine.processes import ONE_THREAD, process_group

_MODULE = "scanengine.cluster.companion"


class Companions(ExitStack):
    """The companions of one run. There are none before `start`, and none again after `close`."""

    def __init__(self) -> None:
        super().__init__()
        self._free: list[_Link] = []
        self._lock, self._is_closed, self.count = threading.Lock(), False, 0

    def start(self, cluster: Cluster, prepare: Callable[[], None]) -> None:
        """Start a process for each thread but one. It calls `prepare`, and then takes tasks."""
        if self.count or self._is_closed or is_for_dask(0):
            return
        with suppress(OSError):  # With no room for a process, the threads do all the work.
            for _ in range(min(cluster.threads, MOST_COMPUTING_THREADS) - 1):
                self._free.append(self._launch(prepare))
                self.count += 1

    def call(self, common: bytes, item: bytes, seconds: float) -> Any:
        """Run a task in a process that is ready and idle, or else in the calling thread."""
        with self._lock:
            if link := next((each for each in self._free if each.is_ready()), None):
                self._free.remove(link)
        if link is None:
            return call(common, item, seconds)
        try:
            result = link.call(common, item)
        except (EOFError, OSError):
            link.connection.close()
            # A fault of the task recurs here, where it can be raised with its traceback.
            return None if self._is_closed else call(common, item, seconds)
        with self._lock:
            self._free.append(link)
        return result

    def __exit__(self, *details: Any) -> Any:
        """End the processes, also in the middle of a task."""
        with self._lock:
            self._is_closed, self.count = True, 0
            while self._free:
                self._free.pop().connection.close()
        return super().__exit__(*details)

    def _launch(self, prepare: Callable[[], None]) -> "_Link":
        ours, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", _MODULE, str(theirs.fileno())]
            options = {"env": os.environ | ONE_THREAD, "pass_fds": [theirs.fileno()]}
            self.enter_context(process_group(command, None, stdin=DEVNULL, **options))
        ours.send((sys.path, pickle.dumps(prepare)))
        return _Link(ours)


class _Link:
    """The driver's end of one process. That says once that it is ready, and keeps `common`."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._common = connection, b""

    def is_ready(self) -> bool:
        return bool(self._common) or self.connection.poll()

    def call(self, common: bytes, item: bytes) -> Any:
        if not self._common:
            self.connection.recv()
        self.connection.send((b"" if common == self._common else common, item))
        self._common = common
        return self.connection.recv()
