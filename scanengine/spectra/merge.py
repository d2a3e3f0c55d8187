"""Batches are summed into spectra first, and ratios are taken last (Delta paper, eq. 17)."""

from dataclasses import dataclass

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.spectra.columns import CROSS_SECTION, EVENTS, WEIGHT, Columns
from scanengine.spectra.correlation import correlation, estimated_correlation

BATCHES_FOR_CORRELATIONS = 10
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Spectrum:
    """The spectrum of one system at one design point, summed over strata."""

    value: Floats
    variance: Floats
    events: int
    covariance: Floats | None = None


def merge(rows: Floats, columns: Columns, *, covariance: bool = False) -> Spectrum:
    """Merge rows of (stratum, batch, column), in which batches that were not run are NaN.

    Variances come from the per-event squares if there are any, else from the scatter between
    batches (the jackknife, to first order). Correlations between bins need that scatter.
    """
    strata = [stratum[~np.isnan(stratum[:, EVENTS])] for stratum in rows]
    events = int(sum(stratum[:, EVENTS].sum() for stratum in strata))
    if min(map(len, strata)) == 0:
        return Spectrum(np.full(columns.bins, np.nan), np.full(columns.bins, np.nan), events)
    strata, quotients = _linearised(strata, columns)
    values, variances, scatters = zip(*(_stratum(s, columns) for s in strata), strict=True)
    value, variance = np.sum(values, axis=0), np.sum(variances, axis=0)
    for name, quotient in quotients.items():
        value[columns.slices[name]] = quotient
    if not covariance:
        return Spectrum(value, variance, events)
    if min(map(len, strata)) >= BATCHES_FOR_CORRELATIONS:
        matrix = estimated_correlation(np.vstack(scatters), columns.slices.values())
    else:
        # Only the noise of a cross section is known to move all bins of its stratum together.
        scatter = np.array([np.linalg.norm(_scale_scatter(s)) for s in strata])[:, None] * values
        matrix = correlation(scatter, np.fmax(np.sqrt(variance), np.linalg.norm(scatter, axis=0)))
    return Spectrum(value, variance, events, matrix * np.sqrt(np.outer(variance, variance)))


def standard_residuals(rows: Floats, columns: Columns) -> Floats:
    """Return each batch's part in the error of `merge`, in units of that error.

    They are (stratum x batch, bin), and their squares add up to 1 on average. A batch that was not
    run has no part. Bins without an error are NaN, and so are all if a stratum has no scatter.
    """
    is_run = ~np.isnan(rows[..., EVENTS])
    found = np.zeros((is_run.size, columns.bins))
    if is_run.sum(axis=1).min() < 2:
        return found * np.nan
    strata, _ = _linearised([own[run] for own, run in zip(rows, is_run, strict=True)], columns)
    _, variances, scatters = zip(*(_stratum(s, columns) for s in strata), strict=True)
    found[is_run.ravel()], std = np.vstack(scatters), np.sqrt(np.sum(variances, axis=0))
    return np.asarray(found / np.where(std > 0, std, np.nan))


def missing_share(rows: Floats) -> float:
    """Return the share of batches that were not run, in the stratum that lacks most."""
    return float(np.isnan(rows[..., EVENTS]).mean(axis=1).max())


def stratum_variances(rows: Floats, columns: Columns) -> Floats:
    """Return, as (stratum, bin), what each stratum adds to the spectrum's variance."""
    strata, _ = _linearised(list(rows), columns)
    return np.array([_stratum(stratum, columns)[1] for stratum in strata])


