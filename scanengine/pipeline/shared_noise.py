"""Design points that share noise: what a study needs for that, and how its variance divides."""

from collections.abc import Iterator

import numpy as np

from scanengine.arrays import Floats
from scanengine.inputs import Inputs, Simulation
from scanengine.pipeline.run import Run
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.simulators.protocol import System
from scanengine.spectra.columns import Columns
from scanengine.spectra.merge import BATCHES_FOR_CORRELATIONS, missing_share, standard_residuals
from scanengine.spectra.sharing import FEWEST_POINTS, Split, plane_terms, split_noise
from scanengine.study.space import Space


def check_shared_noise(inputs: Inputs) -> None:
    """Refuse a study that is too small to tell the shared noise from each point's own."""
    study, origin = inputs.study, inputs.origin
    if not isinstance(origin, Simulation):
        return
    names = [s.name for s in origin.systems if s.shares_noise and not origin.is_reference(s)]
    if not names:
        return
    why = f"the design points of {names[0]} share noise, and measuring it takes"
    otherwise = "or turn off the simulator's sharing."
    if (batches := origin.sampling.batches) < BATCHES_FOR_CORRELATIONS:
        found = f"{why} {BATCHES_FOR_CORRELATIONS} batches, not {batches}"
        fix = f"Divide the events into at least that many batches, {otherwise}"
        raise study.error(("sampling", "batches"), found, fix)
    if (points := origin.design.size(study)) < FEWEST_POINTS:
        found = f"{why} {FEWEST_POINTS} points, not {points}"
        raise study.error(("design",), found, f"Add points, {otherwise}")


def split_of(run: Run, system: System, columns: Columns) -> Split:
    """Split a system's noise with all batches of the design, reading a point at a time.

    The fractions do not depend on the number of batches. So they also serve a part of the batches,
    and a single further point such as the best fit, which could not show them alone.
    """
    batches = StoredBatches.of(run)
    assert batches is not None

    def residuals() -> Iterator[Floats]:
        for rows in batches.table(system, columns).points():
            is_lacking = missing_share(rows) > batches.simulation.sampling.max_missing
            yield standard_residuals(rows, columns) * (np.nan if is_lacking else 1)
            run.progress.update()

    space = Space.stored(run.read("design"))
    categorical = [space.names.index(name) for name in space.levels]
    return split_noise(residuals(), plane_terms(space.to_unit(batches.values), categorical))
