"""Pilots: a few batches that are not kept, which decide how events are spread over the strata."""

from collections.abc import Sequence

import numpy as np

from scanengine.arrays import Floats
from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.messages import PILOT_INDEX, Point
from scanengine.batches.queue import BatchQueue, MemoryTable
from scanengine.errors import RunError
from scanengine.spectra.allocation import allocate
from scanengine.spectra.columns import COST, Columns
from scanengine.spectra.merge import merge, stratum_variances

PILOT_BATCHES = 4


def centre(dispatcher: Dispatcher, system_index: int) -> Point:
    """Return the middle of the parameters' ranges. A reference system takes no parameters."""
    space, simulation = dispatcher.inputs.study.space, dispatcher.simulation
    is_reference = simulation.is_reference(simulation.systems[system_index])
    return Point(PILOT_INDEX, {} if is_reference else space.params_at(0.5))


def pilot(
    dispatcher: Dispatcher, system_index: int, points: Sequence[Point], batches: int
) -> tuple[BatchQueue, Floats]:
    """Run `batches` in each stratum; return the queue and the (point, stratum, batch) rows."""
    system, table = dispatcher.simulation.systems[system_index], MemoryTable()
    events = (dispatcher.simulation.sampling.events,) * len(system.strata)
    queue = BatchQueue(
        system.name, system_index, points, events,
        np.zeros((len(points), len(system.strata), batches), dtype=bool), lambda _: table,
        Columns.declared(system), dispatcher.inputs.expected_sizes(system),
    )  # fmt: skip
    dispatcher.run([queue], f"pilot of {system.name}")
    return queue, table.array(queue.done.shape)


def events_by_stratum(dispatcher: Dispatcher, system_index: int) -> tuple[int, ...]:
    """Return the events in a batch that give the fitted bins the least error for their cost."""
    inputs, sampling = dispatcher.inputs, dispatcher.simulation.sampling
    strata = len(dispatcher.simulation.systems[system_index].strata)
    if strata == 1 or not sampling.optimise:
        return (sampling.events,) * strata
    points = [centre(dispatcher, system_index)]
    queue, (rows,) = pilot(dispatcher, system_index, points, PILOT_BATCHES)
    if not (columns := queue.columns) or not queue.done.any(axis=2).all():
        first = queue.failures[0]
        where = f"stratum {first.position[1]}"
        raise RunError(f"The pilot failed in {where}: {first.reason}\n{first.log}")
    wanted = np.ones(columns.bins, dtype=bool)
    for name in columns.slices.keys() & inputs.bins.keys():
        selected = inputs.selected(name, inputs.bins[name])
        wanted[columns.slices[name]] = selected & inputs.study.observable(name).fit
    value = merge(rows, columns).value
    variances, is_mean = stratum_variances(rows, columns), np.zeros(columns.bins, dtype=bool)
    for name, own in columns.slices.items():
        is_mean[own] = dispatcher.simulation.systems[system_index].form(name).mean
    means = variances[:, wanted & is_mean & (variances.sum(axis=0) > 0)]
    wanted &= (value > 0) & ~is_mean
    relative = variances[:, wanted] / value[wanted] ** 2
    # A mean such as v2 may be near zero, so each of its bins counts like a typical other bin.
    typical = np.median(relative.sum(axis=0)) if wanted.any() else 1.0
    relative = np.hstack([relative, typical * means / means.sum(axis=0)])
    return tuple(allocate(relative, np.nanmean(rows[..., COST], axis=1), sampling.events).tolist())
