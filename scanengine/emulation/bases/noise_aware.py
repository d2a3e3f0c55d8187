"""The `noise-aware` method fits robust factors, and puts first those that parameters explain."""

from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats
from scanengine.emulation.bases.base import Decomposition, Method, orientation, varying
from scanengine.emulation.bases.factors import fit_factors
from scanengine.emulation.bases.outliers import echoed, isolated
from scanengine.emulation.bases.wide import MOST_BINS, extend, spread_out
from scanengine.emulation.gp.kernels import AVERAGE, Ranges

_SMALLEST_ERROR = 1e-4  # of the bin's spread
_RANKING_FLOOR = 0.02  # no bin counts as more precise than this when components are ranked


class NoiseAware(Method):
    """The basis comes from factor analysis with the quoted errors, and the inputs are warped."""

    # These are wider than the papers', since known noise lets a precise simulator be followed.
    ranges = Ranges((0.01, 1e3), (1e-8, 1), (0.5, 1e3), (0.1, 1e3), (0.1, 10), roughness_cost=3.0)
    rough = replace(ranges, tolerance=0.02)  # for fits that only guide a choice
    models_noise = True
    transform = "auto"
    kernels = (AVERAGE,)
    most_points = 300
    minds_gaps = True

    def __init__(self, rotates: bool = True) -> None:
        self._rotates = rotates

    def decompose(
        self, unit: Floats, value: Floats, error: Floats, rng: np.random.Generator
    ) -> Decomposition:
        from scanengine.emulation.bases.rotation import best_axes, plain_axes

        if value.shape[1] > MOST_BINS:
            sample = spread_out(value.shape[1], MOST_BINS // 4)
            part = self.decompose(unit, value[:, sample], error[:, sample], rng)
            return extend(part, sample, value, error)
        low, centre, high = _quantiles(value, [0.1, 0.5, 0.9])
        # The 10% to 90% range of a normal distribution is 2.56 standard deviations.
        varies = varying(np.array([low, high]))
        spread = np.where(varies, (high - low) / 2.56, np.nanstd(value, axis=0))
        standard = (value - centre) / spread
        usual = np.nan_to_num(_quantiles(_usable(value, error / spread), [0.1, 0.5]))
        variance = _variances(_usable(value, error / spread), *usual)
        real = echoed(unit, standard, variance)
        outliers = isolated(unit, standard) & ~real
        factors = fit_factors(unit, np.where(outliers, np.nan, standard), variance, real)
        metric = 1 / np.sqrt(np.median(variance, axis=0) + factors.remainder + _RANKING_FLOOR**2)
        if self._rotates:
            axes = best_axes(unit, factors, metric, self.rough, rng)
        else:
            axes = plain_axes(factors.loading * metric)[0]
        axes = axes * orientation(axes @ factors.loading)
        loading = axes @ factors.loading
        score, noise = factors.measured(axes)
        power = np.sum(loading**2, axis=1)

        def project(new_unit: Floats, value: Floats, error: Floats) -> tuple[Floats, Floats]:
            new = (value - centre) / spread
            stray = isolated(np.vstack([unit, new_unit]), np.vstack([standard, new]), len(unit))
            variance = _variances(_usable(value, error / spread), *usual)
            return factors.of(np.where(stray[len(unit) :], np.nan, new), variance).measured(axes)

        return Decomposition(
            mean=centre + factors.offset * spread,
            basis=loading * spread,
            score=score,
            noise=noise,
            share=power / (power.sum() + factors.remainder.sum()),
            remainder=factors.remainder * spread**2,
            outliers=outliers,
            features=np.asarray(real.any(axis=1)),
            project=project,
        )


def _quantiles(values: Floats, levels: list[float]) -> Floats:
    """Return each column's nearest-rank quantiles, ignoring NaN, faster than `np.nanquantile`."""
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    ranks = np.rint(np.outer(levels, last)).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), ranks, axis=0)


def _usable(value: Floats, error: Floats) -> Floats:
    """Return the errors, with NaN for one that is zero or infinite, or has no value."""
    return np.where(np.isfinite(error) & (error > 0) & ~np.isnan(value), error, np.nan)


def _variances(error: Floats, low: Floats, typical: Floats) -> Floats:
    """Square the errors, with a floor, and with the bin's `typical` error for an unknown one.

    Few events can give a tiny error by chance, and that value would otherwise rule the fit.
    """
    floor = np.maximum(low / 2, _SMALLEST_ERROR)
    return np.asarray(np.maximum(np.where(np.isnan(error), typical, error), floor) ** 2)
