"""An emulator writes the bins as mean + basis' score, with a Gaussian process for each score.

In the bins that `log` marks, that sum is the logarithm of the value. Code that needs the bins to be
linear in the scores takes the emulator's `tangent`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.emulation.bases.wide import MOST_BINS
from scanengine.emulation.components import Components, find_components
from scanengine.emulation.gp.average import ANCHORS, Average
from scanengine.emulation.gp.kernels import AVERAGE, UNKNOWN
from scanengine.emulation.gp.members import SUBSAMPLE, MemberFit
from scanengine.emulation.gp.powers import choose_powers
from scanengine.emulation.gp.process import Processes
from scanengine.emulation.methods import DEFAULT_METHOD, METHODS
from scanengine.emulation.rescaling import rescaled
from scanengine.emulation.stored import process_arrays, read_processes
from scanengine.emulation.truncation import left_out
from scanengine.seeds import stream

_PATIENCE = 3  # components after a useful one that are fitted; others must pass a quick test
_STORED = {
    "mean": ("bin",),
    "basis": ("component", "bin"),
    "rank": ("component",),
    "block": ("component",),
    "explained_variance": ("component",),
    "discarded": ("discarded_component", "bin"),
    "remainder": ("bin",),
    "log": ("bin",),
    "outliers": ("point", "bin"),
}


@dataclass(frozen=True, eq=False)
class Emulator:
    """An emulator predicts every bin, with its error, anywhere in the unit cube."""

    method: str
    kernel: str
    mean: Floats  # (bins,)
    basis: Floats  # (R, bins)
    rank: Ints  # (R,) a component's place within its block, from 0; rows are sorted by it
    block: Ints  # (R,)
    explained_variance: Floats  # (R,) each component's share of its block's variance
    discarded: Floats  # (K, bins) further rows of the basis, whose scores count as standard normal
    remainder: Floats  # (bins,) the variance that all rows leave out
    log: Bools  # (bins,)
    outliers: Bools  # (n, bins) the values that the method gave no weight
    processes: Processes | Average

    @property
    def n_pc(self) -> int:
        """Return the number of components in the block that has most."""
        return int(self.rank[-1]) + 1

    @property
    def attributes(self) -> dict[str, Any]:
        """Return the settings that are stored with `to_arrays`, as JSON."""
        return {"method": self.method, "kernel": self.kernel, "n_pc": self.n_pc}

    @property
    def truncation(self) -> Floats:
        """Return the (bins, bins) covariance of what the components leave out."""
        if self.log.any():
            raise ValueError("with logarithms, only a tangent has a constant covariance")
        covariance = self.discarded.T @ self.discarded
        covariance[np.diag_indices_from(covariance)] += self.remainder
        return covariance

    def truncated(self, n_pc: int) -> "Emulator":
        """Return the emulator that a fit with only `n_pc` components per block gives."""
        count = int(np.searchsorted(self.rank, n_pc))
        names = ("basis", "rank", "block", "explained_variance")
        kept = {name: getattr(self, name)[:count] for name in names}
        discarded = np.vstack([self.basis[count:], self.discarded])
        return replace(self, **kept, discarded=discarded, processes=self.processes.first(count))

    def tangent(self, score: Floats) -> "Emulator":
        """Return the emulator without logarithms that agrees to first order around `score` (R,)."""
        if not self.log.any():
            return self
        value = self.values(score[:, None])[0]
        slope = np.where(self.log, value, 1.0)
        return replace(
            self,
            mean=value - score @ self.basis * slope,
            basis=self.basis * slope,
            discarded=self.discarded * slope,
            remainder=self.remainder * slope**2,
            log=np.zeros_like(self.log),
        )

    def tangent_among(self, unit: Floats) -> "Emulator":
        """Return the tangent at the mean scores of the points `unit` (m, d)."""
        return self.tangent(self.latent(unit)[0].mean(axis=1)) if self.log.any() else self

    def values(self, score: Floats) -> Floats:
        """Return the bins (m, bins) that belong to the scores (R, m)."""
        # einsum adds in one order for any number of points, which BLAS does not.
        value = self.mean + np.einsum("rm,rb->mb", score, self.basis)
        return np.asarray(np.exp(value, out=value, where=self.log))

    def latent(self, unit: Floats) -> tuple[Floats, Floats]:
        """Predict the components' means and variances (R, m) at `unit` (m, d)."""
        return self.processes.predict(unit)

    def predict(self, unit: Floats) -> tuple[Floats, Floats]:
        """Predict the bins' values and standard deviations (m, bins) at `unit` (m, d)."""
        return self.to_bins(*self.latent(unit))

    def covariance(self, unit: Floats) -> Floats:
        """Return the covariance (m, bins, bins) between the bins at each point of `unit` (m, d)."""
        mean, variance = self.latent(unit)
        total = self.basis.T * variance.T[:, None] @ self.basis
        total += replace(self, log=np.zeros_like(self.log)).truncation
        slope = np.where(self.log, self.values(mean), 1.0)
        total *= slope[:, :, None]
        return np.asarray(np.multiply(total, slope[:, None], out=total))

    def leave_one_out(self, points: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """Predict each design point without it, keeping the basis and the hyperparameters."""
        return self.to_bins(*(each[:, points] for each in self.processes.leave_one_out()))

    def to_bins(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the bins' values and standard deviations, given those of `latent`."""
        value = self.values(mean)
        constant = np.einsum("kb,kb->b", self.discarded, self.discarded) + self.remainder
        std = np.sqrt(np.einsum("rm,rb->mb", variance, self.basis**2) + constant)
        return value, np.multiply(std, value, out=std, where=self.log)

    def to_arrays(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        """Return all that prediction needs, as {name: (dimensions, array)}."""
        own = {name: (dims, getattr(self, name)) for name, dims in _STORED.items()}
        return own | process_arrays(self.processes)

    @classmethod
    def from_arrays(cls, arrays: Mapping[Any, Any], attributes: Mapping[Any, Any]) -> "Emulator":
        """Rebuild an emulator from a Dataset of its `to_arrays`, and from its `attributes`."""
        method, kernel = attributes["method"], attributes["kernel"]
        processes = read_processes(arrays, method, kernel)
        own: dict[str, Any] = {name: np.array(arrays[name]) for name in _STORED if name in arrays}
        own |= left_out(arrays)
        return cls(method, kernel, **own, processes=processes)


def fit_emulator(
    unit: Floats,
    value: Floats,
    error: Floats | None = None,
    *,
    method: str = DEFAULT_METHOD,
    kernel: str = AVERAGE,
    n_pc: int | None = None,
    transform: str | None = None,
    blocks: Ints | None = None,
    seed: int,
) -> Emulator:
    """Fit `value` (n, bins), NaN where missing, with its `error`, over the design `unit` (n, d).

    Bins with the same entry of `blocks` (bins,) share a basis of up to `n_pc` components. Without
    `n_pc`, an average keeps those that it can predict. Without `transform`, the method's is taken.
    """
    components = find_components(unit, value, error, method, transform, blocks, seed)
    return interpolate(components, kernel, n_pc)


def interpolate(parts: Components, kernel: str, n_pc: int | None) -> Emulator:
    """Fit a process to each of the first `n_pc` components of every block."""
    recipe = METHODS[parts.method]
    rows: Ints = np.flatnonzero(parts.rank < (n_pc or len(parts.rank)))
    processes: Processes | Average
    if kernel == AVERAGE:
        rows, processes = _average(parts, rows, trims=n_pc is None)
    else:
        kind, seen = recipe.process_class(), np.flatnonzero(parts.seen)
        seen = np.sort(stream(parts.seed, "members").permutation(seen)[: recipe.most_points])
        streams = [stream(parts.seed, "emulator", int(rank)) for rank in parts.rank[rows]]
        score, noise = parts.score[rows], parts.noise[rows]
        processes = kind.fit(kernel, recipe.ranges, parts.unit, score, noise, streams, seen=seen)
    block, remainder = parts.block[rows], parts.remainder
    discarded = np.delete(parts.basis, rows, axis=0)
    # With a given `n_pc`, one fit must serve all smaller counts, so nothing may depend on it.
    is_open = n_pc is None and recipe.models_noise and len(remainder) <= MOST_BINS
    if isinstance(processes, Average) and is_open:
        discarded, remainder, processes = rescaled(parts, rows, processes)
    return Emulator(
        parts.method, kernel, parts.mean, parts.basis[rows], _ranks(block), block,
        parts.explained_variance[rows],
        discarded, remainder, parts.log, parts.outliers, processes,
    )  # fmt: skip


def _ranks(block: Ints) -> Ints:
    """Return each row's place among those of its block."""
    return np.asarray(np.tril(block[:, None] == block, -1).sum(axis=1))


def _average(parts: Components, wanted: Ints, trims: bool) -> tuple[Ints, Average]:
    """Fit the `wanted` rows. If it `trims`, keep each block's first and those it can predict."""
    seen = np.flatnonzero(parts.seen & (parts.noise < UNKNOWN).any(axis=0))
    seen = seen if len(seen) else np.flatnonzero(parts.seen)
    rng = stream(parts.seed, "members")
    ranges, few = METHODS[parts.method].ranges, rng.permutation(seen)[:SUBSAMPLE]
    leading = parts.unit[few], parts.score[0, few], parts.noise[0, few]
    power = choose_powers(*leading, ranges, stream(parts.seed, "powers"))
    fit = MemberFit(parts.unit[seen], power, parts.features[seen], ranges, rng)
    members = {}
    worth_a_fit = (parts.rank <= _PATIENCE) | (not trims)
    for row in wanted:
        if worth_a_fit[row]:
            own = stream(parts.seed, "emulator", int(parts.rank[row]))
            members[row] = fit(parts.score[row, seen], parts.noise[row, seen], own)
            if members[row].useful:
                block, rank = parts.block[row], parts.rank[row]
                worth_a_fit |= (parts.block == block) & (parts.rank <= rank + _PATIENCE)
        if row == 0 and not worth_a_fit.all():
            shrunk = (parts.score / np.sqrt(1 + parts.noise))[:, seen]
            worth_a_fit |= fit.promises(shrunk, members[row].hyper[0])
    kept = np.array([r for r, m in members.items() if m.useful or not trims or not parts.rank[r]])
    kept = kept[np.argsort(_ranks(parts.block[kept]), kind="stable")]
    anchor = np.isin(np.arange(len(parts.unit)), rng.permutation(seen)[:ANCHORS])
    anchor |= len(parts.unit) <= ANCHORS
    fitted = (
        np.array([getattr(members[row], name) for row in kept])
        for name in ("hyper", "share", "inflation")
    )
    local = np.zeros((len(kept), len(anchor)))
    local[:, seen] = [members[row].local for row in kept]
    data = parts.unit, parts.score[kept], parts.noise[kept], local, anchor
    return kept, Average.condition(*data, fit.kernels, fit.powers, *fitted)
