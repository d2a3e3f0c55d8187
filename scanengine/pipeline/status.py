"""Reads the state of a store from its index and the driver's notes, and stops its run."""

import time
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Literal

from scanengine.cluster.slurm import record as slurm
from scanengine.errors import RunError
from scanengine.pipeline.verdicts import read_warnings
from scanengine.processes import tail
from scanengine.verdicts.stored import finished_stages
from scanstore import open_group
from scanstore.integrity import damaged, describe
from scanstore.layout import StorePath, nodes, read_index, read_note, write_note
from scanstore.lock import LEASE_SECONDS, holder
from scanstore.parameters import coordinate
from scanstore.reading import finished, open_array

State = Literal["queued", "running", "done", "failed", "stopped"]

FAILURES_SHOWN = 500


@dataclass(frozen=True)
class Status:
    """The state of a store, as `scan status --json` prints it.

    Attributes:
        store: Its path or URL.
        state: One of queued, running, done, stopped and failed, which it is even if only some
            batches failed.
        stages: For each stage that was asked for, done, running or waiting.
        batches: How many are done, failed and left, and their total.
        step: What a live run is doing: name, done, total, rate and seconds_left.
        workers: How many workers are connected.
        jobs: How many worker jobs are in each SLURM state.
        failures: The first 500 failed batches, each with its system, point, stratum, batch,
            parameters, reason and log.
        message: Why the run failed, or that SLURM could not be asked.
        verdict: Whether the posterior has converged.
        warnings: The `check` and `message` of each line of the report's summary that is not fine.
            A live run has only that of its progress.
    """

    store: str
    state: State
    stages: dict[str, str]
    batches: dict[str, int]
    step: dict[str, Any]
    workers: int
    jobs: dict[str, int]
    failures: list[dict[str, Any]]
    message: str
    verdict: str
    warnings: list[dict[str, str]]

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


def status(store: StorePath) -> Status:
    # A driver queues its successor before it lets go, so none falls between these two reads.
    is_live = holder(store) is not None
    drivers, trouble = ([], "") if is_live else slurm.likely_drivers(Path(store))
    note, index = read_note(store, "progress"), read_index(store)
    attributes, posterior = index["attributes"], nodes(index).get("posterior", {})
    planned = attributes.get("planned", ["design", "simulate"])
    done = finished_stages(attributes)
    stages = {stage: "done" if stage in done else "waiting" for stage in planned}
    is_running = is_live and note.get("state") == "running"
    if is_running and stages.get(note.get("stage", "")) == "waiting":
        stages[note["stage"]] = "running"
    lost = [] if is_live else damaged(store)
    batches, failures = _batches(store, attributes, note, is_running, bool(lost))
    message, state = "", _resting_state(stages, batches, note)
    if is_live or drivers:
        state = "running" if is_live else "queued"
    elif lost:
        state, message = "failed", note.get("message") or f"The store is damaged: {describe(lost)}."
    elif state != "done":
        message = note.get("message") or _driver_log(Path(store), note)
        state = "failed" if message else state
    message = "\n".join(filter(None, [message, trouble]))
    live = note if is_running else {}
    step = {
        "name": live.get("step"),
        "done": live.get("step_done"),
        "total": live.get("step_total"),
    }
    step |= {key: live.get(key) for key in ("rate", "seconds_left")}
    workers, jobs = live.get("workers", 0), live.get("jobs", {})
    verdict = posterior.get("attributes", {}).get("verdict", "") or " ".join(
        f"{path.partition('/')[2]}: {node['attributes']['verdict']}"
        for path, node in nodes(index).items()
        if path.startswith("posterior_by_value/") and path.count("/") == 1
    )
    warnings = read_warnings(store, attributes, is_live, lost)
    return Status(
        str(store), state, stages, batches, step, workers, jobs, failures, message, verdict,
        warnings,
    )  # fmt: skip


def count_done(store: StorePath) -> int:
    """Count the wanted batches that are finished, by reading the chunks themselves."""
    index = read_index(store)
    wanted = index["attributes"].get("batches", {})
    paths = {f"{group}/sums": shape for group, shape in wanted.items()}
    present = paths.keys() & nodes(index).keys()
    arrays = {path: open_array(store, path, lenient=True) for path in present}
    return sum(int(finished(array, paths[path]).sum()) for path, array in arrays.items())


def cancel(store: Path) -> bool:
    """Stop the driver and its jobs, wait for that, and return whether anything ran."""
    read_index(store)
    was_active, pause, end = False, 0.25, time.monotonic() + LEASE_SECONDS + 30
    while True:
        if lease := holder(store):
            write_note(store, "cancel", lease)
        if not (slurm.cancel_drivers(store) or lease):
            break
        if time.monotonic() > end:
            raise RunError(f"The driver of {store} does not stop: {lease or 'see squeue'}.")
        time.sleep(pause)
        was_active, pause = True, min(1.5 * pause, 5)
    slurm.cancel_workers(store)
    return was_active


def _resting_state(stages: dict[str, str], batches: dict[str, int], note: dict[str, Any]) -> State:
    if set(stages.values()) == {"done"}:
        return "failed" if batches["failed"] else "done"
    return "failed" if note.get("state") == "failed" else "stopped"


def _batches(
    store: StorePath,
    attributes: dict[str, Any],
    note: dict[str, Any],
    is_running: bool,
    is_damaged: bool,
) -> tuple[dict[str, int], list[dict[str, Any]]]:
    total = sum(prod(shape) for shape in attributes.get("batches", {}).values())
    failures = [] if is_damaged else note.get("failures", [])
    if is_running and "batches" in note:
        done, failed = note["batches"]["done"], note["batches"]["failed"]
    elif "simulate" in finished_stages(attributes) and not is_damaged:
        failed = nodes(read_index(store)).get("failures/reason", {}).get("shape", [0])[0]
        done, failures = total - failed, _stored_failures(store) if failed else []
    else:
        done = count_done(store)
        failed = min(note.get("batches", {}).get("failed", 0), total - done)
    if failures:
        points: Any = [failure["point"] for failure in failures]
        rows: Any = open_array(store, "design/value").oindex[points, :]
        design = nodes(read_index(store))["design"]["attributes"]
        names = attributes["identity"]["parameters"]
        for failure, row in zip(failures, rows, strict=True):
            given = zip(names, () if failure["reference"] else row, strict=False)
            failure["parameters"] = {n: coordinate(v, n, design).item() for n, v in given}
    return {"done": done, "failed": failed, "left": total - done - failed, "total": total}, failures


def _stored_failures(store: StorePath) -> list[dict[str, Any]]:
    table = open_group(store, "failures").isel(failure=slice(FAILURES_SHOWN))
    columns = {str(name): column.to_numpy().tolist() for name, column in table.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _driver_log(store: Path, note: dict[str, Any]) -> str:
    """Explain a driver job that ended before it could write a note itself."""
    log = slurm.read(store).get("log")
    # The last note is then still that of the command that queued the job.
    never_started = log and note.get("state") == "done"
    text = tail(Path(str(log)), 2000) if never_started else ""
    return text and f"The driver's job ended early. The end of {log}:\n{text}"
