"""The emulators of a study with categorical parameters, as one regressor."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from scanengine.arrays import Bools, Floats
from scanengine.columns import ArrayError
from scanengine.emulation.regressor import Parameters, Regressor


class RegressorByValue(Regressor):
    """This hands each point to the regressor of its own categorical values.

    Args:
        space: The parameters' names, ranges and scales.
        columns: The positions of the categorical parameters.
        regressors: By the place of their values in the unit cube.
    """

    def __init__(
        self, space: Parameters, columns: list[int], regressors: Mapping[Any, Regressor]
    ) -> None:
        self.space, self.columns, self.regressors = space, columns, regressors

    def fitted(self, regressors: Mapping[Any, Regressor]) -> Self:
        """Take a fitted regressor for each of `regressors`."""
        self.regressors_, first = regressors, next(iter(regressors.values()))
        self.feature_names_in_, self.n_features_in_ = first.feature_names_in_, first.n_features_in_
        return self

    def fit(self, X: Any, y: ArrayLike, error: ArrayLike | None = None) -> Self:
        """Fit each value anew, on its own points. The arguments are those of `Regressor.fit`."""
        refitted = {}
        for key, rows, own in self._split(X, self.regressors):
            errors = None if error is None else np.asarray(error)[rows]
            refitted[key] = clone(self.regressors[key]).fit(own, np.asarray(y)[rows], errors)
        return self.fitted(refitted)

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Predict the bins, as `Regressor.predict` does."""
        places, parts = [], []
        for key, rows, own in self._split(X, self.regressors_):
            found = self.regressors_[key].predict(own, return_std, return_cov)
            places.append(np.flatnonzero(rows))
            parts.append(found if isinstance(found, tuple) else (found,))
        order = np.argsort(np.concatenate(places))
        joined = [np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)]
        return joined[0] if len(joined) == 1 else (joined[0], joined[1])

    def _split(self, X: Any, known: Mapping[Any, Regressor]) -> Iterator[tuple[Any, Bools, Floats]]:
        """Yield each category of `X`, with its rows and their numbers."""
        points, places = self._points(X), self._unit(X)[:, self.columns]
        for key in map(tuple, np.unique(places, axis=0).tolist()):
            rows = (places == key).all(axis=1)
            if key not in known:
                names = ", ".join(self.space.names[column] for column in self.columns)
                fix = "give values that were simulated, since nothing is interpolated between them"
                raise ArrayError(f"X, row {rows.argmax()}", f"no emulator has its {names}", fix)
            yield key, rows, points[rows]
