"""Gaussian mixtures, fitted to weighted points by expectation-maximisation, are our proposals."""

import math
from functools import cache

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import entry
from scanengine.inference.optima import Optima

_CHUNK = 2048
_DEFENSIVE_SHARE = 0.05  # of the broad component, which covers what the others miss
_LEAST_SHARE = 0.01  # of any mode
_pairs = cache(lambda size: np.triu_indices(size + 1))  # the pairs from (1, z), as two index arrays


class Mixture:
    """A mixture has k components, with `share` (k,), `mean` (k, d) and `covariance` (k, d, d)."""

    def __init__(self, share: Floats, mean: Floats, covariance: Floats) -> None:
        self._share, self._mean, self._covariance = share, mean, covariance
        # A log density over the prior's is a quadratic form in (1, z), so that one matrix
        # product evaluates all components.
        count, size = mean.shape
        self._coefficients = np.zeros((count, len(_pairs(size)[0])))
        self._lower, white = np.zeros((count, size, size)), np.zeros((size, size + 1))
        share, mean, covariance = map(np.ascontiguousarray, (share, mean, covariance))
        if not _expand(share, mean, covariance, self._lower, white, self._coefficients):
            raise np.linalg.LinAlgError("a component's covariance is not positive definite")

    @classmethod
    def joined(cls, parts: list["Mixture"], shares: list[float]) -> "Mixture":
        """Return the mixture of mixtures, in these proportions."""
        share = np.concatenate([s * part._share for s, part in zip(shares, parts, strict=True)])
        mean = np.concatenate([part._mean for part in parts])
        return cls(share / share.sum(), mean, np.concatenate([p._covariance for p in parts]))

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw (count, d) points, ordered by component and spread evenly over the components."""
        z = rng.standard_normal((count, self._mean.shape[1]))
        ends = np.minimum(np.cumsum(self._share) * count + rng.random(), count).astype(int)
        parts = map(slice, [0, *ends[:-1].tolist()], [*ends[:-1].tolist(), count])
        for part, mean, lower in zip(parts, self._mean, self._lower, strict=True):
            z[part] = (lower @ z[part].T + mean[:, None]).T
        return z

    def ratio(self, z: Floats) -> Floats:
        """Return the density at (points, d) divided by the standard normal's."""
        chunks = range(0, len(z), _CHUNK)
        return np.concatenate([self.parts(_monomials(z[i : i + _CHUNK])).sum(0) for i in chunks])

    def parts(self, monomials: Floats) -> Floats:
        """Return each component's (k, points) contribution to `ratio`."""
        exponent = self._coefficients @ monomials
        exponent.clip(-300.0, 600.0, out=exponent)
        return np.asarray(np.exp(exponent, out=exponent))


@entry
def _expand(
    share: Floats, mean: Floats, covariance: Floats, lower: Floats, white: Floats, form: Floats
) -> bool:
    """Fill the Cholesky factors, and the zeros `form` with each component's coefficients.

    The matrices are tiny and many, so NumPy would spend most of its time on the calls.
    """
    count, size = mean.shape
    for k in range(count):
        form[k, 0] = math.log(share[k])
        for i in range(size):
            for j in range(i + 1):
                rest = covariance[k, i, j]
                for m in range(j):
                    rest -= lower[k, i, m] * lower[k, j, m]
                lower[k, i, j] = rest / lower[k, j, j] if j < i else math.sqrt(rest)
            if not lower[k, i, i] > 0:
                return False
            form[k, 0] -= math.log(lower[k, i, i])
            # Row i of `white` maps (1, z) to that coordinate of L^-1 (z - mean).
            for j in range(size + 1):
                rest = -mean[k, i] if j == 0 else 1.0 if j == i + 1 else 0.0
                for m in range(i):
                    rest -= lower[k, i, m] * white[m, j]
                white[i, j] = rest / lower[k, i, i]
        pair = 0
        for row in range(size + 1):
            for column in range(row, size + 1):
                product = -1.0 if row == column and row > 0 else 0.0
                for i in range(size):
                    product += white[i, row] * white[i, column]
                form[k, pair] -= 0.5 * product if row == column else product
                pair += 1
    return True


