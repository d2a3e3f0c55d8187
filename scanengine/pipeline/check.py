"""`scan check`: a pilot that tests how the simulator behaves and projects the study's cost."""

from dataclasses import dataclass, field
from math import inf, prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scanengine.arrays import Floats
from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.messages import PILOT_INDEX, Point
from scanengine.batches.pilot import centre, pilot
from scanengine.batches.queue import BatchQueue
from scanengine.cluster.cluster import Cluster
from scanengine.inputs import Inputs, Simulation
from scanengine.measurements.listing import listing
from scanengine.pipeline.plan import plan
from scanengine.pipeline.session import driving
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.simulators.protocol import System
from scanengine.spectra.columns import HEAD

# Positions in the pilot: the centre, the same again, another seed, then each parameter moved.
_CENTRE, _REPEAT, _RESEEDED, _MOVED = range(4)
# With one seed, a parameter shows only once it moves a particle or jet to another bin. If none of
# so many moved, then at 95% confidence it moves fewer than 3% of them.
_ENOUGH = 100


@dataclass
class CheckResult:
    """What `check` found, and what the study's batches and media are projected to cost.

    Attributes:
        batches: The number of batches in the whole study.
        cpu_hours: Their projected cost, without the stages of statistics.
        disk_bytes: Their projected size before compression.
        event_bytes: The size of the kept events, which are compressed. It is part of `disk_bytes`.
        problems: Faults of the simulator that would make the results wrong.
        warnings: Things that look like a slip, such as a parameter that changes nothing.
        data: Lines that list each data set's sources of uncertainty, with size and treatment.
    """

    batches: int = 0
    cpu_hours: float = 0.0
    disk_bytes: int = 0
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    event_bytes: int = 0


def check(inputs: Inputs, cluster: Cluster, quiet: bool) -> CheckResult:
    """Run the pilot in a temporary store, so that the user's own stays as it is."""
    plan(inputs)
    findings, simulation = CheckResult(warnings=inputs.warnings), inputs.origin
    findings.data = list(listing(inputs.study, inputs.selected_data(inputs.data)))
    if inputs.data and (without := [name for name in inputs.bins if name not in inputs.data]):
        findings.data.append(f"Without data, and so not fitted: {', '.join(without)}")
    if not isinstance(simulation, Simulation):
        return findings
    with (
        TemporaryDirectory(prefix="scan-check-") as folder,
        driving(inputs, Path(folder, "pilot.zarr"), cluster, quiet) as run,
    ):
        batches = StoredBatches(run, simulation, np.empty((0, len(inputs.study.parameters))))
        shapes = simulation.shapes(simulation.design.total(inputs.study))
        ignored, evidence = set(inputs.study.parameters), inf
        for index, system in enumerate(simulation.systems):
            seconds, dispatcher = batches.prepare_media(system, most=1), batches.dispatcher
            queue, rows = pilot(dispatcher, index, _points(dispatcher, index), batches=1)
            sums, shape = rows[:, :, 0, len(HEAD) :], shapes[system.name]
            findings.batches += prod(shape)
            findings.cpu_hours += shape[0] * shape[2] * sum(t.typical for t in queue.timings) / 3600
            kept = prod(shape) * queue.kept_bytes // max(queue.count_done, 1)
            findings.event_bytes += kept
            findings.disk_bytes += prod(shape) * rows[0, 0, 0].nbytes + kept
            if system.shared:
                files = (run.writer.path / "media" / system.name).rglob("c.*")
                findings.cpu_hours += system.shared.count * seconds / 3600
                findings.disk_bytes += system.shared.count * sum(f.stat().st_size for f in files)
            findings.problems += _problems(queue, sums, shape[2])
            ignored -= _effective(queue, sums)
            if queue.points[_CENTRE].params:
                evidence = min(evidence, _evidence(system, queue, sums[_CENTRE]))
    findings.warnings += [
        _unmoved(name, evidence)
        for name in inputs.study.parameters
        if name in ignored and not simulation.is_replay
    ]
    return findings


def _points(dispatcher: Dispatcher, index: int) -> list[Point]:
    """Return the pilot's points for the system of this index, in the order named above."""
    if dispatcher.simulation.is_replay:  # Events that are read have no seed and no parameters.
        return [Point(0, {})]
    middle, space = centre(dispatcher, index), dispatcher.inputs.study.space
    points = [middle, middle, Point(PILOT_INDEX + 1, middle.params)]
    for unit in (0.1, 0.9) if middle.params else ():
        moved = space.params_at(unit).items()
        points += [Point(PILOT_INDEX, {**middle.params, name: value}) for name, value in moved]
    return points


def _problems(queue: BatchQueue, sums: Floats, batches: int) -> list[str]:
    """Describe what is wrong with the pilot's (point, stratum, column) sums."""
    if queue.failures:
        first = queue.failures[0]
        where = dict(queue.points[first.position[0]].params)
        return [f"A batch of {queue.name} failed at {where}: {first.reason}\n{first.log}".strip()]
    if len(sums) == 1:
        return []
    if not np.array_equal(sums[_CENTRE], sums[_REPEAT], equal_nan=True):
        return [
            f"The simulator does not repeat: one batch of {queue.name} gave two results. "
            "Take every random number from the seed that it is given, none from the clock."
        ]
    if batches > 1 and np.array_equal(sums[_CENTRE], sums[_RESEEDED]):
        return [
            f"The simulator ignores its seed: two batches of {queue.name} are identical, so more "
            "of them add nothing and their errors are zero. If it has no noise, set batches: 1."
        ]
    return []


def _effective(queue: BatchQueue, sums: Floats) -> set[str]:
    """Return the parameters whose move changed the sums."""
    names = list(queue.points[_CENTRE].params)
    moved = zip(names * 2, sums[_MOVED:], strict=True)
    return {name for name, result in moved if not np.array_equal(result, sums[_CENTRE], True)}


def _evidence(system: System, queue: BatchQueue, sums: Floats) -> float:
    """Return how many events of the (stratum, column) sums could have shown a change."""
    if not np.nan_to_num(sums).any():
        return 0
    if not (system.histograms and system.squares):  # means of the simulator's own, not counts
        return inf
    totals, squares = np.split(sums[:, : 2 * sum(system.histograms.values())], 2, axis=1)
    entries = np.divide(totals**2, squares, out=np.zeros_like(totals), where=squares > 0)
    return float(np.minimum(entries.sum(axis=1), queue.events).sum())


def _unmoved(name: str, evidence: float) -> str:
    if evidence >= _ENOUGH:
        return f"The simulator ignores the parameter '{name}': moving it changed no result."
    return (
        f"The pilot is too small to tell whether '{name}' has an effect: moving it changed "
        f"nothing, but only about {evidence:.0f} events reached the bins, and {_ENOUGH} are "
        "needed. Check again with more `sampling.events`."
    )
