"""Each data set's sources of uncertainty in words, as `scan check` prints them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from scanengine.arrays import Floats
from scanengine.measurements.covariance import partners
from scanengine.measurements.dataset import DataSet
from scanengine.measurements.sources import UncertaintySource

if TYPE_CHECKING:
    from scanengine.study.schema import Study


def listing(study: "Study", datasets: Sequence[DataSet]) -> Iterator[str]:
    """Yield a line for each data set, and below it one for each source."""
    shared = partners(datasets)
    for data in datasets:
        known = np.isfinite(data.value)
        role = "fitted" if study.observable(data.name).fit else "shown but not fitted"
        yield f"{data.name}: {known.sum()} of {len(known)} bins {role}, from {data.origin}"
        rows = [
            (s.label, *_sizes(s.shift[known], data.value[known]), _treatment(s, shared, data))
            for s in data.sources
        ]
        if data.matrix is not None:
            std = np.sqrt(np.diag(data.matrix))[known]
            rows.append(("supplied matrix", *_sizes(std, data.value[known]), "as given"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield ("  " + "  ".join(map(str.ljust, row, widths))).rstrip()
        if data.lacks_description:
            yield "  The file lacks the table's description. Does that state a global uncertainty?"


def _sizes(shift: Floats, value: Floats) -> list[str]:
    """Return the range of a source's size, in the value's units and in percent of it."""
    spans = []
    for sizes, unit in ((abs(shift), ""), (abs(100 * shift[value != 0] / value[value != 0]), "%")):
        ends = (sizes.min(), sizes.max()) if len(sizes) else ()
        spans.append(" to ".join(dict.fromkeys(f"{end:.3g}{unit}" for end in ends)))
    return spans


def _treatment(
    source: UncertaintySource, shared: dict[tuple[str, str], list[str]], data: DataSet
) -> str:
    longer = {"length": f"length {source.length:g}", "matrix": "replaced by the supplied matrix"}
    text = longer.get(source.treatment, source.treatment)
    others = shared[data.name, source.label]
    names = ", ".join(others[:3]) + (f" and {len(others) - 3} more" if len(others) > 3 else "")
    return f"{text}, shared with {names}" if others else text
