"""Predictions at the design points, from batches or from a finished campaign."""

import numpy as np
import xarray as xr

from scanengine.batches.supervisor import end_simulators
from scanengine.errors import RunError
from scanengine.hashes import digest
from scanengine.inputs import Inputs, Simulation
from scanengine.pipeline.admission import add_batches, refuse_ignored_seed
from scanengine.pipeline.exact import exact_predictions, is_exact
from scanengine.pipeline.merging import merge_system, predictions_group, spectra_group
from scanengine.pipeline.predictions import all_bins, measurements, select
from scanengine.pipeline.provenance import numbers_digest
from scanengine.pipeline.recount import recount
from scanengine.pipeline.revisions import refuse_other_revisions
from scanengine.pipeline.run import Run
from scanengine.pipeline.shared_noise import check_shared_noise
from scanengine.pipeline.stage import Groups, Stage
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.simulators.protocol import Campaign


class Simulate(Stage):
    """Runs the missing batches, merges them, and lays the measurements on the same bins."""

    name, revision = "simulate", 4
    fills = ("added", "axes", "batches", "events", "media")

    def check(self, inputs: Inputs) -> None:
        check_shared_noise(inputs)

    def fingerprint(self, run: Run, previous: str) -> str:
        inputs, origin = run.inputs, run.inputs.origin
        source: object = origin
        if isinstance(origin, Simulation):
            source = [run.writer.attributes.get("batches"), origin.sampling.max_missing]
            counting = [system.counting for system in origin.systems if system.counting]
            source = [source, *counting] if counting else source
        # The entries are hashed as written, since their order counts and so does a default that
        # is spelt out: it overrides a pattern.
        settings = [(key, repr(entry)) for key, entry in run.study.unlabelled_observables.items()]
        return digest(previous, self.revision, source, settings, inputs.bins, inputs.data)

    def outcome(self, groups: Groups, fingerprint: str) -> str:
        return numbers_digest(
            groups[key] for key in ("predictions", "measurements") if key in groups
        )

    def run(self, run: Run) -> Groups:
        batches = StoredBatches.of(run)
        if batches is None:
            return _merged(run)
        failed: Groups = {}
        recount(batches)
        if batches.count_missing():
            refuse_other_revisions(run)
            for system in batches.systems:
                batches.prepare_media(system)
            failures = add_batches(batches, batches, batches.systems, "batches")
            run.pool.release(end_simulators)
            failed = {"failures": failures} if failures.sizes["failure"] else {}
        for system in batches.systems:
            refuse_ignored_seed(batches, system)
        return _merged(run) | failed

    def refresh(self, run: Run) -> Groups:
        """Merge the stored batches, and run none."""
        return _merged(run)


def partial_predictions(run: Run, fraction: float) -> xr.Dataset:
    """Return `/predictions` from the first `fraction` of every point's batches."""
    if (batches := StoredBatches.of(run)) is None:
        found = "a fraction of the events needs batches, and this campaign has none"
        raise run.study.error(("simulator",), found, "Use added noise to test its stability.")
    merged = {system.name: merge_system(batches, system, fraction) for system in batches.systems}
    return predictions_group(batches, merged)


def _merged(run: Run) -> Groups:
    groups, origin = {}, run.inputs.origin
    if batches := StoredBatches.of(run):
        if is_exact(batches):
            table = exact_predictions(batches)
        else:
            merged = {system.name: merge_system(batches, system) for system in batches.systems}
            for each in merged.values():
                groups[batches.group(each.system, "spectra")] = spectra_group(batches, each)
            table = predictions_group(batches, merged)
        if table["value"].isnull().all():
            fix = "See scan status; `sampling.max_missing` says how many batches a point may lack."
            raise RunError(f"No design point has a prediction. {fix}")
    else:
        assert isinstance(origin, Campaign)
        table = select(all_bins(run.inputs, origin))
        table["events"] = ("point", np.full(len(origin.design), np.nan))
        table["complete"] = table["value"].notnull().all("bin")
    if run.inputs.selected_data(run.inputs.data):
        groups["measurements"] = measurements(run.inputs, table)
    return groups | {"predictions": table}
