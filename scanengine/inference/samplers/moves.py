"""These two emcee moves advance a whole ensemble at once, in standard normal coordinates."""

import numpy as np
from emcee import EnsembleSampler
from emcee.model import Model
from emcee.moves import Move
from emcee.state import State

from scanengine.arrays import Bools, Floats
from scanengine.inference.mixture import Mixture

_STOCK = 4096


class Sampler(EnsembleSampler):  # type: ignore[misc]
    """emcee copies its generator's state after every step, which takes as long as our moves do."""

    random_state = EnsembleSampler.random_state.getter(lambda _: None)


class _Metropolis(Move):  # type: ignore[misc]
    """This move counts its proposals, and accepts them without a loop over walkers."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.proposed = 0
        self.accepted = 0

    def accept(
        self, state: State, walkers: slice, z: Floats, log_prob: Floats, log_factor: Floats | float
    ) -> Bools:
        gain = log_prob - state.log_prob[walkers] + log_factor
        accepted = np.asarray(gain > -self.rng.standard_exponential(len(z)))
        np.copyto(state.coords[walkers], z, where=accepted[:, None])
        np.copyto(state.log_prob[walkers], log_prob, where=accepted)
        self.proposed += len(z)
        self.accepted += int(np.count_nonzero(accepted))
        return accepted


class IndependenceMove(_Metropolis):
    """Propose fresh draws from a fixed mixture (the independence sampler of Tierney 1994).

    They do not depend on the walkers, so those of many `steps` are drawn and evaluated at once.
    """

    def __init__(self, mixture: Mixture, steps: int, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self._mixture, self._steps = mixture, steps
        self._stock: list[tuple[Floats, Floats, Floats]] = []
        self._left: tuple[Floats, Floats] | None = None  # the walkers, and their density

    def propose(self, model: Model, state: State) -> tuple[State, Bools]:
        """Advance every walker by one step."""
        if not self._stock:
            steps = int(np.clip(self._steps, 1, max(1, _STOCK // len(state.coords))))
            z = self.rng.permutation(self._mixture.sample(steps * len(state.coords), self.rng))
            columns = z, model.log_prob_fn(z), self._log_density(z)
            by_step = (each.reshape(steps, -1, *each.shape[1:]) for each in columns)
            self._stock = list(zip(*by_step, strict=True))
            self._steps -= steps
        z, log_prob, log_density = self._stock.pop()
        if self._left is not None and (self._left[0] == state.coords).all():
            current = self._left[1]
        else:  # Another move has been at work.
            current = self._log_density(state.coords)
        accepted = self.accept(state, slice(None), z, log_prob, current - log_density)
        self._left = state.coords.copy(), np.where(accepted, log_density, current)
        return state, accepted

    def _log_density(self, z: Floats) -> Floats:
        return np.asarray(np.log(self._mixture.ratio(z)) - 0.5 * np.vecdot(z, z))


class DifferenceMove(_Metropolis):
    """Step along the difference of two other walkers (differential evolution, ter Braak 2006)."""

    def propose(self, model: Model, state: State) -> tuple[State, Bools]:
        """Advance each half of the ensemble with directions taken from the other."""
        count, size = state.coords.shape
        halves = slice(0, count // 2), slice(count // 2, count)
        accepted = []
        for walkers, others in (halves, halves[::-1]):
            z, guides = state.coords[walkers], state.coords[others]
            first, second = guides[self.rng.integers(len(guides), size=(2, len(z)))]
            # Curved ridges need steps well below the Gaussian optimum.
            scale = 2.38 / np.sqrt(2 * size) * 10 ** self.rng.uniform(-0.7, 0.1, (len(z), 1))
            z = z + scale * (first - second)
            accepted.append(self.accept(state, walkers, z, model.log_prob_fn(z), 0.0))
        return state, np.concatenate(accepted)
