"""An emulator method chooses the basis, and says how its components are interpolated."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from scanengine.arrays import Bools, Floats
from scanengine.emulation.gp.kernels import Ranges

if TYPE_CHECKING:
    from scanengine.emulation.gp.process import Processes

_ROUNDING = 1e-13  # relative spread that rounding alone can cause


@dataclass(frozen=True)
class Decomposition:
    """One block of bins is written as mean + score' basis + a remainder."""

    mean: Floats  # (bins,)
    basis: Floats  # (K, bins) in the data's units, the most important row first
    score: Floats  # (K, n) with unit variance, apart from their noise
    noise: Floats  # (K, n) the scores' known variances
    share: Floats  # (K,) of the standardised variance
    remainder: Floats  # (bins,) the variance that all K components leave out
    outliers: Bools  # (n, bins) values that were given no weight
    features: Bools  # (n,) points that see a narrow feature of the simulator
    # From the (unit, value, error) of further points to their (score, noise), learning nothing.
    project: Callable[[Floats, Floats, Floats], tuple[Floats, Floats]]


class Method(ABC):
    """Every emulator method derives from this class, and is listed in `emulation.methods`."""

    ranges: Ranges
    models_noise: bool  # whether it predicts the values without their quoted Monte-Carlo noise
    transform: str  # for a study that names none
    kernels: tuple[str, ...]  # the candidates of a study that names none
    most_points: int | None  # from which a named kernel's hyperparameters come; None for all
    minds_gaps = False  # whether bins that are missing in a region get components of their own

    @abstractmethod
    def decompose(
        self, unit: Floats, value: Floats, error: Floats, rng: np.random.Generator
    ) -> Decomposition:
        """Decompose `value` (n, bins), whose bins all vary and whose points all have some value."""

    def process_class(self) -> "type[Processes]":
        """Return the class that fits, stores and predicts the scores."""
        from scanengine.emulation.gp.process import Processes

        return Processes

    def variance_shares(self, shares: Floats, basis: Floats, discarded: Floats) -> Floats:
        """Return a block's `shares` of the variance, with any that `discarded` rows add."""
        return shares


def varying(value: Floats) -> Bools:
    """Say which bins of `value` (n, bins) vary by more than the rounding of their own size."""
    low, high = np.nanmin(value, axis=0), np.nanmax(value, axis=0)
    return np.asarray(high - low > _ROUNDING * np.maximum(np.abs(low), np.abs(high)))


def orientation(rows: Floats) -> Floats:
    """Return signs (K, 1) that make each row's largest entry positive, whatever LAPACK chose."""
    return np.sign(np.take_along_axis(rows, np.abs(rows).argmax(axis=1)[:, None], axis=1))
