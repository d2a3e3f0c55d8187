"""Each component's score is an independent Gaussian process with zero mean."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.emulation.gp import algebra
from scanengine.emulation.gp.kernels import FAMILIES, LENGTHS, NOISE_SCALE, NUGGET, UNKNOWN, Ranges
from scanengine.emulation.gp.optimise import maximise
from scanengine.errors import InputError


@dataclass(frozen=True, eq=False)
class Processes:
    """This holds R Gaussian processes, conditioned on their scores at the same n points."""

    STORED: ClassVar[dict[str, tuple[str, ...]]] = {
        "unit": ("point", "parameter"),
        "score": ("component", "point"),
        "noise": ("component", "point"),
        "hyper": ("component", "hyperparameter"),
    }

    kernel: str
    unit: Floats  # (n, d)
    score: Floats  # (R, n)
    noise: Floats  # (R, n) the scores' known variances
    hyper: Floats  # (R, p), ordered as in `kernels`
    log_likelihood: Floats  # (R,) marginal
    scatter: Floats  # (R,) variance about the smooth function, beyond the known noise
    design: Floats  # `unit` as `algebra` lays it out
    factor: Floats  # (R, ...)

    @classmethod
    def condition(
        cls, kernel: str, unit: Floats, score: Floats, noise: Floats, hyper: Floats
    ) -> Self:
        """Build the processes from the `STORED` arrays, without fitting anything."""
        hyper = np.array(hyper, dtype=float, order="C")
        if hyper.shape not in [(len(score), LENGTHS + k * unit.shape[1]) for k in (1, 2)]:
            raise ValueError(f"hyperparameters {hyper.shape} do not suit a design {unit.shape}")
        work = algebra.workspace(unit)
        factor = algebra.aligned(len(score), len(work.factor))
        log_likelihood = np.empty(len(score))
        for row in _each(work, score, noise):
            log_likelihood[row] = -algebra.factorise(FAMILIES[kernel], hyper[row], work)
            factor[row] = work.factor
        if not np.isfinite(log_likelihood).all():
            found = "the design's covariance matrix is singular"
            raise InputError("emulator", found, "use a kernel with white noise")
        usual = np.array([typical(row) for row in noise])
        # Any noise that the fit found beyond the quoted errors counts with the nugget.
        scatter = hyper[:, NUGGET] + np.maximum(hyper[:, NOISE_SCALE] - 1, 0) * usual
        derived = log_likelihood, scatter, work.design, factor
        return cls(kernel, unit, score, noise, hyper, *derived)

    @classmethod
    def fit(
        cls,
        kernel: str,
        ranges: Ranges,
        unit: Floats,
        score: Floats,
        noise: Floats,
        streams: Sequence[np.random.Generator],
        starts: int = 4,
        seen: Ints | slice = slice(None),
    ) -> Self:
        """Fit each process to the points `seen`, from starts drawn from its own stream."""
        work = algebra.workspace(unit[seen])
        rows = _each(work, score[:, seen], noise[:, seen])
        hyper = [maximise(kernel, work, ranges, streams[row], starts) for row in rows]
        return cls.condition(kernel, unit, score, noise, np.array(hyper))

    @property
    def guide(self) -> Self:
        """Return the processes that give the variance, which are these themselves."""
        return self

    @property
    def gain(self) -> Floats:
        """Return the factors (R,) on the guide's variances."""
        return np.ones(len(self.score))

    @property
    def power(self) -> Floats:
        """Return the powers (d,) of the parameters, of which a single kernel takes no roots."""
        return np.ones(self.unit.shape[1])

    def first(self, count: int) -> Self:
        """Return the first `count` processes, which share this object's arrays."""
        names = ("score", "noise", "hyper", "log_likelihood", "scatter", "factor")
        return replace(self, **{name: getattr(self, name)[:count] for name in names})

    def predict(self, unit: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance (R, m), `scatter` included, at `unit` (m, d)."""
        unit = np.require(unit, float, ["C", "W"])
        if unit.ndim != 2 or unit.shape[1] != len(self.design):
            fix = f"give one row per point and {len(self.design)} columns, one per parameter"
            raise InputError("emulator", f"found points of shape {unit.shape}", fix)
        result = np.empty((2, len(self.hyper), len(unit)))
        scratch = algebra.prediction_buffers(*self.design.shape)
        arrays = self.hyper, self.scatter, self.factor, self.design
        algebra.predict(FAMILIES[self.kernel], *arrays, unit, scratch, result)
        return result[0], result[1]

    def without(self, point: int) -> Self:
        """Forget one point's scores, and keep the hyperparameters."""
        kept = np.arange(len(self.unit)) != point
        data = self.unit[kept], self.score[:, kept], self.noise[:, kept]
        return self.condition(self.kernel, *data, self.hyper)

    def solved(self) -> tuple[Floats, Floats]:
        """Return K^-1 y and the diagonal of K^-1, as (R, n)."""
        work, points = algebra.workspace(self.unit), len(self.unit)
        weight, precision = np.empty((2, *self.score.shape))
        for row, factor in enumerate(self.factor):
            work.factor[:] = factor
            algebra.invert(work)
            weight[row], precision[row] = work.weight[:points], work.precision[:points]
        return weight, precision

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Predict each design point without it (Rasmussen and Williams, eq. 5.12), as (R, n)."""
        weight, precision = self.solved()
        noise = self.hyper[:, [NUGGET]] + self.hyper[:, [NOISE_SCALE]] * self.noise
        variance = np.maximum(1 / precision - noise, 0) + self.scatter[:, None]
        return self.score - weight / precision, variance


def typical(noise: Floats) -> float:
    """Return the median of one score's `noise` (n,) over the points that have a value."""
    measured = np.sort(noise[noise < UNKNOWN])
    return float(measured[len(measured) // 2]) if len(measured) else 0.0


def _each(work: algebra.Workspace, score: Floats, noise: Floats) -> Iterator[int]:
    """Put one process after another into the workspace."""
    for row in range(len(score)):
        work.score[: len(work.noise)] = score[row]
        work.noise[:] = noise[row]
        yield row
