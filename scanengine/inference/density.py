"""A stored study's posterior density in physical parameters, for any other sampler."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from scanengine.arrays import Floats
from scanengine.columns import by_name
from scanengine.errors import InputError
from scanengine.inference.prior import Whole
from scanengine.inference.problem import Posterior

_INSIDE = 1e-16  # keeps the ends of the unit interval at finite normal coordinates


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """This is the log of likelihood times prior density, whose integral is the evidence.

    Its methods take (n, d) physical values of `names` and return (n,), or take one point and return
    a number. The fixed parameters may be given too, in the study's order. A data frame, one of
    its rows, a mapping, a record array or an xarray object is matched by name. Outside the prior
    the result is minus infinity.
    """

    posterior: Posterior
    parameters: tuple[str, ...]  # all of the study's

    @property
    def names(self) -> list[str]:
        """These are the parameters that the prior does not fix."""
        return [self.parameters[i] for i in self.posterior.prior.free]

    @property
    def bounds(self) -> Floats:
        """These are the (d, 2) ends of their priors. A whole number is whatever rounds to it."""
        prior = self.posterior.prior.relaxed()
        marginals = (m for m in prior.marginals if not isinstance(m, float))
        return np.array([[marginal.low, marginal.high] for marginal in marginals])

    def __call__(self, points: Any) -> Any:
        return self._evaluate(points, with_prior=True)

    def log_likelihood(self, points: Any) -> Any:
        """Return the normalised log likelihood alone, as a nested sampler needs it."""
        return self._evaluate(points, with_prior=False)

    def prior_transform(self, cube: Any) -> Floats:
        """Map points that are uniform in the unit cube to draws of the prior."""
        if np.shape(cube)[-1:] != (len(self.names),) or (abs(np.asarray(cube) - 0.5) > 0.5).any():
            fix = f"Give a number from 0 to 1 for each of {', '.join(self.names)}."
            raise InputError("prior_transform", "these are no points of the unit cube", fix)
        prior, z = self.posterior.prior, ndtri(np.clip(cube, _INSIDE, 1 - _INSIDE))
        physical = prior.physical(prior.to_unit(np.atleast_2d(z)))[:, prior.free]
        return np.asarray(np.clip(physical, *self.bounds.T).reshape(z.shape))

    def _evaluate(self, points: Any, with_prior: bool) -> Any:
        prior, given = self.posterior.prior, self._array(points)
        rows, (low, high) = np.atleast_2d(given), self.bounds.T
        whole = np.tile(prior.physical(np.zeros((1, len(prior.box)))), (len(rows), 1))
        free = rows if rows.shape[1] == len(low) else rows[:, prior.free]
        whole[:, prior.free] = free
        inside = ((free >= low) & (free <= high)).all(axis=1)
        if rows.shape == whole.shape:
            inside &= np.isclose(rows, whole, atol=0).all(axis=1)
        result, whole = np.full(len(rows), -np.inf), whole[inside]
        for i, marginal in enumerate(prior.marginals):
            if isinstance(marginal, Whole):
                whole[:, i] = marginal.nearest(whole[:, i])
        if inside.any():
            unit = np.column_stack([side.to_unit(whole[:, i]) for i, side in enumerate(prior.box)])
            result[inside] = self.posterior.log_likelihood(unit)
            if with_prior:
                smooth = prior.free[~prior.is_whole]
                box = sum(prior.box[i].log_density(whole[:, i]) for i in smooth)
                result[inside] += prior.log_density(unit) + box
        return result if given.ndim == 2 else float(result[0])

    def _array(self, points: Any) -> Floats:
        fixed = [name for name in self.parameters if name not in self.names]
        array = np.asarray(by_name(points, self.parameters, "log_posterior", fixed), dtype=float)
        widths = len(self.names), len(self.parameters)
        if array.ndim not in (1, 2) or array.shape[-1] not in widths:
            fix = f"Give one column for each of {', '.join(self.names)}."
            raise InputError("log_posterior", f"found the shape {array.shape}", fix)
        return array
