"""Active design greedily lowers the emulator's integrated variance (Cohn's criterion, ALC)."""

from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from scanengine.arrays import Floats, Ints
from scanengine.emulation.emulator import Emulator
from scanengine.emulation.gp.algebra import covariance
from scanengine.emulation.gp.average import Average
from scanengine.emulation.gp.kernels import AMPLITUDE, FAMILIES, NOISE_SCALE, NUGGET
from scanengine.emulation.gp.powers import bend
from scanengine.emulation.gp.process import Processes, typical

_MOST_SAMPLES = 256  # enough for a mean of variances, and it bounds the memory


def choose_points(
    emulator: Emulator, candidates: Floats, samples: Floats, count: int, metric: Floats
) -> Ints:
    """Return the rows of `count` of the `candidates` (c, d), each the best given those before it.

    The error to reduce is the mean over the posterior `samples` (s, d) of trace(metric x the
    predicted covariance), where `metric` (bins, bins) is the inverse covariance of the data.
    Hyperparameters stay fixed, and a new point is taken to be as noisy as a typical old one.
    """
    if len(samples) > _MOST_SAMPLES:
        # Golden-ratio steps cannot fall in step with the walkers of a flattened chain.
        samples = samples[(np.arange(_MOST_SAMPLES) * 0.6180339887 % 1 * len(samples)).astype(int)]
    basis = emulator.tangent_among(samples).basis
    weights = np.sum(basis @ metric * basis, axis=1)
    weights = weights * emulator.processes.gain
    parts = [
        _Covariance(emulator.processes, row, candidates, samples) for row in range(len(weights))
    ]
    chosen: list[int] = []
    for _ in range(count):
        gain = weights @ np.array([part.gain() for part in parts])
        gain[chosen] = -np.inf
        chosen.append(int(np.argmax(gain)))
        for part in parts:
            part.observe(chosen[-1])
    return np.array(chosen, dtype=int)


class _Covariance:
    """This tracks one process's covariance between samples and candidates, as points are added."""

    def __init__(
        self, processes: Processes | Average, row: int, candidates: Floats, samples: Floats
    ) -> None:
        self.hyper = processes.hyper[row]
        self._prior = partial(covariance, FAMILIES[processes.guide.kernel], self.hyper)
        unit, candidates, samples = (
            bend(points, processes.power) for points in (processes.unit, candidates, samples)
        )
        self.candidates = candidates
        nugget, scale = self.hyper[NUGGET], self.hyper[NOISE_SCALE]
        self.noise = nugget + scale * typical(processes.noise[row])
        noise = np.diag(nugget + scale * processes.noise[row])
        lower = np.linalg.cholesky(self._prior(unit, unit) + noise)
        # The posterior covariance of the candidates is the prior's minus known' known.
        self.known = solve_triangular(lower, self._prior(unit, candidates), lower=True)
        at_samples = solve_triangular(lower, self._prior(unit, samples), lower=True)
        self.cross = self._prior(samples, candidates) - at_samples.T @ self.known

    def _variance(self) -> Floats:
        """Return the variance (c,) of what a run at each candidate would give."""
        left = self.hyper[AMPLITUDE] - np.einsum("nc,nc->c", self.known, self.known)
        return np.asarray(np.maximum(left, 0) + self.noise)

    def gain(self) -> Floats:
        """Return how far each candidate would lower the mean variance at the samples."""
        square = np.einsum("sc,sc->c", self.cross, self.cross)
        return np.asarray(square / len(self.cross) / self._variance())

    def observe(self, index: int) -> None:
        """Condition on a run at one candidate; its value does not matter."""
        deviation = np.sqrt(self._variance()[index])
        prior = self._prior(self.candidates[[index]], self.candidates)[0]
        update = (prior - self.known[:, index] @ self.known) / deviation
        self.cross -= np.outer(self.cross[:, index] / deviation, update)
        self.known = np.vstack([self.known, update])
