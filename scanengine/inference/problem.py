"""A problem holds a calibration's inputs as plain arrays; an emulator makes it a posterior."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.emulation.components import Components, find_components
from scanengine.emulation.emulator import Emulator, fit_emulator
from scanengine.inference.curved import CurvedLikelihood
from scanengine.inference.likelihood import Likelihood, constant_covariance
from scanengine.inference.optima import Optima, find_optima
from scanengine.inference.prior import Prior
from scanengine.inference.skyline import packed, unpacked
from scanengine.inference.whole_optima import whole_optima

_MOST_UNPACKED = 500  # bins


@dataclass(frozen=True)
class Setting:
    """These values, with the predictions, decide the fitted emulator completely."""

    method: str
    kernel: str
    n_pc: int | None
    seed: int
    transform: str | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    """This holds predictions, data and prior. Its methods and `replace` make variants of it."""

    prior: Prior
    unit: Floats  # (points, parameters) the design in the unit cube
    value: Floats  # (points, bins), NaN where missing
    error: Floats  # (points, bins), NaN where unknown
    blocks: Ints  # (bins,) bins with one label share a basis
    data: Floats  # (bins,)
    covariance: Floats  # (bins, bins) of the data and what points share; empty without data
    fitted: Bools  # (bins,) the others are emulated but not compared with data

    def __getstate__(self) -> dict[str, Any]:
        """Pack a large covariance, since each task on its way to a worker holds several copies."""
        is_large = len(self.covariance) > _MOST_UNPACKED
        return vars(self) | {"covariance": packed(self.covariance) if is_large else self.covariance}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(rows := state["covariance"], list):
            vars(self)["covariance"] = unpacked(rows)

    def fit(self, setting: Setting) -> Emulator:
        """Fit an emulator of all bins to all points."""
        return fit_emulator(self.unit, self.value, self.error, blocks=self.blocks, **vars(setting))

    def components(self, setting: Setting, seen: Bools) -> Components:
        """Do the part of a fit that all kernels share, learning only from the points `seen`."""
        choices = setting.method, setting.transform, self.blocks, setting.seed
        return find_components(self.unit, self.value, self.error, *choices, seen)

    def select(self, bins: Bools) -> Self:
        """Keep only these bins, for the emulator as well as the likelihood."""
        return replace(
            self,
            value=self.value[:, bins],
            error=self.error[:, bins],
            blocks=self.blocks[bins],
            data=self.data[bins],
            covariance=self.covariance[np.ix_(bins, bins)],
            fitted=self.fitted[bins],
        )

    def without(self, point: int) -> Self:
        """Forget one design point."""
        kept = np.arange(len(self.unit)) != point
        return replace(self, unit=self.unit[kept], value=self.value[kept], error=self.error[kept])

    def with_noise(self, std: float, rng: np.random.Generator) -> Self:
        """Add Gaussian noise to every prediction (Delta paper, appendix A); known errors grow."""
        value = self.value + std * rng.standard_normal(self.value.shape)
        return replace(self, value=value, error=np.hypot(self.error, std))

    def likelihood(self, emulator: Emulator, data: Floats | None = None) -> Likelihood:
        """Return the likelihood of the data, or of other (sets, bins) data."""
        data = self.data[None] if data is None else data
        if emulator.log.any():
            return CurvedLikelihood(emulator, data, self.covariance, self.fitted)
        covariance = constant_covariance(self.covariance, emulator, self.fitted)
        residual, basis = (data - emulator.mean)[:, self.fitted], emulator.basis[:, self.fitted]
        return Likelihood(residual, basis, covariance, emulator.block, overwrite=True)

    def posterior(self, emulator: Emulator) -> "Posterior":
        """Return the posterior of the data under this emulator."""
        return Posterior(self.prior, emulator, self.likelihood(emulator))


@dataclass(frozen=True, eq=False)
class Posterior:
    """This is the posterior of one set of data. `unit` is (points, parameters) in the unit cube."""

    prior: Prior
    emulator: Emulator
    likelihood: Likelihood

    def __call__(self, z: Floats) -> Floats:
        """Return the log likelihood at the prior's (points, free) standard normal coordinates."""
        return self.log_likelihood(self.prior.to_unit(z))

    def least_squares(self, z: Floats) -> tuple[Floats, Floats]:
        """Return the log likelihood at such coordinates, and the (points, k) whitened residuals."""
        return self.likelihood.least_squares(*self.emulator.latent(self.prior.to_unit(z)))

    def optima(self, rng: np.random.Generator, starts: int = 256, steps: int = 40) -> Optima:
        """Search for the posterior's local optima."""

        def search(prior: Prior, is_wide: bool) -> Optima:
            own, size = replace(self, prior=prior), len(prior.free)
            if not size:  # Whole numbers are all that there is.
                return Optima(z := np.empty((1, 0)), own(z), np.empty((1, 0, 0)))
            count = starts if is_wide else max(starts // 8, 4)
            return find_optima(own.least_squares, size, rng, count, steps)

        if self.prior.is_whole.any():
            return whole_optima(self.prior, search, rng)
        return search(self.prior, True)

    def log_likelihood(self, unit: Floats) -> Floats:
        """Return the normalised log likelihood."""
        return np.asarray(self.likelihood(*self.emulator.latent(unit))[0])

    def log_density(self, unit: Floats) -> Floats:
        """Return the log of likelihood times prior density, inside the prior's support."""
        return self.log_likelihood(unit) + self.prior.log_density(unit)

    def chi2(self, unit: Floats) -> Floats:
        """Return chi-square with the likelihood's full covariance."""
        varying, _ = self.likelihood.terms(*self.emulator.latent(unit))
        return np.asarray(varying[0] + self.likelihood.outside[0])
