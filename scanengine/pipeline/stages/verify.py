"""The real simulator at the best fit, beside what the emulator predicts there."""

from dataclasses import replace

import numpy as np
import xarray as xr

from scanengine.errors import RunError
from scanengine.hashes import digest
from scanengine.inputs import Inputs
from scanengine.pipeline.admission import add_batches
from scanengine.pipeline.merging import merge_system, predictions_group
from scanengine.pipeline.recount import recount
from scanengine.pipeline.revisions import refuse_other_revisions
from scanengine.pipeline.run import Run
from scanengine.pipeline.stage import Groups, Stage
from scanengine.pipeline.stored_batches import StoredBatches

_FIRST_INDEX = 2**30  # no design point has these seeds


class Verify(Stage):
    """Simulates the best fit. Those batches stay under `/checks`, and never train the emulator."""

    name, revision = "verify", 1
    fills = ("checks",)

    def is_wanted(self, inputs: Inputs) -> bool:
        return bool(inputs.study.design and inputs.study.design.verify)

    def run(self, run: Run) -> Groups:
        return {"verification": _verification(run)}


def _verification(run: Run) -> xr.Dataset:
    from scanengine.inference.context import read_emulator

    space, main = run.study.space, StoredBatches.of(run)
    assert main is not None
    best = run.read("summary")["map"].sel(quantity=list(space.names)).to_numpy()
    point = xr.Dataset({"best_fit": ("parameter", best)}, {"parameter": list(space.names)})
    if not run.has(root := f"checks/{digest(best)[:8]}"):
        run.writer.commit({root: point})
    at_best = replace(main, values=best[None], root=f"{root}/batches", first_index=_FIRST_INDEX)
    varied = {s.name: s for s in main.systems if not main.simulation.is_reference(s)}
    recount(at_best)
    if not all(at_best.done(system).all() for system in varied.values()):
        refuse_other_revisions(run)
    failures = add_batches(main, at_best, list(varied.values()), "batches at the best fit")
    merged = {s.name: merge_system(at_best if s.name in varied else main, s) for s in main.systems}
    simulated = predictions_group(at_best, merged).isel(point=0, drop=True)
    if simulated["value"].isnull().all():
        reason = failures["reason"].to_numpy()[0]
        raise RunError(f"The simulator fails at the best fit {best.tolist()}: {reason}")
    value, error = read_emulator(run.read("emulator")).predict(space.to_unit(best[None]))
    spread = np.hypot(error[0], simulated["error"].fillna(0))
    pull = (value[0] - simulated["value"]) / spread.where(spread > 0)
    compared = (
        simulated[["value", "error", "events", "complete"]]
        .merge(point)
        .assign(emulated=("bin", value[0]), emulated_error=("bin", error[0]), pull=pull)
    )
    return compared.assign_attrs(pull_width=float(np.sqrt((pull**2).mean())))
