"""The rows of a table that are fitted. A row that the study leaves out is never refused."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.errors import InputError
from scanengine.formats.series import Faults, IndependentVariable, Series, is_limit
from scanengine.formats.text import NUMBER_ADVICE, at, quoted

_MEND = "Mend the row."


def within(x_range: tuple[float, float] | None, x: Floats, low: Floats, high: Floats) -> Bools:
    """Mark the bins that lie wholly within `x_range`. One without edges counts by its x."""
    start, end = x_range or (-np.inf, np.inf)
    return np.asarray(~((np.fmin(low, x) < start) | (np.fmax(high, x) > end)))


def place(path: Path | str, series: Series, row: int) -> str:
    """Name a row of a table for a message."""
    return at(path, series.lines[row]) if series.lines else f"{path}, row {row}"


def refuse(path: Path, series: Series, faults: Faults, judged: Bools) -> None:
    """Refuse the first of the `judged` rows that has a fault."""
    for row in sorted(row for row in faults if judged[row]):
        found, fix = faults[row]
        fix += f" `data_rows` can leave it out: it is row {row} of {quoted(series.name)}, from 0."
        raise InputError(place(path, series, row), found, fix)


def screen(
    path: Path,
    series: Series,
    axis: IndependentVariable,
    rows: Ints,
    x_range: tuple[float, float] | None,
    has_matrix: bool,
) -> tuple[Series, Bools, list[str]]:
    """Return the series without the values that cannot be fitted, the rows in use, and warnings.

    The bins of all `rows` must be sound, since they are simulated even outside `x_range`.
    """
    kept = np.zeros(len(series.value), dtype=bool)
    kept[rows] = True
    outside = ~within(x_range, axis.value, axis.low, axis.high)
    is_open, wanted = np.isinf(axis.low) | np.isinf(axis.high), kept & ~outside
    limits = [row for row, cell in series.text.items() if is_limit(cell)]
    ragged = {row: fault for row, fault in series.faults.items() if row not in limits}
    refuse(path, series, ragged, wanted & ~is_open)
    refuse(path, series, _bin_faults(axis, is_open), kept)
    faults = {
        row: (f"{quoted(cell)} in column {quoted(series.name)} is not a number", NUMBER_ADVICE)
        for row, cell in series.text.items()
        if row not in limits
    }
    for row in np.flatnonzero(np.abs(series.value) > 1e150).tolist():  # Its square would be.
        faults[row] = "a value or uncertainty is infinite, or nearly", _MEND
    refuse(path, series, {**_repeats(series, wanted), **faults}, wanted & ~is_open)
    spoilt = {row: f"{quoted(series.text[row])} is a limit, so it is not fitted" for row in limits}
    spoilt |= _without_measurement(series, has_matrix)
    spoilt |= dict.fromkeys(np.flatnonzero(is_open).tolist(), "the bin is open, so it is left out")
    warnings = [f"{place(path.name, series, r)}: {why}." for r, why in spoilt.items() if wanted[r]]
    value = series.value.copy()
    value[[*spoilt, *faults, *ragged]] = np.nan
    return replace(series, value=value), wanted & np.isfinite(value), warnings


def _repeats(series: Series, wanted: Bools) -> Faults:
    """Find the rows that were pasted twice, which would halve their statistical variance."""
    columns = [series.value, *(a.value for a in series.axes), *(e.plus for e in series.errors)]
    table, faults = np.column_stack(columns), {}
    first: dict[object, int] = {}
    for row in np.flatnonzero(wanted & np.isfinite(series.value)).tolist():
        key = table[row].tobytes(), *(axis.text.get(row) for axis in series.axes)
        if first.setdefault(key, row) != row:
            faults[row] = f"this row repeats row {first[key]}", "Remove one of them."
    return faults


def stacked(axis: IndependentVariable, used: Bools) -> str:
    """Say so if two rows in use have one bin, as when a table has series below one another."""
    first: dict[bytes, np.intp] = {}
    for row, edges in zip(np.flatnonzero(used), np.c_[axis.value, axis.low][used], strict=True):
        if (other := first.setdefault(edges.tobytes(), row)) != row:
            return f"rows {other} and {row} have the same x (`data_rows` can pick one series)"
    return ""


def _without_measurement(series: Series, has_matrix: bool) -> dict[int, str]:
    """Find the rows whose numbers only fill a gap or give a limit, and say why of each."""
    errors = [error for error in series.errors if not error.faults]
    if not errors:
        return {}
    size = np.abs(series.value)
    shifts = np.fmax(np.fmax.reduce(np.abs([(e.plus, e.minus) for e in errors]), axis=1), 0)
    # Some write 1e-24 for no error. Where the value is 0, the smallest other value sets the scale.
    scale = np.where(size == 0, min(size[size > 0].tolist(), default=0), np.fmax(size, 0))
    has_error = (shifts > 1e-8 * scale).any(axis=0)
    found = {}
    if errors[0].form == "hepdata" and len(errors) == len(series.errors) and not has_matrix:
        bare = np.flatnonzero(np.isfinite(size) & ~has_error & has_error.any()).tolist()
        found = dict.fromkeys(bare, "the value has no error, as a limit has, so it is not fitted")
    # A filler is written into the errors as well, and lies far from all that was measured.
    alike = ((shifts == size) | (shifts == 0)).all(axis=0) & has_error
    measured = size[~alike & (size > 0)]
    for row in np.flatnonzero(alike).tolist() if len(measured) else ():
        is_round = re.fullmatch(r"1e[-+]\d+|0\.0*1|10*|9{2,}(\.9+)?", f"{size[row]:g}")
        if is_round and not measured.min() / 100 < size[row] < 100 * measured.max():
            found[row] = f"{series.value[row]:g} only fills a gap, so it is not fitted"
    return found


def _bin_faults(axis: IndependentVariable, is_open: Bools) -> Faults:
    checks = {
        "the bin's lower edge is above its upper one": axis.low > axis.high,
        "the bin has only one edge": np.isnan(axis.low) != np.isnan(axis.high),
        "x is missing or infinite": ~np.isfinite(axis.value),
    }
    faults = {
        row: (found, _MEND)
        for found, faulty in checks.items()
        for row in np.flatnonzero(faulty & ~is_open).tolist()
    }
    return faults | {r: (f"{quoted(x)} is not a number for x", _MEND) for r, x in axis.text.items()}
