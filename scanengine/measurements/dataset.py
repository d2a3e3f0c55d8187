"""One measured observable, with its sources of uncertainty."""

from dataclasses import dataclass, replace

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.measurements.sources import UncertaintySource


@dataclass(frozen=True)
class DataSet:
    """One measurement, as arrays over its bins. Unknown edges and missing values are NaN.

    `matrix` (bins, bins) is a supplied covariance; it stands for the sources treated as 'matrix'.
    """

    name: str
    origin: str
    x: Floats
    x_low: Floats
    x_high: Floats
    value: Floats
    sources: tuple[UncertaintySource, ...]
    matrix: Floats | None = None
    experiment: str = ""
    system: str = ""
    stated_system: str = ""  # what the table itself says, where the study may say otherwise
    centrality: str = ""
    x_label: str = ""
    y_label: str = ""
    record: str = ""  # HEPData's; it stands for an experiment that is not named
    warnings: tuple[str, ...] = ()  # about rows that are not fitted, and the like
    lacks_description: bool = False  # which could state a global uncertainty

    @property
    def closed(self) -> Bools:
        """Mark the bins that have no infinite edge. No others are predicted."""
        return np.asarray(~np.isinf(self.x_low) & ~np.isinf(self.x_high))

    def select(self, rows: Ints | Bools | slice) -> "DataSet":
        """Return the data set with only the bins that `rows` picks."""
        index = np.arange(len(self.value))[rows]
        return replace(
            self,
            x=self.x[index],
            x_low=self.x_low[index],
            x_high=self.x_high[index],
            value=self.value[index],
            sources=tuple(replace(source, shift=source.shift[index]) for source in self.sources),
            matrix=None if self.matrix is None else self.matrix[np.ix_(index, index)],
        )
