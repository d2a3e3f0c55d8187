"""Runs the built-in generator in this process, at chosen parameters and without a store."""

import os
import shutil
from functools import cache
from pathlib import Path

import numpy as np

from scanengine.jets.generator.simulator import Jets
from scanengine.seeds import stream
from scanengine.simulators.protocol import Batch
from scanengine.spectra.allocation import allocate

PILOT = 2**31  # a design point that no run has


class Direct:
    def __init__(self, study):
        self.simulator, self.seed = Jets(study), study.seed
        self.systems = self.simulator.systems()
        self.medium = cache(self._prepare)
        self.shares = [np.ones(len(system.strata)) for system in self.systems]

    def _prepare(self, system, index):
        arrays = self.simulator.prepare(system, index, stream(self.seed, "medium", system, index))
        return {name: np.asarray(array, np.float32) for name, array in arrays.items()}

    def batch(self, system, stratum, events, params, point=0, number=0):
        batch = Batch(self.seed, system, point, stratum, number, events, params)
        return self.simulator.run(batch, lambda index: self.medium(system, index))

    def plan(self, events, params):
        """Share out all later events between the bins of pT-hat, as the engine's pilot does."""
        for index, system in enumerate(self.systems):
            parts = self._parts(index, events, params if system.reference else {}, PILOT)
            scale = np.c_[[part.cross_section / part.weight for part in parts]]
            sums, squares = (
                np.array([np.concatenate([*vars(part)[key].values()]) for part in parts])
                for key in ("sums", "squares")
            )
            total, cost = (scale * sums).sum(axis=0), np.array([part.cost for part in parts])
            relative = (scale**2 * squares)[:, total > 0] / total[total > 0] ** 2
            self.shares[index] = allocate(relative, cost, 1000) / 1000

    def _parts(self, system, events, params, point):
        sizes = np.ceil(events * self.shares[system]).astype(int).tolist()
        return [self.batch(system, s, size, params, point, point) for s, size in enumerate(sizes)]

    def spectra(self, system, events, params, point=0):
        """By observable: mb in each bin, and its error. `events` is the mean for a pT-hat bin."""
        parts = self._parts(system, events, params, point)
        return {
            name: (
                sum(p.cross_section / p.weight * p.sums[name] for p in parts),
                np.sqrt(sum(_variance(part, name) for part in parts)),
            )
            for name in self.systems[system].histograms
        }

    def references(self, events):
        return self._all(events, {}, 0, of_pp=True)

    def ratios(self, references, events, params, point=0):
        """By observable: R_AA, and its error with that of the `references`."""
        found = {}
        for name, (value, error) in self._all(events, params, point, of_pp=False).items():
            pp, pp_error = (np.where(references[name][0] > 0, a, np.nan) for a in references[name])
            found[name] = value / pp, np.hypot(error, value * pp_error / pp) / pp
        return found

    def _all(self, events, params, point, of_pp):
        found = {}
        for index, system in enumerate(self.systems):
            if (system.reference is None) == of_pp:
                found |= self.spectra(index, events, params, point)
        return found


def _variance(part, name):
    residuals = part.squares[name] - part.sums[name] ** 2 / part.events
    return (part.cross_section / part.weight) ** 2 * np.maximum(residuals, 0)


def offline_hepdata(reference, folder):
    """Fills a HEPData cache from the reference data, and makes this process use it."""
    cache = Path(folder, "hepdata")
    cache.mkdir(parents=True, exist_ok=True)
    for file in reference.glob("hepdata/*/HEPData-ins*.root"):
        if not (cache / file.name).exists():
            shutil.copyfile(file, cache / file.name)
    os.environ["SCAN_HEPDATA_CACHE"] = str(cache.resolve())
    os.environ["SCAN_HEPDATA_URL"] = cache.resolve().as_uri()  # a missing table stays missing
