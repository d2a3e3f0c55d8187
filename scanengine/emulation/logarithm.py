"""Choose the bins whose logarithm is emulated, by the log score of quick pilot emulators."""

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.emulation.bases.base import varying
from scanengine.emulation.bases.noise_aware import NoiseAware
from scanengine.emulation.bases.wide import spread_out
from scanengine.emulation.gp.process import Processes
from scanengine.seeds import stream

_PILOT = NoiseAware(rotates=False)
_POINTS, _BINS, _COMPONENTS = 240, 200, 8  # the most that a pilot takes
_FITTED = 120  # of its points give the hyperparameters
_NOISIEST = 0.3  # median relative error, above which a logarithm is biased by 5%
_FLAT = 1.2  # over a smaller ratio of values, the logarithm is a straight line
_WIDE = 10.0  # the ratio that sets spectra apart from the observables beside them
_LEAST_GAIN = 0.02  # in the log score of a value
_CLEAR_GAIN = 0.2  # the same, if the predictions themselves come no closer
_DEGREES = 4.0  # of the Student t that scores, so that no outlier decides


def with_logarithms(value: Floats, error: Floats, log: Bools) -> tuple[Floats, Floats]:
    """Take the logarithm in the bins `log`. A value that has none becomes missing."""
    if not log.any():
        return value, error
    size = np.where(log, np.where(value > 0, value, np.nan), 1.0)
    return np.where(log, np.log(size), value), error / size


def choose_logarithms(unit: Floats, value: Floats, error: Floats, seed: int) -> Bools:
    """Mark bins of one block's `value` (n, bins): none, those of wide range, or all that can."""
    low, high = np.nanmin(value, axis=0), np.nanmax(value, axis=0)
    precise = np.sum(error > _NOISIEST * value, axis=0) <= len(value) // 2
    possible, none = (low > 0) & precise, np.zeros(len(low), dtype=bool)
    if len(value) < 8 or not (possible & (high > _FLAT * low)).any():
        return none
    wide = possible & (high > _WIDE * low)
    candidates = [possible] + [wide] * bool(wide.any() and wide.sum() < 0.8 * possible.sum())
    points = np.sort(stream(seed, "logarithm").permutation(len(value))[:_POINTS])
    bins = spread_out(len(low), _BINS)
    bins = bins[np.sum(~np.isnan(value[np.ix_(points, bins)]), axis=0) > 1]
    if not len(bins) or not len(bins := bins[varying(value[np.ix_(points, bins)])]):
        return none
    points = points[~np.isnan(value[np.ix_(points, bins)]).all(axis=1)]
    sample = unit[points], value[np.ix_(points, bins)], error[np.ix_(points, bins)]
    miss, variance = _pilot(*sample, none[bins], seed)
    linear, best, chosen = _log_scores(miss, variance), 0.0, none
    for candidate in candidates:
        new_miss, new_variance = _pilot(*sample, candidate[bins], seed)
        gains, share = _log_scores(new_miss, new_variance) - linear, candidate.mean()
        # Errors that grow with the value can win the score for a prediction that is no better.
        closer = np.sum(_log_scores(new_miss, variance) - linear) > 0
        least = share * (_LEAST_GAIN if closer else _CLEAR_GAIN)
        if gains.mean() > max(least, gains.std() / np.sqrt(len(gains)), best):
            best, chosen = gains.mean(), candidate
    return chosen


def _log_scores(miss: Floats, variance: Floats) -> Floats:
    """Return each point's mean log density, up to a constant."""
    tail = (_DEGREES + 1) * np.log1p(miss**2 / (_DEGREES * variance))
    return np.asarray(-0.5 * np.nanmean(tail + np.log(variance), axis=1))


def _pilot(
    unit: Floats, value: Floats, error: Floats, log: Bools, seed: int
) -> tuple[Floats, Floats]:
    """Return the misses and their variances, in the values' units, with each point left out."""
    rng = stream(seed, "pilot")
    part = _PILOT.decompose(unit, *with_logarithms(value, error, log), rng)
    basis, rest = np.split(part.basis, [_COMPONENTS])
    scores = part.score[:_COMPONENTS], part.noise[:_COMPONENTS]
    seen, streams = rng.permutation(len(unit))[:_FITTED], [rng] * len(basis)
    pilot = Processes.fit("matern52+white", _PILOT.rough, unit, *scores, streams, 1, seen)
    mean, variance = pilot.leave_one_out()
    predicted = part.mean + mean.T @ basis
    np.exp(predicted, out=predicted, where=log)
    spread = variance.T @ basis**2 + np.sum(rest**2, axis=0) + part.remainder
    total = spread * np.where(log, predicted, 1.0) ** 2 + np.nan_to_num(error, posinf=0) ** 2
    return predicted - value, total
