"""`scanengine.load_emulator` returns a scikit-learn regressor."""

from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from scanengine.arrays import Bools, Floats, Ints
from scanengine.columns import ArrayError, by_name
from scanengine.emulation.emulator import Emulator, fit_emulator
from scanengine.emulation.gp.kernels import AVERAGE
from scanengine.emulation.methods import DEFAULT_METHOD
from scanengine.errors import suggest


class Parameters(Protocol):
    """These are a study's parameters, with the map from their units to the unit cube."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def words(self) -> Mapping[str, Any]: ...

    def to_unit(self, physical: ArrayLike) -> Floats: ...


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """This predicts every bin of a store's `/predictions` from physical parameters.

    Args:
        space: The parameters' names, ranges and scales.
        method, kernel, n_pc: As in a study's section `emulator`.
        output_transform: That section's `transform`.
        blocks: A label for each bin; bins with the same label share a basis.
        random_state: The seed of `fit`.

    Attributes:
        emulator_: The fitted emulator, which works in the design's unit cube.
        feature_names_in_: The names of the parameters, in the study's order.
        n_features_in_: Their number.
        reference_: The relative covariance of a reference and of other noise that all points
            share, or None. It is only the diagonal if the bins are independent. The predicted
            errors include it.
        is_absolute_: Marks the bins in which that covariance is absolute.
    """

    def __init__(
        self,
        space: Parameters,
        method: str = DEFAULT_METHOD,
        kernel: str = AVERAGE,
        n_pc: int | None = None,
        output_transform: str | None = None,
        blocks: Ints | None = None,
        random_state: int = 0,
    ) -> None:
        self.space, self.method, self.kernel, self.n_pc = space, method, kernel, n_pc
        self.output_transform, self.blocks, self.random_state = (
            output_transform,
            blocks,
            random_state,
        )

    @classmethod
    def stored(
        cls,
        space: Parameters,
        attributes: Mapping[Any, Any],
        emulator: Emulator,
        reference: Floats | None = None,
        is_absolute: Bools | bool = False,
    ) -> Self:
        """Wrap a store's emulator, with the settings that the `attributes` of its group name."""
        blocks = (
            emulator.block[(emulator.basis != 0).argmax(axis=0)] if emulator.block.any() else None
        )
        n_pc = None if attributes.get("n_pc_is_open") else emulator.n_pc
        choices = n_pc, attributes.get("transform", "none"), blocks, attributes.get("seed", 0)
        return cls(space, emulator.method, emulator.kernel, *choices).adopt(
            emulator, False, reference, is_absolute
        )

    @property
    def emulator(self) -> Emulator:
        """Return the fitted emulator."""
        check_is_fitted(self)
        return self.emulator_

    def adopt(
        self,
        emulator: Emulator,
        flat: bool = False,
        reference: Floats | None = None,
        is_absolute: Bools | bool = False,
    ) -> Self:
        """Take a fitted emulator. If `flat`, it has one bin, and predictions lack that axis."""
        self.emulator_, self._flat, self.reference_ = emulator, flat, reference
        self.is_absolute_ = is_absolute
        self.feature_names_in_ = np.array(self.space.names, dtype=object)
        self.n_features_in_ = len(self.space.names)
        return self

    def fit(self, X: Any, y: ArrayLike, error: ArrayLike | None = None) -> Self:
        """Fit anew with the same settings, in this process. The store does not change.

        Args:
            X: The design, as `predict` takes it.
            y: The values as (points, bins), with NaN where one is missing, or as (points,).
            error: Their Monte-Carlo errors, in the same shape.
        """
        unit, value = self._unit(X), np.asarray(y, dtype=float)
        if value.ndim not in (1, 2) or len(value) != len(unit):
            raise ArrayError("y", f"found shape {value.shape}", f"give {len(unit)} rows, as X has")
        if error is not None and np.shape(error) != value.shape:
            raise ArrayError("error", f"found shape {np.shape(error)}", "give it the shape of y")
        table = value.reshape(len(unit), -1)
        errors = None if error is None else np.asarray(error, dtype=float).reshape(table.shape)
        emulator = fit_emulator(
            unit, table, errors,
            method=self.method, kernel=self.kernel, n_pc=self.n_pc, blocks=self.blocks,
            transform=self.output_transform, seed=self.random_state,
        )  # fmt: skip
        return self.adopt(emulator, flat=value.ndim == 1)

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Predict the bins. Outside the parameters' ranges, this is an extrapolation.

        Args:
            X: The points, in physical units. The columns of a data frame, a mapping, a record
                array or an xarray object are matched by name. A plain (points, parameters) array
                follows the study's order.
            return_std: Whether to return the emulator's standard deviations (points, bins) too.
            return_cov: Whether to return its covariances between bins, (points, bins, bins), too.

        Returns:
            The values as (points, bins), or the pair of values and errors.

        Raises:
            InputError: `X` lacks a parameter, or is not finite, or not positive on a log scale.
        """
        if return_std and return_cov:
            raise ArrayError("predict", "both return_std and return_cov are set", "ask for one")
        emulator, unit = self.emulator, self._unit(X)
        value, spread = emulator.predict(unit)
        if return_cov:
            spread = emulator.covariance(unit)
        if (shared := self.reference_) is not None:
            scale = np.where(self.is_absolute_, 1.0, value)
            if return_cov:
                whole = shared if shared.ndim == 2 else np.diag(shared)
                spread = spread + scale[:, :, None] * whole * scale[:, None]
            else:
                own = shared.diagonal() if shared.ndim == 2 else shared
                spread = np.sqrt(spread**2 + own * scale**2)
        if self._flat:
            value, spread = value.ravel(), spread.ravel()
        return (value, spread) if return_std or return_cov else value

    def _points(self, X: Any) -> Floats:
        names, words = self.space.names, self.space.words
        table = np.array(ordered := by_name(X, names, "X"), dtype=object if words else None)
        if ordered is not X:  # With its labels, a single point cannot be mistaken for a column.
            table = np.atleast_2d(table)
        if table.ndim != 2 or table.shape[1] != len(names):
            fix = f"give one row per point and {len(names)} columns, in the study's order"
            raise ArrayError("X", f"found shape {table.shape}", fix)
        for name, known in words.items():
            column = table[:, names.index(name)]
            column[:] = [_place(name, each, list(known)) for each in column]
        return table.astype(float)

    def _unit(self, X: Any) -> Floats:
        points = self._points(X)
        with np.errstate(divide="ignore", invalid="ignore"):
            unit = self.space.to_unit(points)
        if len(bad := np.flatnonzero(~np.isfinite(unit).all(axis=1))):
            fix = "give finite values, positive where the scale is log"
            raise ArrayError(f"X, row {bad[0]}", f"found {points[bad[0]].tolist()}", fix)
        return unit


def _place(name: str, value: Any, known: list[Any]) -> Any:
    """Return the number that stands for a word. A number is taken as that already."""
    if isinstance(value, str | bool | None):
        if value not in known:
            raise ArrayError(f"X, {name}", f"found {value!r}", suggest(str(value), map(str, known)))
        return known.index(value)
    return value
