"""Fit the members of an average: Gaussian processes that differ in kernel and hyperparameters.

Each member's hyperparameters come from its own subsample of the design (subagging; Bühlmann and
Yu, Ann. Statist. 30 (2002) 927). Structure that noise suggests in one subsample is absent from the
others, and the points outside a subsample show how much its fit flatters the member's errors.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from scanengine.arrays import Bools, Floats
from scanengine.emulation.gp import algebra
from scanengine.emulation.gp.kernels import (
    FAMILIES,
    LENGTHS,
    MATERN52,
    NOISE_SCALE,
    NUGGET,
    UNKNOWN,
    Ranges,
)
from scanengine.emulation.gp.optimise import improve, maximise
from scanengine.emulation.gp.powers import bend
from scanengine.emulation.gp.process import typical

KERNELS = ("matern52+white", "rbf+white", "matern32+white")  # the first is the guide's
SUBSAMPLE = 200  # the most points from which a member's hyperparameters come
_JUDGES = 1000  # the most points on which the members are compared
_MANY = 300  # with more points, one member is enough, and is refined on all the judges
_SHARPNESS = 5.0  # a member's share grows as exp(this x its mean log score)
_LEAST_SHARE = 0.1  # of the best member's; a lighter one is not worth its cost
_FEW = 100  # up to this many points, each kernel has two members
_PROMISE = 1.5  # in the log likelihood; noise reaches it one time in twenty or less
_PEAK = 5.0  # misses; the design seldom hits a narrow feature's peak, and so sees a fraction of it
_LEFT_OUT = 10  # a subsample lacks one point in so many


@dataclass(frozen=True)
class Members:
    """These are the M members of one component."""

    hyper: Floats  # (M, p)
    share: Floats  # (M,), adding up to one
    inflation: float  # the factor on the variances that points outside the subsamples call for
    local: Floats  # (n,) the variance around points on a narrow feature, and zero elsewhere
    useful: bool  # whether the average predicts the scores better than their mean does


class MemberFit:
    """This fits the members for any scores on the design `unit` (n, d).

    `features` (n,) marks the points at which a large miss is no accident.
    """

    def __init__(
        self, unit: Floats, power: Floats, features: Bools, ranges: Ranges, rng: np.random.Generator
    ) -> None:
        self._unit, self._ranges = unit, replace(ranges, tolerance=3e-3)
        # Few points lie near an edge, so members with and without roots share the doubt.
        twice = len(unit) <= (_MANY if (power != 1).any() else _FEW)
        self.kernels = KERNELS * (1 + twice)
        self.powers = np.repeat([power, np.ones_like(power)][: 1 + twice], len(KERNELS), axis=0)
        order, count = rng.permutation(len(unit)), len(self.kernels)
        size = min(SUBSAMPLE, len(unit) - len(unit) // _LEFT_OUT)
        self._judges = order[np.sort(np.argsort(~features[order], kind="stable")[:_JUDGES])]
        self._features = features[self._judges]
        spacing = max(len(self._judges) // count, 1)
        self._bags = [np.roll(self._judges, -spacing * k)[:size] for k in range(count)]
        self._outside = np.array([~np.isin(self._judges, bag) for bag in self._bags])
        pairs = zip(self._bags, self.powers, strict=True)
        self._works = [algebra.workspace(bend(unit[bag], own)) for bag, own in pairs]
        self._judging = workspaces(unit[self._judges], self.powers)

    def __call__(self, score: Floats, noise: Floats, rng: np.random.Generator) -> Members:
        """Fit the `score` (n,) of one component, whose known variances are `noise`."""
        hypers: list[Floats] = []
        for kernel, bag, work in zip(self.kernels, self._bags, self._works, strict=True):
            work.score[: len(bag)], work.noise[:] = score[bag], noise[bag]
            if hypers and len(bag) == SUBSAMPLE:  # So many points leave little doubt of the basin.
                hypers.append(improve(kernel, work, self._ranges, hypers[0])[0])
            else:
                hypers.append(maximise(kernel, work, self._ranges, rng, 1 if hypers else 2))
        members = self._judge(np.array(hypers), score[self._judges], noise[self._judges])
        return self._refined(members) if len(score) > _MANY and members.useful else members

    def _refined(self, members: Members) -> Members:
        """Refit the best member and the smoothest to the scores judged last, and keep one."""
        hyper, costs = members.hyper.copy(), np.full(len(members.share), np.inf)
        ranges, warps = replace(self._ranges, tolerance=0.05), LENGTHS + self._unit.shape[1]
        # The smoothest kernel gains most from further points, so a subsample underrates it.
        for member in {int(members.share.argmax()), KERNELS.index("rbf+white")}:
            kernel, start, work = self.kernels[member], hyper[member], self._judging[member]
            # A parameter that a subsample has switched off has no gradient to bring it back.
            start[LENGTHS:warps] = np.minimum(start[LENGTHS:warps], 3)
            start[NOISE_SCALE] = start[warps:] = 1
            hyper[member], costs[member] = improve(kernel, work, ranges, start)
        best = np.argmin(costs)
        # A fit flatters itself in inverse proportion to its number of points.
        inflation = 1 + (members.inflation - 1) * SUBSAMPLE / len(self._judges)
        return replace(members, hyper=hyper, share=np.eye(len(hyper))[best], inflation=inflation)

    def promises(self, scores: Floats, like: Floats) -> Bools:
        """Say, without a fit, which `scores` (K, n) are likelier with a smooth part than without.

        That part varies as a process with the hyperparameters `like` does, or slowly on every axis.
        """
        judges = self._judges[:_MANY]
        unit = bend(self._unit[judges], self.powers[0])
        slow = np.append(np.ones(LENGTHS), np.full(unit.shape[1], 0.7 * unit.shape[1] ** 0.5))
        centring, kernel = np.eye(len(unit)) - 1 / len(unit), np.zeros((len(unit), len(unit)))
        for hyper in (like, slow):
            part = centring @ algebra.covariance(MATERN52, hyper, unit, unit) @ centring
            kernel += part * len(unit) / max(np.trace(part), 1e-300)
        values, vectors = np.linalg.eigh(kernel)
        variance = 1 + np.append(0, np.geomspace(0.01, 10, 10))[:, None] * np.maximum(values, 0)
        square = (scores[:, judges] @ vectors) ** 2 @ (1 / variance).T + 1e-300
        cost = 0.5 * (len(unit) * np.log(square) + np.log(variance).sum(axis=1))
        return np.asarray(cost[:, 0] - cost.min(axis=1) > _PROMISE)

    def _judge(self, hyper: Floats, score: Floats, noise: Floats) -> Members:
        """Weigh the members by how well they predict each point from the others."""
        members = zip(self.kernels, hyper, self._judging, strict=True)
        solved = np.array([solve(*member, score, noise) for member in members])
        known = noise < UNKNOWN if (noise < UNKNOWN).any() else np.ones(len(noise), dtype=bool)
        weight, precision = solved.swapaxes(0, 1)[..., known]
        score, noise, miss = score[known], noise[known], weight / precision
        log_score = 0.5 * np.mean(np.log(precision) - weight * miss, axis=1)
        share = softmax(_SHARPNESS * np.nan_to_num(log_score, nan=-1e9))
        share[share < _LEAST_SHARE * share.max()] = 0
        share /= share.sum()
        used = share > 0
        variance = np.add(*split_variance(hyper, precision, noise))[used]
        counted = (share[:, None] * self._outside[:, known])[used]
        inflation = _inflation(miss[used] ** 2, variance, noise, counted)
        square, local = (share[used] @ miss[used]) ** 2, np.zeros(len(self._unit))
        usual = np.maximum(np.median(square) / 0.455, noise)  # the median of a chi-square
        on_feature = self._features[known] & (square > 16 * usual)
        local[self._judges[known]] = _PEAK**2 * square * on_feature
        explained = 1 - np.sum(square / (1 + noise)) / max(np.sum(score**2 / (1 + noise)), 1e-300)
        useful = local.any() or explained > min(0.1, 4 / len(score))
        return Members(hyper, share, inflation, local, bool(useful))


def workspaces(unit: Floats, powers: Floats) -> list[algebra.Workspace]:
    """Return a workspace for each member. Those with the same `powers` (M, d) share one."""
    distinct, places = np.unique(powers, axis=0, return_inverse=True)
    works = [algebra.workspace(bend(unit, power)) for power in distinct]
    return [works[place] for place in places]


def solve(
    kernel: str, hyper: Floats, work: algebra.Workspace, score: Floats, noise: Floats
) -> tuple[Floats, Floats]:
    """Return K^-1 y and the diagonal of K^-1; NaN if K is singular."""
    work.score[: len(score)], work.noise[:] = score, noise
    if np.isnan(algebra.factorise(FAMILIES[kernel], hyper, work)):
        return np.full(len(score), np.nan), np.full(len(score), np.nan)
    algebra.invert(work)
    return work.weight[: len(score)].copy(), work.precision[: len(score)].copy()


def split_variance(hyper: Floats, precision: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the members' variances at each left-out point (M, n), and their scatter (M, 1)."""
    nugget, scale = hyper[:, [NUGGET]], hyper[:, [NOISE_SCALE]]
    own = np.maximum(1 / precision - nugget - scale * noise, 0)
    return own, nugget + np.maximum(scale - 1, 0) * typical(noise)


def _inflation(square: Floats, variance: Floats, noise: Floats, counted: Floats) -> float:
    """Return the most probable factor on `variance`, whose logarithm has a half-normal prior."""
    if not counted.any():
        return 1.0
    factors = np.geomspace(1, 30, 69)
    at = counted > 0
    total = factors[:, None] * variance[at] + np.broadcast_to(noise, at.shape)[at]
    cost = (square[at] / total + np.log(total)) @ (counted[at] / counted.max())
    return float(factors[np.argmin(cost + np.log(factors) ** 2)])
