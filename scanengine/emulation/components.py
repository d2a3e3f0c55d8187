"""Reduce the bins of every block to components. No kernel has a part in this yet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.emulation.bases.base import Decomposition, Method, varying
from scanengine.emulation.gaps import group_by_gaps
from scanengine.emulation.gp.kernels import UNKNOWN
from scanengine.emulation.logarithm import choose_logarithms, with_logarithms
from scanengine.emulation.methods import METHODS
from scanengine.errors import InputError
from scanengine.seeds import stream


@dataclass(frozen=True, eq=False)
class Components:
    """These are all K components of all blocks, sorted by rank, as `Emulator` describes them."""

    method: str
    seed: int
    unit: Floats  # (n, d)
    seen: Bools  # (n,) the points from which anything may be learnt; the others only have scores
    value: Floats  # (n, bins) before any logarithm
    error: Floats
    mean: Floats
    log: Bools
    remainder: Floats
    outliers: Bools
    features: Bools  # (n,)
    rank: Ints
    block: Ints
    basis: Floats
    explained_variance: Floats
    score: Floats  # (K, n)
    noise: Floats  # (K, n)


def find_components(
    unit: Floats,
    value: Floats,
    error: Floats | None,
    method: str,
    transform: str | None,
    blocks: Ints | None,
    seed: int,
    seen: Bools | None = None,
) -> Components:
    """Decompose `value` (n, bins), NaN where missing; `fit_emulator` describes the arguments."""
    unit, value = np.array(unit, dtype=float), np.asarray(value, dtype=float)
    value = np.where(np.isfinite(value), value, np.nan)
    error = np.broadcast_to(np.nan if error is None else np.asarray(error, float), value.shape)
    blocks = np.zeros(value.shape[-1], dtype=int) if blocks is None else np.asarray(blocks)
    seen = np.ones(len(unit), dtype=bool) if seen is None else seen
    recipe, learnt = METHODS[method], value if seen.all() else value[seen]
    _check(unit, learnt)
    mean, varies = np.nanmax(learnt, axis=0), varying(learnt)
    remainder, log = np.zeros(len(mean)), np.zeros(len(mean), dtype=bool)
    outliers, rows = np.zeros(value.shape, dtype=bool), []
    features = np.zeros(len(unit), dtype=bool)
    for block in np.unique(blocks[varies]):
        whole, found = varies & (blocks == block), list[tuple[Any, ...]]()
        for bins in _parts(recipe, unit, value, whole, seen):
            own = (value, error) if bins.all() else (value[:, bins], error[:, bins])
            present = np.asarray(~np.isnan(own[0]).all(axis=1))
            taught = _rows(seen & present, unit, *own)
            log[bins] = _logarithms(transform or recipe.transform, *taught, seed)
            own = with_logarithms(*own, log[bins])
            part, score, noise = _decompose(recipe, unit, *own, seen, present, seed)
            mean[bins], remainder[bins] = part.mean, part.remainder
            outliers[np.ix_(seen & present, bins)] = part.outliers
            features[seen & present] |= part.features
            basis, share = (
                np.zeros((len(score), len(mean))),
                part.share * (bins.sum() / whole.sum()),
            )
            basis[:, bins] = part.basis
            found += zip(-np.minimum.accumulate(share), basis, share, score, noise, strict=True)
        found.sort(key=lambda row: row[0])  # The parts' components merge, and keep their own order.
        rows += [(rank, block, *row[1:]) for rank, row in enumerate(found)]
    rows.sort(key=lambda row: row[:2])
    by_row = map(np.array, zip(*rows, strict=True))
    given = method, seed, unit, seen, value, error
    return Components(*given, mean, log, remainder, outliers, features, *by_row)


def _parts(method: Method, unit: Floats, value: Floats, block: Bools, seen: Bools) -> list[Bools]:
    """Split the bins of a `block` into those that are decomposed together."""
    if not method.minds_gaps:
        return [block]
    missing, labels = np.isnan(value)[:, block], np.full(len(block), -1)
    points = seen & ~missing.all(axis=1)
    labels[block] = group_by_gaps(unit[points], missing[points])
    return [labels == label for label in np.unique(labels[block])]


def _rows(
    wanted: Bools, unit: Floats, value: Floats, error: Floats
) -> tuple[Floats, Floats, Floats]:
    """Select points. The memory layout is fixed, since it decides how sums are rounded."""
    rows = slice(None) if wanted.all() else wanted
    return unit[rows], np.ascontiguousarray(value[rows]), error[rows]


def _logarithms(transform: str, unit: Floats, value: Floats, error: Floats, seed: int) -> Bools:
    if transform == "auto":
        return choose_logarithms(unit, value, error, seed)
    return np.asarray((np.nanmin(value, axis=0) > 0) & (transform == "log"))


def _decompose(
    method: Method,
    unit: Floats,
    value: Floats,
    error: Floats,
    seen: Bools,
    present: Bools,
    seed: int,
) -> tuple[Decomposition, Floats, Floats]:
    """Decompose one block, and give all points scores. Those without a value carry no weight."""
    part = method.decompose(
        *_rows(seen & present, unit, value, error), stream(seed, "emulator basis")
    )
    score = np.zeros((len(part.score), len(value)))
    noise = np.full_like(score, UNKNOWN)
    score[:, seen & present], noise[:, seen & present] = part.score, part.noise
    if (later := ~seen & present).any():
        score[:, later], noise[:, later] = part.project(*_rows(later, unit, value, error))
    return part, score, noise


def check_filled(value: Floats, name: Callable[[int], str] = "bin {}".format) -> None:
    """Refuse a bin with too few values to emulate. `name` describes a bin from its number."""
    if len(bad := np.flatnonzero(np.sum(~np.isnan(value), axis=0) < 2)):
        found = f"{name(bad[0])} has a value at fewer than two design points"
        fix = "simulate more, or leave it out with x_range. A ratio needs a reference above zero"
        raise InputError("predictions", found, fix)


def _check(unit: Floats, value: Floats) -> None:
    """Refuse predictions that cannot be emulated. The study's schema has checked the settings."""
    if len(bad := np.flatnonzero(~np.isfinite(unit).all(axis=1))):
        fix = "give every parameter a finite value, positive if its scale is log"
        raise InputError("design", f"point {bad[0]} is not finite in the unit cube", fix)
    check_filled(value)
    if not varying(value).any():
        found = "no bin differs between the design points"
        raise InputError("predictions", found, "check that the simulator uses its parameters")
