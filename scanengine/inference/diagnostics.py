"""Convergence is judged by the bulk ESS and R-hat of Vehtari et al. (arXiv:1903.08008)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from scanengine.arrays import Bools, Floats

LARGEST_R_HAT = 1.01
_NAMED_WALKERS = 5


@dataclass(frozen=True)
class Verdict:
    """This holds each parameter's `ess` and `r_hat`, and the `stuck` (ensemble, walker) pairs."""

    ess: Floats
    r_hat: Floats
    stuck: list[tuple[int, int]]
    required_ess: float
    missed: int = 0  # optima that beat all draws or look heavy, and that no draw is close to

    @property
    def converged(self) -> bool:
        """Say whether every check passed."""
        mixed = (self.ess >= self.required_ess).all() and (self.r_hat <= LARGEST_R_HAT).all()
        return bool(mixed) and not self.stuck and not self.missed

    def describe(self, names: Sequence[str]) -> str:
        """Return the verdict as a sentence, naming what failed."""
        if self.converged:
            return (
                f"Converged: ESS at least {self.ess.min():,.0f}, "
                f"R-hat at most {self.r_hat.max():.3f}, no stuck walker."
            )
        faults = []
        if self.missed:
            which = "a mode" if self.missed == 1 else f"{self.missed} modes"
            faults.append(f"the draws never visit {which} that the optimiser found")
        if not (self.ess >= self.required_ess).all():
            name = names[int(self.ess.argmin())]
            faults.append(
                f"the ESS of {name} is {self.ess.min():,.0f}, below {self.required_ess:,.0f}"
            )
        if not (self.r_hat <= LARGEST_R_HAT).all():
            name = names[int(self.r_hat.argmax())]
            faults.append(f"R-hat of {name} is {self.r_hat.max():.3f}, above {LARGEST_R_HAT}")
        faults += [f"walker {w} of chain {e} is stuck" for e, w in self.stuck[:_NAMED_WALKERS]]
        if len(self.stuck) > _NAMED_WALKERS:
            faults.append(f"so are {len(self.stuck) - _NAMED_WALKERS} more")
        return f"Not converged: {'; '.join(faults)}."


def judge(draws: Floats, log_prob: Floats, required_ess: float) -> Verdict:
    """Judge `draws` (ensemble, walker, step, d) with `log_prob` (ensemble, walker, step)."""
    ess, r_hat = np.array([mixing(values) for values in np.moveaxis(draws, -1, 0)]).T
    stuck = [(int(e), int(w)) for e, w in np.argwhere(_stuck(draws, log_prob))]
    return Verdict(ess, r_hat, stuck, required_ess)


def mixing(values: Floats) -> tuple[float, float]:
    """Return bulk ESS and R-hat of (ensemble, walker, step) values; NaN if they are constant."""
    if not np.ptp(values) > 0:
        return np.nan, np.nan
    scores = _normal_scores(values)
    folded = _normal_scores(np.abs(values - np.median(values)))
    chains = _halves(scores).reshape(-1, values.shape[-1] // 2)
    return effective_size(chains), max(_r_hat(scores), _r_hat(folded))


def effective_size(chains: Floats) -> float:
    """Return the ESS for the mean of (chain, step) values; chains that disagree lower it."""
    steps = chains.shape[1]
    spectrum = np.fft.rfft(chains - chains.mean(), 2 * steps)
    power = (spectrum.real**2 + spectrum.imag**2).sum(axis=0)
    covariance = np.fft.irfft(power)[: steps - steps % 2]
    if covariance[0] == 0:
        return float(chains.size)
    # Geyer's initial monotone sequence.
    pairs = (covariance / covariance[0]).reshape(-1, 2).sum(axis=1)
    time = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum() - 1
    return float(chains.size / max(time, 1.0))


def _normal_scores(values: Floats) -> Floats:
    """Return the normal quantiles of the ranks. Equal values share their mean rank."""
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    scores = np.empty(values.size)
    scores[order] = np.repeat(_quantiles(values.size)[edges[1:] + edges[:-1] - 1], np.diff(edges))
    return scores.reshape(values.shape)


@lru_cache(maxsize=1)
def _quantiles(count: int) -> Floats:
    """Return the normal score of each rank from 1 to `count`, in steps of a half."""
    return np.asarray(ndtri((np.arange(2, 2 * count + 1) / 2 - 0.375) / (count + 0.25)))


def _halves(values: Floats) -> Floats:
    half = values.shape[-1] // 2
    return np.concatenate([values[..., :half], values[..., -half:]])


def _r_hat(scores: Floats) -> float:
    """Compare whole ensembles, early and late: only they are independent of each other."""
    chains = _halves(scores).reshape(2 * len(scores), -1)
    within = chains.var(axis=1).mean()
    return float(np.sqrt(1 + chains.mean(axis=1).var(ddof=1) / within)) if within else np.inf


def _stuck(draws: Floats, log_prob: Floats) -> Bools:
    """Find walkers that stood still for half the run, or never left a region of low density."""
    half = draws.shape[2] // 2
    still = (draws[:, :, half:] == draws[:, :, : draws.shape[2] - half]).all(axis=-1).any(axis=-1)
    stray = log_prob.max(axis=-1) < np.quantile(log_prob, 0.1)
    return np.asarray(still | stray)
