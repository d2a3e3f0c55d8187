"""A calibration samples the posterior, finds its mode and summarises the draws."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, xlogy

from scanengine.arrays import Floats, Ints, Strings
from scanengine.inference.optima import Optima
from scanengine.inference.prior import Prior
from scanengine.inference.problem import Posterior
from scanengine.inference.samplers import Chains, Mapper, SamplerSettings, sample
from scanengine.inference.samplers.base import in_this_process

_STEP = 1e-4
_GAIN_BINS = 20  # of equal prior probability, so no gain above 3 nats is resolved
_STARTS = 2  # from each chain
_HEAVY_PEAK = 0.2  # A lighter one has too few draws to judge its edges.
_REDRAWS = 256


@dataclass(frozen=True, eq=False)
class Calibration:
    """This holds the draws and the mode in the unit cube, fixed parameters included."""

    prior: Prior
    chains: Chains
    optima: Optima
    unit: Floats  # (chain, walker, step, parameter)
    log_density: Floats  # (chain, walker, step)
    mode: Floats  # (parameter,)
    mode_log_density: float
    mode_chi2: float


def calibrate(
    posterior: Posterior,
    rng: np.random.Generator,
    settings: SamplerSettings,
    mapper: Mapper | None = None,
) -> Calibration:
    """Search for optima, sample, and polish the best of both into the mode by L-BFGS-B."""
    prior, mapper = posterior.prior, mapper or in_this_process
    (optima,) = mapper(Posterior.optima, rng.spawn(1), (posterior,))
    chains = sample(posterior, len(prior.free), rng, settings, mapper, optima)
    shape = chains.log_likelihood.shape
    unit = prior.to_unit(chains.z.reshape(-1, len(prior.free)))
    log_density = chains.log_likelihood + prior.log_density(unit).reshape(shape)
    by_chain = log_density.reshape(shape[0], -1)
    best = by_chain.argsort(axis=1)[:, -_STARTS:] + by_chain.shape[1] * np.arange(shape[0])[:, None]
    found = prior.to_unit(optima.z)
    starts = np.vstack([unit[best.ravel()], found[np.argsort(-posterior.log_density(found))[:1]]])
    width = np.ascontiguousarray(unit.T).std(axis=1)
    polished = np.array([_maximise(posterior, start, width) for start in starts])
    densities = posterior.log_density(polished)
    mode, highest = polished[densities.argmax()], float(densities.max())
    chi2 = float(posterior.chi2(mode[None])[0])
    draws = unit.reshape(*shape, -1)
    return Calibration(prior, chains, optima, draws, log_density, mode, highest, chi2)


def _maximise(posterior: Posterior, start: Floats, width: Floats) -> Floats:
    """Maximise the density within the prior's support, in units of the posterior's width."""
    from scipy.optimize import minimize

    is_smooth = ~posterior.prior.is_whole
    if not len(free := posterior.prior.free[is_smooth]):
        return start
    scale = np.maximum(width[free], 1e-12)
    low, high = posterior.prior.bounds[is_smooth].T / scale
    steps = _STEP * np.eye(len(free))

    def place(x: Floats) -> Floats:
        unit = np.tile(start, (len(x), 1))
        unit[:, free] = x * scale
        return unit

    def objective(x: Floats) -> tuple[float, Floats]:
        ahead, behind = np.minimum(x + steps, high), np.maximum(x - steps, low)
        values = -posterior.log_density(place(np.concatenate([x[None], ahead, behind])))
        rise = values[1 : len(x) + 1] - values[len(x) + 1 :]
        return float(values[0]), rise / (ahead - behind).diagonal()

    first = np.clip(start[free] / scale, low, high)
    optimum = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=np.c_[low, high])
    return np.asarray(place(optimum.x[None])[0])


def pressed_edges(
    unit: Floats, prior: Prior, z: Floats | None = None, peak: Ints | None = None
) -> Strings:
    """Name, for each parameter of (draws, parameters), the prior's edge that cuts it off, or "".

    Each heavy `peak` is judged by its own width. With the prior's standard normal coordinates `z`,
    an edge does not count if the draws gather there only because the prior does.
    """
    peak = np.zeros(len(unit), dtype=np.int64) if peak is None else peak
    weight, shares = np.bincount(peak) / len(peak), []
    for number in np.flatnonzero(weight >= min(_HEAVY_PEAK, weight.max())):
        free = unit[peak == number][:, prior.free]
        share = _share_at_edges(free, *prior.bounds.T)
        if z is not None:
            share = np.minimum(share, _share_at_edges(ndtr(z[peak == number]), 0.0, 1.0))
        for i in np.flatnonzero(prior.is_whole):  # Its last value must clearly be the likeliest.
            values, counts = np.unique(free[:, i], return_counts=True)
            is_clear = np.sort([0, *counts])[-2] < 0.8 * counts.max()
            share[:, i] = is_clear & np.isclose(values[counts.argmax()], prior.bounds[i])
        shares.append(share)
    share, edges = np.max(shares, axis=0), np.full(unit.shape[1], "", dtype="U4")
    edges[prior.free] = np.where(share.max(0) > 0.095, np.where(share.argmax(0), "high", "low"), "")
    return edges


def _share_at_edges(draws: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """Return the (2, columns) shares within a quarter of a standard deviation of each edge.

    That is 7% of a flat distribution, and 12% of a normal one that is cut at its peak.
    """
    draws = np.asfortranarray(draws)  # Sums along a short last axis would be ten times slower.
    reach = 0.25 * draws.std(axis=0)
    return np.array([(gap < reach).mean(axis=0) for gap in (draws - low, high - draws)])


def redraw_costs(posterior: Posterior, z: Floats, rng: np.random.Generator) -> Floats:
    """Return how much log likelihood the draws lose if one parameter is redrawn from its prior.

    This is zero for a parameter that the data do not feel. It is large for one that they tie to
    others, as a measured sum does, even if its own posterior equals its prior.
    """
    z = z[rng.integers(len(z), size=_REDRAWS)]
    redrawn = (np.where(one, rng.standard_normal(z.shape), z) for one in np.eye(z.shape[1]))
    return np.asarray(posterior(z).mean() - np.array([posterior(each).mean() for each in redrawn]))


def information_gains(z: Floats) -> Floats:
    """Return, in nats, how far each column of standard normal coordinates is from its prior."""
    places = np.minimum(ndtr(z) * _GAIN_BINS, _GAIN_BINS - 1).astype(int)
    shares = np.array([np.bincount(column, minlength=_GAIN_BINS) for column in places.T]) / len(z)
    return np.asarray(xlogy(shares, shares * _GAIN_BINS).sum(axis=1))


def quantiles(values: Floats, probabilities: Floats, ess: float) -> tuple[Floats, Floats]:
    """Return quantiles of the draws, and their Monte-Carlo errors for this ESS."""
    shift = np.nan_to_num(np.sqrt(probabilities * (1 - probabilities) / ess))
    marks = np.clip([probabilities - shift, probabilities, probabilities + shift], 0, 1)
    below, middle, above = np.quantile(values, marks)
    return middle, (above - below) / 2
