"""JETSCAPE's design, prediction, data and covariance tables, versions 1.0 and 2.0."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scanengine.arrays import Floats, Ints
from scanengine.errors import InputError
from scanengine.formats.columns import to_series
from scanengine.formats.series import IndependentVariable, Series
from scanengine.formats.table import CellFaults, Row, TextFile, TextTable, usual_width
from scanengine.formats.text import parse_number

_RANGE = re.compile(
    r"-?\s*Parameter\s+(\S+):\s*(Linear|Log)\s*\[([^,\]]+),([^,\]]+)\]", re.IGNORECASE
)
_INDICES = re.compile(r"Design point indices[^:]*:([\d\s]+)", re.IGNORECASE)
_KEYS = re.compile(r"(Version|DOI|Source|Experiment|System|Centrality|XY|EditRecord)\b|Treatment:")
_AFTER_KEY = re.compile(r":?\s+(.+)")
_TREATMENT = re.compile(
    r"(?P<label>\S+) (?:(?P<treatment>uncorrelated|full)"
    r"|length (?P<length>\S+) exponent (?P<exponent>\S+))(?: shared (?P<shared>\S+))?"
)
_POINT = re.compile(r"design_point0*(\d+)", re.IGNORECASE)


class Range(NamedTuple):
    """A parameter's limits, and whether its scale is logarithmic."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class DesignTable:
    """A design with `values` (points, columns). Predictions refer to its rows by `points`."""

    path: Path
    names: list[str]
    values: Floats
    lines: list[int]
    points: list[str]
    ranges: dict[str, Range]


@dataclass(frozen=True)
class PredictionTable:
    """One observable's values or errors as (points, bins), and the line on which each stands.

    If the file says so, `points` identifies the design points and `axis` gives the bins, while
    `data` and `design` name the files that belong to it. `faults` has, by bin, the error for a
    cell of text, which matters only if the study uses that bin.
    """

    path: Path
    values: Floats
    lines: Ints
    points: list[str] | None
    axis: IndependentVariable | None = None
    data: str = ""
    design: str = ""
    faults: Mapping[int, InputError] = field(default_factory=dict)


def entries(file: TextFile, key: str) -> dict[int, str]:
    """Return what follows `key` in each comment that begins with it, by line."""
    size, start = len(key), key.lower()
    rests = {n: text[size:] for n, text in file.comments.items() if text[:size].lower() == start}
    return {line: m[1] for line, rest in rests.items() if (m := _AFTER_KEY.fullmatch(rest))}


def _entry(file: TextFile, key: str, form: str) -> str:
    """Return the entry that has this form, since a remark may begin with the same word."""
    return next((text for text in entries(file, key).values() if re.fullmatch(form, text)), "")


def _file_entry(file: TextFile, key: str) -> str:
    return _entry(file, key, r"\S+\.\w+") or _entry(file, key, rf"{key[:4]}.*\.dat")


def _header(file: TextFile, key: str, candidates: dict[int, str], width: int) -> Row:
    """Return that one of the lines '# key ...' which names `width` columns."""
    rows = [Row(line, text.split()) for line, text in candidates.items()]
    if not rows:
        fix = f"Add a line '# {key} ...' with the names of the {width} columns."
        raise InputError(file.path, f"there is no '# {key}' line", fix)
    best = min(rows, key=lambda row: abs(row.width - width))
    if best.width != width:
        found = f"this line names {best.width} columns, but the rows have {width}"
        raise file.error(best.line, found, "Give each column one name, without spaces.")
    for row in rows:
        if row.width == width and row.cells != best.cells:
            raise file.error(row.line, f"line {best.line} already names the columns", "Keep one.")
    file.refuse_repeats((best.line, name) for name in best.cells)
    return best


def _check_version(file: TextFile) -> TextFile:
    for line, version in entries(file, "Version").items():
        if re.fullmatch(r"\d+\.\d+", version) and version.split(".")[0] not in ("1", "2"):
            raise file.error(line, f"the table has version {version}", "Use version 1.0 or 2.0.")
    return file


