"""The simulator of `kind: jets` checks a study, and plans its systems, pT-hat bins and media."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from scanengine.errors import InputError
from scanengine.jets.events.extra import require
from scanengine.jets.events.keeping import recount
from scanengine.jets.events.measures.photon_jet import PhotonJet
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.events.strata import Stratum, from_labels, labels, strata
from scanengine.jets.events.systems import (
    Setup,
    from_identity,
    identity,
    parse_collision,
    revisions,
    setups,
)
from scanengine.jets.generator.listing import (
    KEPT_DECAYED,
    is_inclusive,
    listed_species,
    triggered_names,
)
from scanengine.jets.generator.sampling import LOWEST_PT, LOWEST_PT_HAT, SOFTEST, default_edges
from scanengine.jets.generator.settings import GeneratorSettings, read_settings
from scanengine.jets.medium.media import Media
from scanengine.jets.medium.settings import MediumSettings
from scanengine.simulators.protocol import Arrays, Batch, Loader, Simulator, Sums, System
from scanengine.study.schema import Study

if TYPE_CHECKING:
    from scanengine.jets.generator.batch import Runner

_MEDIA = {"hydro": ["hydro media"], "vishnu": ["recorded media"], "music": ["recorded media"]}


class Jets(Simulator):
    def __init__(self, study: Study) -> None:
        require("pythia8mc")
        self._settings = read_settings(study)
        self._setups = planned = setups(study, self._settings.centre.keep_events)
        fixed, by_name = self._settings.centre, {setup.name: setup for setup in planned}
        # A reference measures all that its systems do, and they take its bins.
        self._strata = [_strata(study, fixed, by_name[s.reference or s.name]) for s in planned]
        shared = fixed.model_copy(update={"medium": self._settings.histories()})
        self._media = [_media(study, shared, setup, planned) for setup in planned]
        self._runner: Runner | None = None

    def systems(self) -> list[System]:
        plans = zip(self._setups, self._strata, self._media, strict=True)
        return [_system(s, bins, media, self._settings.centre) for s, bins, media in plans]

    def continuing(
        self, first: Mapping[str, Mapping[str, Any]], strata: Mapping[str, Sequence[str]]
    ) -> Self:
        """The first observables chose the bins of pT-hat and the scatterings, and still do."""
        same = copy(self)
        same._setups = [
            replace(setup, first=tuple(map(from_identity, first.get(setup.name, {}).values())))
            for setup in self._setups
        ]
        if self._settings.centre.pt_hat is None:
            by_name = {setup.name: setup for setup in same._setups}
            references = [by_name[s.reference or s.name] for s in same._setups]
            same._strata = [_first_strata(r, strata.get(r.name, ())) for r in references]
        return same

    def recount(self, system: int, kept: bytes, names: Collection[str]) -> Sums:
        return recount(kept, self._setups[system], names, not self._settings.centre.preselect)

    def prepare(self, system: int, index: int, rng: np.random.Generator) -> Arrays:
        media = self._media[system]
        assert media is not None
        return media.prepare(index, rng)

    def run(self, batch: Batch, shared: Loader) -> Sums:
        from scanengine.jets.generator.batch import Runner  # the driver needs none of its imports

        self._runner = self._runner or Runner()
        setup, media = self._setups[batch.system], self._media[batch.system]
        pt_hat = self._strata[batch.system][batch.stratum]
        settings = self._settings.at(batch.params)
        return self._runner.run(batch, setup, pt_hat, settings, media, shared)

    def identity(self) -> Mapping[str, Any]:
        libraries = {"pythia8mc": version("pythia8mc")}
        return self._settings.identity() | libraries | {"observables": identity(self._setups)}

    def revisions(self) -> Mapping[str, int]:
        fixed = self._settings.centre
        media = _MEDIA.get(fixed.medium.kind, [])
        processes = ["other processes"] if fixed.pythia else []
        conventions = ["jetscape conventions"] if fixed.jetscape else []
        return revisions(self._setups, "generator", *media, *processes, *conventions)

    def files(self) -> Mapping[str, Path]:
        files = {k: path for media in self._media if media for k, path in media.files().items()}
        return files | self._settings.formulas.files()


def _system(
    setup: Setup, bins: list[Stratum], media: Media | None, settings: GeneratorSettings
) -> System:
    system = setup.system(labels(bins), media.declare() if media else None)
    assert system.counting
    rare = (n for n, h in setup.histograms.items() if set(listed_species([h])) - {*KEPT_DECAYED})
    # Kept events hold only one of the copies that are made for observables of whole events.
    has_copies = settings.preselect and not all(map(is_inclusive, setup.guides))
    replayed = tuple(
        sorted(setup.histograms if has_copies else {*rare, *triggered_names(setup, settings)})
    )
    counting = replace(system.counting, replays=True, need_replay=replayed)
    shares_noise = settings.share_scatterings and media is not None
    return replace(system, counting=counting, shares_noise=shares_noise)


def _first_strata(reference: Setup, stored: Sequence[str]) -> list[Stratum]:
    """Return the bins of pT-hat with which the store began, if they serve all observables."""
    sqrt_s = reference.collision.sqrt_s
    edges = default_edges(reference.guides, sqrt_s)
    for name, histogram in reference.histograms.items():
        if (needed := default_edges([histogram], sqrt_s)[0]) < edges[0]:
            found = f"needs pT-hat from {needed:g} GeV, but the stored events start at {edges[0]:g}"
            fix = "Raise its lowest pT, or start another store with --store."
            raise InputError(f"observables.{name}", found, fix)
    # Any division of the default's range gives the same spectra, so a store keeps its own.
    bins = from_labels(stored)
    is_same_range = bins and (bins[0][0], bins[-1][1]) == (edges[0], edges[-1])
    return bins if is_same_range else list(pairwise(edges))


def _strata(study: Study, settings: GeneratorSettings, reference: Setup) -> list[Stratum]:
    histograms = reference.histograms
    at: tuple[str, str] = ("simulator", "pt_hat")
    if settings.pt_hat is None:
        bins = list(pairwise(default_edges(histograms.values(), reference.collision.sqrt_s)))
    else:
        bins = strata(study, settings.pt_hat, reference, at)
    if settings.keep_events and settings.hadronisation == "folded":
        fix = "Remove it, or use `strings` or `independent`."
        raise study.error(("simulator", "keep_events"), "`folded` makes no hadrons to keep", fix)
    if settings.keep_events and "preselect" not in settings.model_fields_set:
        found = "the generator thins out the events that miss this study's cuts"
        fix = (
            "Add `preselect: false` to keep events that serve any analysis, or `preselect: true` "
            "if they are only for analyses within these cuts."
        )
        raise study.error(("simulator", "keep_events"), found, fix)
    if bins[0][0] < SOFTEST:
        found = f"starts at {bins[0][0]:g} GeV, where the cross section is not perturbative"
        raise study.error(at, found, f"Start at {SOFTEST:g} GeV or above.")
    for name, histogram in histograms.items():
        measure, at = histogram.measure, ("observables", name)
        is_spectrum = isinstance(measure, Spectrum)
        is_folded = is_spectrum and not measure.form.normalised
        if settings.hadronisation == "folded" and not (is_folded or measure.is_jet):
            found = "`hadronisation: folded` gives only the pT spectra of hadrons"
            raise study.error(at, found, "Use `strings` or `independent`.")
        if isinstance(measure, PhotonJet) and "promptphoton" not in str(settings.pythia).lower():
            fix = 'Add `pythia: ["HardQCD:all = off", "PromptPhoton:all = on"]` under `simulator`.'
            raise study.error(at, "needs prompt photons, and the generator makes none", fix)
        low, high = study.observable(name).x_range or (0, inf)
        used = (histogram.low >= low) & (histogram.high <= high)
        start = measure.pt_range(histogram.low[used], histogram.high[used])[0] if any(used) else inf
        if start < (lowest := LOWEST_PT[measure.is_jet] * min(bins[0][0] / LOWEST_PT_HAT, 1)):
            found = f"counts from {start:g} GeV, but below {lowest:g} soft physics decides"
            fix = f"Leave those bins out with `x_range: [{lowest:g}, .inf]`."
            raise study.error(at, found, fix if is_spectrum else "Raise its cut in pT.")
    return bins


def _media(
    study: Study, settings: GeneratorSettings, setup: Setup, planned: list[Setup]
) -> Media | None:
    collision = setup.collision
    if collision.is_pp:
        return None
    if settings.nuclear_pdf and (others := set(collision.nuclei) - {"Pb", "Au", "p"}):
        found = f"PYTHIA has no nuclear parton densities for {min(others)}"
        raise study.error(("simulator", "nuclear_pdf"), found, "Remove it.")
    beams = f"{''.join(collision.nuclei)}{collision.sqrt_s:g}"
    medium = _with_own_files(study, settings.medium, planned)
    with study.at("simulator", "medium"):
        return Media(medium, setup.name, beams, collision.centrality, study.path)


def _with_own_files(study: Study, medium: MediumSettings, planned: list[Setup]) -> MediumSettings:
    """Put the histories under the systems' own names. No two systems may share one pattern."""
    if isinstance(medium.files, dict):
        files = {
            collision.name if (collision := parse_collision(name)) else name: pattern
            for name, pattern in medium.files.items()
        }
        return medium.model_copy(update={"files": files})
    systems = [setup.name for setup in planned if not setup.collision.is_pp]
    if medium.files and len(systems) > 1:
        found = f"{' and '.join(systems)} would cross the same histories"
        example = ", ".join(f"{name}: ..." for name in systems)
        raise study.error(("simulator", "medium", "files"), found, f"Write {{{example}}}.")
    return medium