def ratio(value: Floats, variance: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Return a ratio and the error from its numerator, or NaN where the reference is empty.

    The reference's error is the same at all design points, so it goes into the likelihood.
    """
    divisor = np.where(reference > 0, reference, np.nan)
    return value / divisor, np.sqrt(variance) / divisor


def _linearised(strata: list[Floats], columns: Columns) -> tuple[list[Floats], dict[str, Floats]]:
    """Return rows whose variance is that of each normalised histogram, and those histograms.

    The quotient R = N / D of two sums over all strata varies, to first order, like the sum of the
    events' residuals (n - R d) / D. These replace the counts n, so that an event which raises both
    N and D is not taken for two independent fluctuations.
    """
    strata, quotients = [rows.copy() for rows in strata] if columns.norms else strata, {}
    for name in columns.normalised:
        places = columns.places(name).reshape(5, -1)
        for rows in strata if name in columns.per_event else ():
            _divide_by_all_events(rows, places)
        parts = [(_scale(rows), rows[:, places].sum(axis=0)) for rows in strata]
        total = np.sum([scale * sums for scale, sums in parts], axis=0)
        norm_squares = np.sum([scale**2 * sums[3] for scale, sums in parts], axis=0)
        # A single event has no residual, and would seem to be exact.
        is_known = (total[2] > 0) & (total[2] ** 2 > norm_squares * (1 + _ROUNDING))
        norm = np.where(is_known, total[2], np.nan)
        quotient = quotients[name] = total[0] / norm
        divisor = np.sqrt(norm**2 - norm_squares)  # D, with Bessel's correction
        for rows in strata:
            n, nn, d, dd, nd = rows[:, places].swapaxes(0, 1)
            rows[:, places[0]] = (n - quotient * d) / divisor
            rows[:, places[1]] = (nn - 2 * quotient * nd + quotient**2 * dd) / divisor**2
    return strata, quotients


def _divide_by_all_events(rows: Floats, places: Ints) -> None:
    """If a generator passed over some events, take the divisor from the weight of all of them.

    The few dull events that survive a roulette have large weights, so their sum is a very noisy
    estimate of a number that is known. All events are then taken to have had the mean weight.
    """
    weight, events = rows[:, [WEIGHT]], rows[:, [EVENTS]]
    if not np.allclose(rows[:, places[2]], weight, rtol=_ROUNDING, atol=0):
        rows[:, places[2]], rows[:, places[3]] = weight, weight**2 / events
        rows[:, places[4]] = rows[:, places[0]] * weight / events


def _scale(rows: Floats) -> float:
    """Return the cross section that one unit of weight stands for in a stratum."""
    cross_section = np.average(rows[:, CROSS_SECTION], weights=rows[:, EVENTS])
    return float(cross_section / rows[:, WEIGHT].sum())


def _stratum(rows: Floats, columns: Columns) -> tuple[Floats, Floats, Floats]:
    """Return the value, the variance, and rows whose outer products sum to the covariance."""
    sums, squares = columns.split(rows)
    events, weight, count = rows[:, EVENTS].sum(), rows[:, WEIGHT].sum(), len(rows)
    scale, total = _scale(rows), sums.sum(axis=0)
    bessel = count / (count - 1) if count > 1 else np.nan
    scatter = scale * np.sqrt(bessel) * (sums - np.outer(rows[:, WEIGHT], total / weight))
    if squares is None:
        variance = (scatter**2).sum(axis=0)
    else:
        variance = scale**2 * np.maximum(squares.sum(axis=0) - total**2 / events, 0)
    if (relative := _scale_scatter(rows)).any():
        shared = np.outer(relative, scale * total)
        scatter = scale * np.sqrt(bessel) * (sums - np.outer(rows[:, EVENTS], total / events))
        if squares is None:
            variance = ((scatter + shared) ** 2).sum(axis=0)
        else:
            variance = _with_shared(variance, scatter, shared)
        scatter = scatter + shared
    return scale * total, variance, scatter


def _scale_scatter(rows: Floats) -> Floats:
    """Return each batch's part in the relative error of cross section over mean weight.

    It is zero if all batches state one cross section. The weights count here because a generator
    that estimates the cross section by their mean leaves the quotient without any noise.
    """
    if not np.ptp(rows[:, CROSS_SECTION]):
        return np.zeros(len(rows))
    stated, weight = rows[:, EVENTS] * rows[:, CROSS_SECTION], rows[:, WEIGHT]
    bessel = len(rows) / (len(rows) - 1)
    return np.asarray(np.sqrt(bessel) * (stated / stated.sum() - weight / weight.sum()))


def _with_shared(variance: Floats, scatter: Floats, shared: Floats) -> Floats:
    """Add the cross section's noise to the events', with the correlation that batches show."""
    own, std = np.linalg.norm(scatter, axis=0), np.linalg.norm(shared, axis=0)
    total = variance + std**2
    if len(scatter) >= BATCHES_FOR_CORRELATIONS:
        along = (scatter * shared).sum(axis=0) / np.where(own > 0, own, 1)
        total += 2 * np.sqrt(variance) * along
    return np.asarray(np.maximum(total, 0))