def parse_design(file: TextFile) -> DesignTable:
    """Return the design in `file`, with the ranges and point indices that its comments give."""
    values, lines = _check_version(file).matrix()
    names = _header(file, "Parameter", entries(file, "Parameter"), values.shape[1]).cells
    points, ranges = [str(i) for i in range(len(values))], {}
    for line, comment in file.comments.items():
        if match := _RANGE.match(comment):
            limits = TextTable(file, line, ["low", "high"], [Row(line, [match[3], match[4]])])
            low, high = limits.numbers([0, 1])[0].tolist()
            ranges[match[1]] = Range(low, high, match[2].lower() == "log")
        elif match := _INDICES.fullmatch(comment):
            points = [str(int(index)) for index in match[1].split()]
            if len(points) != len(values):
                found = f"this line lists {len(points)} points, but there are {len(values)} rows"
                raise file.error(line, found, "List one index per row.")
            file.refuse_repeats((line, point) for point in points)
    return DesignTable(file.path, names, values, lines, points, ranges)


def read_prediction(path: Path) -> PredictionTable:
    """Read a table with a row for each bin and a column for each design point."""
    file = _check_version(TextFile.read(path))
    faults: CellFaults = {}
    (values, lines), points = file.matrix(faults), None
    for line, comment in file.comments.items():
        # A line that mostly holds other words is a remark, even if it mentions a point.
        if 2 * len(named := _POINT.findall(comment)) > len(comment.split()):
            points, width = named, values.shape[1]
            if len(points) != width:
                found = f"this line names {len(points)} design points, but the rows have {width}"
                raise file.error(line, found, "Name each column design_point<N>.")
            if len(set(points)) < width:
                file.refuse_repeats((line, f"design_point{point}") for point in points)
    data, design = (_file_entry(file, key) for key in ("Data", "Design"))
    line_of_value = np.broadcast_to(lines, values.T.shape)
    by_bin = {row: error for (row, _), error in reversed(faults.items())}
    return PredictionTable(path, values.T, line_of_value, points, None, data, design, by_bin)


def label_lines(file: TextFile) -> dict[int, str]:
    """Return the lines '# Label ... y ...', which name the columns of a JETSCAPE data table."""
    return {n: text for n, text in entries(file, "Label").items() if "y" in text.lower().split()}


def _treatments(file: TextFile) -> Iterator[tuple[str, dict[str, str | float]]]:
    """Yield, by label, how the sources correlate, as `scan export` has recorded it."""
    for line, text in entries(file, "Treatment:").items():
        own = match.groupdict() if (match := _TREATMENT.fullmatch(text)) else {}
        shape = {k: parse_number(own[k]) or 0 for k in ("length", "exponent") if own.get(k)}
        is_sound = all(0 < n < np.inf for n in shape.values()) and shape.get("exponent", 2) <= 2
        if not (own and is_sound) or (own["shared"] and own["treatment"] == "uncorrelated"):
            fix = "Write a label, then `uncorrelated`, `full` or `length 0.2 exponent 1.9`."
            raise file.error(line, "this treatment cannot be read", fix)
        yield own.pop("label"), {key: word for key, word in own.items() if word} | shape


def parse_data(file: TextFile) -> Series:
    """Return the measurement in a JETSCAPE data table."""
    rows = _check_version(file).rows(tabs_are_blanks=True)
    header = _header(file, "Label", label_lines(file), usual_width(rows))
    series = to_series(TextTable(file, *header, rows, lenient=True), form="jetscape")
    # The line 'XY' holds two labels that may both have spaces: the second is taken as one word.
    axes = re.fullmatch(r"(.+?)\s+(\$[^$]+\$|\S+)", _entry(file, "XY", ".+"))
    remarks = {line: text for line, text in file.comments.items() if not _KEYS.match(text)}
    return replace(
        series,
        description=replace(file, comments=remarks).heading(header.line),
        name=axes[2] if axes else "",
        axes=(replace(series.axes[0], name=axes[1] if axes else ""),),
        doi=_entry(file, "DOI", r"\S+"),
        treatments=dict(_treatments(file)),
        experiment=_entry(file, "Experiment", r"\S+"),
        system=_entry(file, "System", r"\S+"),
        centrality=_entry(file, "Centrality", r"[\d.]+\D{1,4}[\d.]+ ?%?"),
    )


