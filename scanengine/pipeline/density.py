"""Rebuild a study's posterior density from its store alone, running none of the study's code."""

from dataclasses import dataclass

import xarray as xr

from scanengine.errors import InputError
from scanengine.inference.assembly import read_problem
from scanengine.inference.context import read_emulator
from scanengine.inference.density import LogPosterior
from scanengine.inference.discrepancy import with_discrepancy
from scanengine.study.schema import Study, make_study
from scanstore.layout import StorePath, attributes
from scanstore.reading import groups, load_groups, open_group


@dataclass(frozen=True)
class _Stored:
    store: StorePath
    study: Study

    def has(self, group: str) -> bool:
        return group in groups(self.store)

    def read(self, group: str) -> xr.Dataset:
        return load_groups(self.store, [group])[group]


def log_posterior(store: StorePath) -> LogPosterior:
    """Return the density that the stage `calibrate` samples, or would sample."""
    if levels := open_group(store, "design").attrs.get("levels"):
        found = f"each value of {', '.join(levels)} has a posterior of its own"
        raise InputError(store, found, "Build a density from load_emulator, which takes them all.")
    open_group(store, "emulator")  # This says what is missing if the store has not come so far.
    recorded = attributes(store)["study"]
    bare = {"name": "stored", "parameters": recorded["parameters"], "simulator": {"kind": "arrays"}}
    stored = _Stored(store, make_study(bare))
    problem = read_problem(stored, stored.read("predictions"))
    if not problem.fitted.any():
        raise InputError(store, "no observable is fitted to data", "Give an observable `data`.")
    if recorded.get("discrepancy") is not None:
        problem = with_discrepancy(problem, stored.read("discrepancy"))
    posterior = problem.posterior(read_emulator(stored.read("emulator")))
    return LogPosterior(posterior, tuple(stored.study.parameters))
