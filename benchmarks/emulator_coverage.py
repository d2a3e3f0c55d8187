"""How often 90% intervals hold the truth, with the default emulator and with the exact model.

Each of 200 repetitions draws a truth, data, a design and its Monte-Carlo noise, for a spectrum that
falls over eight decades. Both posteriors are weighed on the same points around the truth.
Then come narrow features at random places, where the intervals are those of the predictions.
"""

import numpy as np
from scipy.stats import qmc

from scanengine.emulation.emulator import fit_emulator
from scanengine.inference.prior import Interval, Prior
from scanengine.inference.problem import Problem, Setting
from timing import row

PT = np.geomspace(10, 400, 24)
CUBE = [Interval(0.0, 1.0)] * 3


def model(unit):
    return (1 + unit[:, :1]) * ((PT + 5 * unit[:, 2:3]) / 10) ** -(4 + 2 * unit[:, 1:2])


def repetition(seed):
    """Whether each parameter is covered, as (emulator or exact, parameter), and the least ESS."""
    rng = np.random.default_rng(seed)
    design, truth = qmc.LatinHypercube(3, rng=rng).random(50), rng.random((1, 3))
    error, sigma = 0.03 * model(design), 0.03 * model(truth)[0]
    value, data = rng.normal(model(design), error), rng.normal(model(truth)[0], sigma)
    bins = np.zeros(24, int), data, np.diag(sigma**2), np.ones(24, bool)
    problem = Problem(Prior(CUBE, CUBE), design, value, error, *bins)
    posterior = problem.posterior(problem.fit(Setting("noise-aware", "average", None, seed)))

    slope = (model(truth + 1e-6 * np.eye(3)) - model(truth)) / 1e-6 / sigma
    z = rng.standard_normal((6000, 3))
    points = truth + 2.5 * z @ np.linalg.cholesky(np.linalg.inv(slope @ slope.T)).T
    inside = ((points > 0) & (points < 1)).all(axis=1)
    points, z = points[inside], z[inside]
    exact = -0.5 * np.sum(((model(points) - data) / sigma) ** 2, axis=1)
    log_weight = np.array([posterior.log_likelihood(points), exact]) + 0.5 * np.sum(z**2, axis=1)
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    weight /= weight.sum(axis=1, keepdims=True)
    return np.abs(weight @ (points < truth) - 0.5) < 0.45, 1 / np.sum(weight**2, axis=1).max()


def narrow_feature(seed):
    """The share of a peak's height that the design sees, and the coverage on that peak."""
    rng, x = np.random.default_rng(1000 + seed), np.linspace(0, 1, 20)
    size, points, width = ((2, 60, 0.05), (3, 80, 0.09))[seed % 2]
    centre, height, breadth = (
        rng.uniform(0.3, 0.7, size),
        0.3 * 10 ** rng.random(),
        rng.uniform(0.08, 0.5),
    )

    def peak(unit):
        return np.exp(-0.5 * np.sum((unit - centre) ** 2, axis=1, keepdims=True) / width**2)

    def exact(unit):
        smooth = np.exp(-(0.3 + unit[:, :1]) * (1 + x * unit[:, 1:2]))
        return smooth + height * peak(unit) * np.exp(-(((x - 0.5) / breadth) ** 2))

    design, near = (
        qmc.LatinHypercube(size, rng=rng).random(points),
        rng.normal(centre, 0.7 * width, (50, size)),
    )
    error = np.full((points, 20), 0.005)
    value, std = fit_emulator(design, rng.normal(exact(design), error), error, seed=1).predict(near)
    return peak(design).max(), np.mean((np.abs(value - exact(near)) < 1.645 * std)[:, 10])


if __name__ == "__main__":
    covered, ess = map(np.array, zip(*map(repetition, range(200)), strict=True))
    for name, (ours, exact) in zip(("norm", "power", "shift"), covered.mean(axis=0).T, strict=True):
        detail = f"{ours:.3f}, exact {exact:.3f}"
        row(f"{name}: coverage is off by", abs(ours - exact), "", at_most=0.04, detail=detail)
    row("median effective sample size", np.median(ess), "")
    seen, held = np.transpose([narrow_feature(seed) for seed in range(80)])
    for what, own in (
        ("at random", seen >= 0),
        ("seen at a third or more", seen > 1 / 3),
        ("seen at less", seen <= 1 / 3),
    ):
        detail = f"+- {held[own].std(ddof=1) / own.sum() ** 0.5:.2f}, {own.sum()} designs"
        row(
            f"narrow features {what}: coverage of 90% intervals",
            held[own].mean(),
            "",
            detail=detail,
        )
