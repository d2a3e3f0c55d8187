"""Scale the constant part of the predicted error, bin by bin, to the leave-one-out misses.

That part is the processes' scatter, the discarded components and the remainder. Where bins share
Monte-Carlo noise it forms components, and would count twice: here, and in the quoted errors.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from scanengine.arrays import Floats, Ints
from scanengine.emulation.components import Components
from scanengine.emulation.gp.average import Average
from scanengine.emulation.logarithm import with_logarithms

_FACTORS = np.geomspace(0.02, 3, 22)
_SPREAD = 0.7  # of the bins' log factors about their common value
_FARTHEST = 25.0  # no squared pull counts for more


def rescaled(parts: Components, rows: Ints, average: Average) -> tuple[Floats, Floats, Average]:
    """Return the discarded rows, the remainder, and the `average` of `rows` without its scatter.

    The scatter becomes further discarded rows, so that one factor for each bin scales all three.
    """
    taught, basis = average.among(parts.seen), parts.basis[rows]
    value, error = with_logarithms(parts.value[parts.seen], parts.error[parts.seen], parts.log)
    mean, variance = taught.leave_one_out()
    # The hyperparameters were fitted to these points, whose misses therefore need no inflation.
    own = (variance.T - taught.scatter) / taught.inflation @ basis**2
    scatter = np.sqrt(taught.scatter)[:, None] * basis
    discarded = np.vstack([np.delete(parts.basis, rows, axis=0), scatter])
    constant = np.sum(discarded**2, axis=0) + parts.remainder

    quoted = np.isfinite(error) & (error > 0)
    used = np.isfinite(value) & (quoted | ~quoted.any(axis=0))
    used &= ~parts.outliers[parts.seen] & (taught.local.sum(axis=0) == 0)[:, None]
    # A bin's own offset and loadings take this share of its noise out of its misses.
    leverage = (np.count_nonzero(basis, axis=0) + 1) / np.maximum(used.sum(axis=0), 1)
    factor, fitted = np.ones(len(constant)), np.zeros(len(constant))
    if (bins := (leverage < 0.5) & (constant > 0)).any():
        square = np.where(used, (parts.mean + mean.T @ basis - value) ** 2, np.nan)[:, bins]
        noise = (np.where(quoted, error, 0) ** 2)[:, bins] / constant[bins]
        square /= (1 - leverage[bins]) * constant[bins]
        factor[bins] = _factors(square, noise + own[:, bins] / constant[bins])
        precision = np.mean(1 / (noise + factor[bins]), axis=0, where=used[:, bins])
        fitted[bins] = leverage[bins] * constant[bins] / precision
    smooth = replace(average, scatter=np.zeros(len(rows)))
    return discarded * np.sqrt(factor), parts.remainder * factor + fitted, smooth


def _factors(square: Floats, other: Floats) -> Floats:
    """Return each bin's posterior mean of f, if misses (n, bins) have the variance `other` + f.

    The prior of log f is normal, about the centre that suits all bins best (empirical Bayes).
    """
    square = np.minimum(square, _FARTHEST * (other + 1))
    totals = (other + factor for factor in _FACTORS)
    cost = np.array([0.5 * np.nansum(square / total + np.log(total), axis=0) for total in totals])
    prior = 0.5 * (np.log(_FACTORS / _FACTORS[:, None]) / _SPREAD) ** 2
    evidence = np.log(softmax(-prior, axis=1) @ softmax(-cost, axis=0)).sum(axis=1)
    return np.asarray(_FACTORS @ softmax(-cost - prior[evidence.argmax(), :, None], axis=0))
