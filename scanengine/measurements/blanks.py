"""Rows that lack the systematic error which other rows have. Read as 0, they would lead a fit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scanengine.arrays import Bools, Ints
from scanengine.formats.series import Series, Uncertainty
from scanengine.measurements import labels
from scanengine.measurements.columns import Column
from scanengine.measurements.questions import Question, as_yaml, setting

# The key of `errors` with which a study says that such rows have no systematic error.
KEY = "blanks"


def find(series: Series, columns: Sequence[Column], file: str) -> Bools:
    """Mark the rows in which, of all `columns`, only the statistical error is given."""
    if all((abs(error.plus) > 0).all() for error in series.errors):
        return np.zeros(len(series.value), dtype=bool)
    stat = [c for c in columns if {"stat", "sys"} & {*labels.words(c.name)} == {"stat"}]
    holders = ("statistical", "unspecified", "total")
    stat = stat or [c for c in columns if labels.kind_of(c.name) in holders][:1]
    systematic = [c for c in columns if all(c is not other for other in stat)]
    has_stat, has_sys = (
        sum((abs(c.shift(series.value)) for c in part), 0 * series.value) > 0
        for part in (stat, systematic)
    )
    blank = has_stat & ~has_sys & has_sys.any()
    for error in series.errors:
        if any(error.label in column.labels for column in systematic):
            blank &= ~_is_written(error, Path(file).suffix.lower())
    return np.asarray(blank)


def _is_written(error: Uncertainty, suffix: str) -> Bools:
    """Tell a 0 that the file gives from an error that it leaves out."""
    if suffix == ".root":  # A histogram has 0 for both.
        return np.zeros(len(error.plus), dtype=bool)
    is_written = ~(np.isnan(error.plus) & np.isnan(error.minus))
    is_written[list(error.absent)] = False
    return np.asarray(is_written)


def ask(blank: Bools, kept: Ints) -> Question:
    """Ask about the `blank` rows, of those that `data_rows` has `kept`."""
    rest = kept[~blank[kept]]
    runs = np.split(rest, np.flatnonzero(np.diff(rest) != 1) + 1) if len(rest) else []
    spans = as_yaml([f"{run[0]}:{run[-1] + 1}" for run in runs])
    rows = ", ".join(map(str, np.flatnonzero(blank)))
    why = "leave such rows out (a table of predictions may need `prediction_rows` too)"
    return Question(
        f"there is no systematic error in row {rows} (from 0), although other rows have one",
        {"such rows really have none": setting(KEY, "ignore")},
        f"data_rows: {spans}  # {why}" if runs else "",
    )
