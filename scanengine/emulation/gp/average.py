"""Each component's score is a mixture of Gaussian processes, of which we take mean and variance.

A mean costs n operations and a variance n^2. So every member gives its exact mean, but one process,
the guide, gives the shape of the variance, from at most `ANCHORS` points. A `gain` scales that to
the members' own variances. The members' disagreement adds to it.

A process has one amplitude everywhere, which is too small on a narrow feature. So the squared miss
at a point on such a feature adds to the variance as far as that point's neighbours.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.compiled import entry
from scanengine.emulation.gp.kernels import AVERAGE, FAMILIES, UNKNOWN
from scanengine.emulation.gp.means import Means
from scanengine.emulation.gp.members import solve, split_variance, workspaces
from scanengine.emulation.gp.powers import bend
from scanengine.emulation.gp.process import Processes
from scanengine.errors import InputError

ANCHORS = 200


@dataclass(frozen=True, eq=False)
class Average:
    """This holds R mixtures of M processes each, conditioned on scores at the same n points."""

    kernel = AVERAGE

    unit: Floats  # (n, d)
    score: Floats  # (R, n)
    noise: Floats  # (R, n) the scores' known variances
    local: Floats  # (R, n) the variance that is added around each point
    anchor: Bools  # (n,) the points on which the guide is conditioned
    member_kernel: tuple[str, ...]  # (M,)
    member_power: Floats  # (M, d) the roots that a member takes of the parameters; see `powers`
    member_hyper: Floats  # (R, M, p)
    share: Floats  # (R, M)
    inflation: Floats  # (R,)
    weight: Floats  # (R, M, n) K^-1 y, or zero for a member without a share
    precision: Floats  # (R, M, n) the diagonal of K^-1
    gain: Floats  # (R,)
    scatter: Floats  # (R,) variance about the smooth function, beyond the known noise

    @classmethod
    def condition(
        cls,
        unit: Floats,
        score: Floats,
        noise: Floats,
        local: Floats,
        anchor: Bools,
        kernels: tuple[str, ...],
        powers: Floats,
        hyper: Floats,
        share: Floats,
        inflation: Floats,
    ) -> Self:
        """Condition fitted members on the scores."""
        works, shape = workspaces(unit, powers), (*share.shape, len(unit))
        weight, precision = np.zeros(shape), np.ones(shape)
        for at in zip(*np.nonzero(share), strict=True):
            row, member = at
            weight[at], precision[at] = solve(
                kernels[member], hyper[at], works[member], score[row], noise[row]
            )
        if not np.isfinite(weight).all():
            found = "the design's covariance matrix is singular"
            raise InputError("emulator", found, "remove design points that nearly coincide")
        gain, scatter = np.empty((2, len(score)))
        fitted = kernels, powers, hyper, share, inflation
        average = cls(unit, score, noise, local, anchor, *fitted, weight, precision, gain, scatter)
        for row, guided in enumerate(average._guide_without_each()):
            own, extra = split_variance(hyper[row], precision[row], noise[row])
            known = noise[row] < UNKNOWN
            ratio = np.sum(share[row] @ own[:, known]) / max(np.sum(guided[known]), 1e-300)
            gain[row], scatter[row] = inflation[row] * np.array([ratio, share[row] @ extra[:, 0]])
        return average

    @classmethod
    def of_one(cls, single: Processes) -> Self:
        """Return the average whose only member is the `single` process of each component."""
        local, anchor = np.zeros_like(single.noise), np.ones(len(single.unit), dtype=bool)
        data = single.unit, single.score, single.noise, local, anchor
        ones, (weight, precision) = single.gain, single.solved()
        fitted = (single.kernel,), single.power[None], single.hyper[:, None], ones[:, None], ones
        return cls(*data, *fitted, weight[:, None], precision[:, None], ones, single.scatter)

    @property
    def hyper(self) -> Floats:
        """Return the guide's hyperparameters (R, p)."""
        return self.member_hyper[:, 0]

    @property
    def power(self) -> Floats:
        """Return the guide's powers (d,)."""
        return np.asarray(self.member_power[0])

    @cached_property
    def guide(self) -> Processes:
        """Return the first member on the anchors, without its scatter. It takes bent points."""
        at, kernel = self.anchor, self.member_kernel[0]
        arrays = bend(self.unit[at], self.power), self.score[:, at], self.noise[:, at], self.hyper
        return replace(Processes.condition(kernel, *arrays), scatter=np.zeros(len(self.score)))

    def first(self, count: int) -> Self:
        """Return the first `count` components, which share this object's arrays."""
        common = ("unit", "anchor", "member_kernel", "member_power")
        names = (f.name for f in fields(self) if f.name not in common)
        return replace(self, **{name: getattr(self, name)[:count] for name in names})

    def among(self, kept: Bools) -> Self:
        """Forget the scores of all points but those `kept`, and keep what was fitted."""
        if kept.all():
            return self
        score, noise, local = (each[:, kept] for each in (self.score, self.noise, self.local))
        data = self.unit[kept], score, noise, local, self.anchor[kept]
        fitted = self.member_kernel, self.member_power, self.member_hyper, self.share
        fewer = self.condition(*data, *fitted, self.inflation)
        # A scatter that `rescaling` has taken over stays there.
        return fewer if self.scatter.any() else replace(fewer, scatter=self.scatter)

    def without(self, point: int) -> Self:
        """Forget one point's scores."""
        return self.among(np.arange(len(self.unit)) != point)

    def predict(self, unit: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance (R, m), `scatter` included, at `unit` (m, d)."""
        guided = self.guide.predict(bend(unit, self.power))[1]
        each = np.zeros((*self.share.shape, len(unit)))
        for power, used, means in self._used:
            each[used] = means(bend(unit, power))
        mean, variance = self._mix(each, guided)
        return mean, variance + self._local_variance(np.asarray(unit))

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Predict each design point without it (Rasmussen and Williams, eq. 5.12), as (R, n)."""
        each = self.score[:, None] - self.weight / self.precision
        mean, variance = self._mix(each, self._guide_without_each())
        return mean, variance + self._local_variance(self.unit) - self.local

    @cached_property
    def _features(self) -> list[tuple[int, float]]:
        """Return each point that has a local variance, with the square of its reach."""
        points = np.flatnonzero(self.local.any(axis=0))
        square = np.sum((self.unit[points, None] - self.unit) ** 2, axis=2)
        reach = np.sort(square, axis=1)[:, min(2, len(self.unit) - 1)] + 1e-12
        return list(zip(points, reach, strict=True))

    def _local_variance(self, unit: Floats) -> Floats:
        total = np.zeros((len(self.local), len(unit)))
        for point, reach in self._features:
            square = np.sum((unit - self.unit[point]) ** 2, axis=1)
            total += self.local[:, [point]] * np.exp(-np.minimum((square / reach) ** 2, 100))
        return total

    @cached_property
    def _used(self) -> list[tuple[Floats, Bools, Means]]:
        """Return each set of powers, the members with a share that take it, and their means."""
        families, groups = np.array([FAMILIES[name] for name in self.member_kernel]), []
        for power in np.unique(self.member_power, axis=0):
            used = (self.share > 0) & (self.member_power == power).all(axis=1)
            fitted = families[np.nonzero(used)[1]], self.member_hyper[used], self.weight[used]
            groups.append((power, used, Means(*fitted, bend(self.unit, power))))
        return groups

    def _guide_without_each(self) -> Floats:
        variance = np.empty(self.score.shape)
        variance[:, self.anchor] = self.guide.leave_one_out()[1]
        variance[:, ~self.anchor] = self.guide.predict(bend(self.unit[~self.anchor], self.power))[1]
        return variance

    def _mix(self, each: Floats, guided: Floats) -> tuple[Floats, Floats]:
        """Combine the members' means (R, M, m) and the guide's variances (R, m)."""
        mean, disagreement = np.zeros((2, *guided.shape))
        _add_moments(self.share, np.ascontiguousarray(each), mean, disagreement)
        return mean, self.gain[:, None] * guided + self.scatter[:, None] + disagreement


@entry
def _add_moments(share: Floats, each: Floats, mean: Floats, variance: Floats) -> None:
    """Add up the members in one order for any number of points, which NumPy would not."""
    rows, members, points = each.shape
    for row in range(rows):
        for member in range(members):
            for point in range(points):
                mean[row, point] += share[row, member] * each[row, member, point]
        for member in range(members):
            for point in range(points):
                miss = each[row, member, point] - mean[row, point]
                variance[row, point] += share[row, member] * (miss * miss)
