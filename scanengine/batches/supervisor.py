"""A worker's side of running batches: it watches the simulator's process, and retries.

Whatever goes wrong here is the simulator's failure. A worker that is lost never answers, and Dask
gives its task to another.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

import numpy as np

from scanengine.batches.messages import (
    BatchGroup,
    BlockResult,
    Failure,
    GroupResult,
    Position,
    SimulatorStart,
    Success,
)
from scanengine.cluster.threads import is_abandoned
from scanengine.errors import RunError, Stopped
from scanengine.hashes import file_hash
from scanengine.processes import LoggedProcess, describe_exit, processor

_START_SECONDS = 1800.0
_LONGEST_REASON = 500
_OVERDUE = "no result within the time limit of"

LimitKey = tuple[Path, int, bool, int]  # The store, system, whether it prepares, and stratum.

_supervisors: dict[int, "Supervisor"] = {}  # Each of the worker's threads has its own.
_time_limits: dict[LimitKey, float] = {}  # Those that became known while a batch ran on a guess.


class _Failed(Exception):
    """A batch raised an error, or the simulator's process gave no answer."""


class Supervisor:
    """Starts a simulator's process, sends it batches, and notices when it crashes or hangs."""

    def __init__(self, start: SimulatorStart) -> None:
        self.start, self._started = start, False
        self._connection, theirs = Pipe()
        module = "scanengine.batches.simulator_process"
        with theirs:
            command = [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())]
            self._child = LoggedProcess(command, {}, pass_fds=[theirs.fileno()])

    def run(self, group: BatchGroup, successes: list[Success]) -> Failure | None:
        """Add to `successes` batch by batch, until one fails or the group's budget is spent.

        A failure ends the process, since it may have left a leak or a broken state behind.
        """
        position = group.positions[0]
        try:
            self._begin(group)
            for position in group.positions:
                reply = self._receive(partial(_time_limit, self.start, group, position))
                if isinstance(reply, str):
                    raise _Failed(reply)
                row, seconds, columns, kept, is_last = reply
                row = row if group.prepares else np.frombuffer(row)
                successes.append(Success(position, row, seconds, columns, kept))
                if is_last:
                    break
        except _Failed as fault:
            failure = Failure(position, str(fault)[:_LONGEST_REASON], self._child.log())
            self.close()
            return failure
        return None

    def sweep(self, group: BatchGroup) -> BlockResult | None:
        """Run a group's block, and return None if the process crashes or hangs in it."""
        try:
            self._begin(group)
            result: BlockResult = self._receive(lambda: group.budget + group.timeout)
        except _Failed:
            self.close()
            return None
        return result

    def _begin(self, group: BatchGroup) -> None:
        if not self._started:
            self._send(self.start)
            self._receive(lambda: _START_SECONDS)
            self._started = True
        self._send(group)

    def close(self) -> None:
        if not self.closed:
            self._connection.close()
            self._child.kill()

    @property
    def closed(self) -> bool:
        return self._connection.closed

    def _send(self, message: object) -> None:
        with suppress(OSError):  # The next attempt to receive will say why.
            self._connection.send(message)

    def _receive(self, limit: Callable[[], float]) -> Any:
        process, begun = self._child.process, time.monotonic()
        with suppress(EOFError, OSError):
            # A forked child can hold the pipe open after a crash, so look at the process too.
            while not self._connection.poll(min(timeout := limit(), 0.5)):
                if is_abandoned():
                    raise Stopped
                self._child.trim_log()
                if process.poll() is not None:
                    raise EOFError
                if time.monotonic() > begun + timeout:
                    os.kill(process.pid, signal.SIGUSR1)  # It logs where it hangs.
                    time.sleep(0.2)
                    raise _Failed(f"{_OVERDUE} {timeout:g} s")
            return self._connection.recv()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        raise _Failed(
            f"the simulator's process ended with {describe_exit(process.returncode or 0)}"
        )


def run_group(start: SimulatorStart, group: BatchGroup) -> GroupResult:
    """Run a group as a Dask task. A batch that fails is tried again with the same seed."""
    result, attempts = GroupResult(processor=processor()), Counter[Position]()
    left, end = group.positions, time.monotonic() + group.budget
    if group.block:
        result.block = _supervisor(start).sweep(group)
    while left:
        before = len(result.successes)
        failure = _supervisor(start).run(replace(group, positions=left), result.successes)
        left = left[len(result.successes) - before :]
        if failure:
            is_guess = group.is_guess and _key(start, group, failure.position) not in _time_limits
            if is_guess and failure.reason == f"{_OVERDUE} {group.timeout:g} s":
                result.overdue = failure
                break
            attempts[failure.position] += 1
            if attempts[failure.position] <= start.retries:
                continue
            result.failures.append(failure)
            left = left[1:]
        if time.monotonic() > end:
            break
    result.retried = sum(batch.position in attempts for batch in result.successes)
    try:
        refuse_edits(start.hashes)
    except RunError:
        _supervisors.pop(threading.get_ident()).close()  # It may have loaded the edited file.
        raise
    return result


def set_time_limit(key: LimitKey, seconds: float) -> None:
    """Replace the guessed time limit of batches that are already running."""
    _time_limits[key] = seconds


def _time_limit(start: SimulatorStart, group: BatchGroup, position: Position) -> float:
    known = _time_limits.get(_key(start, group, position)) if group.is_guess else None
    return known or group.timeout


def _key(start: SimulatorStart, group: BatchGroup, position: Position) -> LimitKey:
    return start.store, group.system, group.prepares, position[1]


def refuse_edits(hashes: Mapping[Path, str]) -> None:
    """Stop the run if one of the simulator's files no longer has its hash."""
    for path, expected in hashes.items():
        if file_hash(path) != expected:
            raise RunError(f"{path} changed during the run. Restore it, then submit again.")


def end_simulators() -> None:
    """End this worker's simulator processes, which frees their memory for the later stages."""
    _time_limits.clear()
    while _supervisors:
        _supervisors.popitem()[1].close()


def end_simulator() -> None:
    """End the simulator's process of the calling thread."""
    if supervisor := _supervisors.pop(threading.get_ident(), None):
        for key in [key for key in list(_time_limits) if key[0] == supervisor.start.store]:
            _time_limits.pop(key, None)
        supervisor.close()


def _supervisor(start: SimulatorStart) -> Supervisor:
    thread = threading.get_ident()
    supervisor = _supervisors.get(thread)
    if supervisor and not supervisor.closed and supervisor.start != start:
        supervisor.close()
    if supervisor is None or supervisor.closed:
        supervisor = _supervisors[thread] = Supervisor(start)
    return supervisor