def read_covariance(path: Path) -> Floats:
    """Read a data set's square matrix; a file of plain numbers will do as well."""
    file = _check_version(TextFile.read(path))
    first, second = (_file_entry(file, key) for key in ("Data1", "Data2"))
    if first and second and first != second:
        found = f"this matrix relates two data sets, {first} and {second}"
        raise InputError(path, found, "Name the matrix of one data set with itself.")
    matrix = file.matrix()[0]
    if matrix.shape[0] != matrix.shape[1]:
        found = "the matrix has {} rows and {} columns".format(*matrix.shape)
        raise InputError(path, found, "Give a square matrix, one row per bin.")
    return matrix


def _write(path: Path, header: Sequence[str], values: Floats) -> None:
    lines = ["# " + " ".join(entry.split()) for entry in header]
    lines += [" ".join(map(repr, row)) for row in values.tolist()]  # repr reads back exactly.
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _word(name: str) -> str:
    return "_".join(name.split())


def write_design(
    path: Path, names: Sequence[str], values: ArrayLike, ranges: Mapping[str, Range] | None = None
) -> None:
    """Write a design of `values` (points, parameters), with the ranges that are given."""
    header = ["Version 1.0", "Parameter " + " ".join(map(_word, names))]
    for name, (low, high, log) in (ranges or {}).items():
        scale = "Log" if log else "Linear"
        header.append(f"- Parameter {_word(name)}: {scale} [{float(low)!r}, {float(high)!r}]")
    _write(path, header, np.asarray(values, dtype=float))


def write_prediction(
    path: Path,
    values: ArrayLike,
    *,
    points: Sequence[int] | None = None,
    data: str = "",
    design: str = "Design.dat",
) -> None:
    """Write `values` (points, bins): as version 2.0 if `points` gives their rows in the design."""
    header = ["Version 1.0" if points is None else "Version 2.0"]
    header += [f"Data {data}"] if data else []
    header += [f"Design {design}"]
    header += [] if points is None else [" ".join(f"design_point{point}" for point in points)]
    _write(path, header, np.asarray(values, dtype=float).T)


def write_data(
    path: Path,
    value: ArrayLike,
    errors: Mapping[str, ArrayLike],
    *,
    x: ArrayLike | None = None,
    x_low: ArrayLike | None = None,
    x_high: ArrayLike | None = None,
    header: Mapping[str, str] | None = None,
    treatments: Mapping[str, str] | None = None,
) -> None:
    """Write a measurement at `x`, or in bins, with one symmetric uncertainty per label.

    Edges that are all NaN are left out, and so is an `x` that only repeats the bins' centres.
    `header` holds further lines, such as {"Experiment": "CMS", "XY": "PT RAA"}, and
    `treatments` says by label how a source correlates, as in "full shared lumi".
    """
    if x is not None and x_low is not None and x_high is not None:
        centres = np.add(x_low, x_high) / 2
        x = None if np.array_equal(x, centres) else x
        x_low, x_high = (x_low, x_high) if np.isfinite(centres).any() else (None, None)
    columns = {"x": x, "xmin": x_low, "xmax": x_high, "y": value}
    for label, size in errors.items():
        columns |= {f"{_word(label)},low": size, f"{_word(label)},high": size}
    given = {name: np.asarray(c, dtype=float) for name, c in columns.items() if c is not None}
    lines = ["Version 1.0", *(f"{key} {entry}" for key, entry in (header or {}).items() if entry)]
    lines += [
        f"Treatment: {_word(label)} {how}" for label, how in (treatments or {}).items() if how
    ]
    table = np.column_stack(np.broadcast_arrays(*given.values()))
    _write(path, [*lines, "Label " + " ".join(given)], table)


def write_covariance(path: Path, covariance: ArrayLike, data: str) -> None:
    """Write the matrix of the data table named `data`."""
    _write(path, ["Version 1.0", f"Data1 {data}", f"Data2 {data}"], np.asarray(covariance, float))