def resample(weight: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Return `count` indices, in rising order, by systematic resampling."""
    total = np.cumsum(weight, dtype=np.float64)
    marks = (np.arange(count) + rng.random()) * (total[-1] / count)
    return np.asarray(np.searchsorted(total[:-1], marks, side="right"))


def around(optima: Optima) -> Mixture:
    """Return the Laplace approximations at the optima, each with a wider one for its tails."""
    share, covariance = _seed_shares(optima), np.linalg.inv(optima.precision)
    return Mixture(
        np.concatenate([0.7 * share, 0.3 * share]) / share.sum(),
        np.concatenate([optima.z, optima.z]),
        np.concatenate([covariance, (1 + 6 / np.sqrt(optima.z.shape[1])) * covariance]),
    )


def fit_modes(
    z: Floats, weight: Floats, rng: np.random.Generator, optima: Optima | None, most: int = 16
) -> Mixture:
    """Fit each optimum's points on their own, and cover the optima that few points have reached.

    One fit to all points would blur narrow modes that lie far apart.
    """
    if not optima:
        return fit_mixture(z, weight, rng, most)
    size = z.shape[1]
    z, weight = _thinned(z, weight, max(4096, 32 * size**2), rng)
    owner, close = optima.assign(z)
    parts, shares = [], []
    for own in (owner == index for index in np.unique(owner)):
        share = float(weight[own].sum())
        if own.sum() > 2 * size + 2:
            parts.append(fit_mixture(z[own], weight[own], rng, max(2, round(most * share))))
            shares.append(max(share, _LEAST_SHARE))
    effective = (close @ weight) ** 2 / np.maximum(close @ weight**2, np.finfo(float).tiny)
    if (scarce := (effective < 5 * size) | (not parts)).any():
        parts.append(around(optima[scarce]))
        shares.append(float(_seed_shares(optima)[scarce].sum()))
    return Mixture.joined(parts, shares)


def _thinned(
    z: Floats, weight: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Resample `count` points, and return the distinct ones with their shares."""
    counts = np.bincount(resample(weight, count, rng))
    (kept,) = (counts > 0).nonzero()
    return z.take(kept, axis=0), counts[kept] / count


def _seed_shares(optima: Optima) -> Floats:
    """A Laplace approximation can be far off, so its weight is trusted only so far."""
    return np.asarray(np.clip(optima.share, _LEAST_SHARE, 0.2))


def fit_mixture(z: Floats, weight: Floats, rng: np.random.Generator, most: int = 16) -> Mixture:
    """Fit up to `most` components, as many as the points support, and add a defensive one."""
    size = z.shape[1]
    z, weight = _thinned(z, weight, max(2048, 32 * size**2), rng)
    ess = 1 / (weight @ weight)
    monomials = _monomials(z)
    weighted = (monomials * weight).T
    _, centre, spread = _moments(weighted.sum(axis=0)[None], size)
    spread += np.eye(size) * (1e-9 * np.trace(spread[0]) + 1e-12)

    components = int(np.clip(ess / (size * (size + 3)), 1, most))
    mean = z[resample(weight, components, rng)]
    share = np.full(components, 1 / components)
    covariance = np.repeat(spread, components, axis=0)
    for _ in range(max(6, size) if components > 1 else 1):
        parts = Mixture(share, mean, covariance).parts(monomials)
        parts *= 1 / parts.sum(axis=0)
        share, mean, covariance = _moments(parts @ weighted, size)
        # A few imaginary points with the mean shape keep a thinly supported component regular.
        typical = (share @ covariance.reshape(components, -1)).reshape(size, size) + 1e-4 * spread
        shrinkage = ((size + 1) / (size + 1 + ess * share))[:, None, None]
        covariance += shrinkage * (typical - covariance)
    # Too narrow a proposal costs more than too wide a one, but width is paid in every dimension.
    inflation = 1 + 1 / max(5, size)
    return Mixture(
        np.append((1 - _DEFENSIVE_SHARE) * share, _DEFENSIVE_SHARE),
        np.concatenate([mean, centre]),
        np.concatenate([inflation * covariance, inflation**5 * spread]),
    )


def _monomials(z: Floats) -> Floats:
    """Return the products of all pairs from (1, z), one row for each pair."""
    size = z.shape[1]
    monomials = np.empty((len(_pairs(size)[0]), len(z)))
    monomials[0] = 1.0
    monomials[1 : size + 1] = z.T
    start = size + 1
    for i in range(1, size + 1):
        end = start + size + 1 - i
        np.multiply(monomials[i], monomials[i : size + 1], out=monomials[start:end])
        start = end
    return monomials


def _moments(sums: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Turn each component's weighted sums of monomials into share, mean and covariance."""
    row, column = _pairs(size)
    table = np.empty((len(sums), size + 1, size + 1))
    table[:, row, column] = table[:, column, row] = sums / sums[:, :1]
    mean = table[:, 0, 1:]
    return sums[:, 0], mean, table[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :]
