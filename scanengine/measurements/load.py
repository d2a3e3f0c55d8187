"""Load an observable's data set as its settings in the study ask."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.errors import InputError, suggest
from scanengine.formats import jetscape
from scanengine.formats.hepdata import download
from scanengine.formats.hepdata.common import squeeze
from scanengine.formats.measurement import is_hepdata, read_series
from scanengine.formats.series import IndependentVariable, Series
from scanengine.formats.text import quoted
from scanengine.measurements import matrices, qualifiers
from scanengine.measurements.columns import matching, neighbouring_errors
from scanengine.measurements.dataset import DataSet
from scanengine.measurements.entry import ObservableEntry
from scanengine.measurements.interpretation import Interpretation
from scanengine.measurements.questions import Question, refusal
from scanengine.measurements.rows import refuse, screen, stacked
from scanengine.measurements.sources import quadrature
from scanengine.measurements.stated import is_from_prose
from scanengine.study.observables import DataSettings, TableLocation

if TYPE_CHECKING:
    from scanengine.study.schema import Study


def load_dataset(study: "Study", name: str, default_file: Path | None = None) -> DataSet | None:
    """Read an observable's data, from `default_file` unless the study says otherwise.

    `data_rows` is applied; `x_range` is not.
    """
    entry = ObservableEntry.of(study, name)
    data = entry.settings.data
    if default_file is not None and "data" not in entry.settings.model_fields_set:
        data = DataSettings(file=str(default_file.absolute()))
    if data is None:
        for setting in ("data_rows", "errors", "covariance", "correlation"):
            if getattr(study.observables.get(name), setting, None):
                raise entry.error(setting, "this observable has no data", "Name its `data`.")
        return None
    path, origin = _locate(entry, "data", data)
    y = data.column if isinstance(data.column, str) else None
    columns = read_series(path, data.table, data.x, y)
    if all(axis.fault for series in columns for axis in series.axes):
        _choose_axis(path, columns[0], None)  # no choice of column would help
    own = name if any(series.name == name for series in columns) else None
    if len(columns) == 1 and y and any(e.form == "plain" for e in columns[0].errors):
        series = columns[0]  # The reader of plain tables has chosen it already.
    else:
        series = qualifiers.choose_column(str(path), columns, data.column or own)
    if len(columns) > 1:
        origin += f", column {[s is series for s in columns].index(True) + 1}"
    if beside := neighbouring_errors(columns, series):
        series = replace(series, errors=(*series.errors, *beside))
    return to_dataset(entry, series, path, origin)


def to_dataset(entry: ObservableEntry, series: Series, path: Path, origin: str) -> DataSet:
    """Apply an observable's settings to a series read from `path`."""
    settings = entry.settings
    axis = _choose_axis(path, series, settings.data.x if settings.data else None)
    rows = entry.rows("data_rows", len(series.value), path)
    series, used, warnings = screen(path, series, axis, rows, settings.x_range, entry.has_matrix)
    reading = Interpretation(entry, path.name, series, used, rows)
    with np.errstate(over="ignore", invalid="ignore"):  # A row that is left out may hold anything.
        sources = reading.sources()
    lines = [reading.lines.get(row, line) for row, line in enumerate(series.lines)]
    refuse(path, replace(series, lines=lines), reading.faults, used)
    if found := stacked(axis, used):
        if series.is_published and "remarks" not in settings.errors:
            reading.questions.append(Question(found, {"fit them all": '"remarks": ignore'}))
        else:
            warnings.append(f"{path.name}: {found}.")
    if reading.questions and settings.fit:
        raise refusal(path, entry.name, reading.questions, bool(settings.errors))
    warnings += reading.warnings
    for question in reading.questions:
        warnings.append(f"{path.name}: {question.found}, so its error bars may be wrong.")
    has_only_total = [error.label for error in series.errors] == ["total"]
    if path.suffix == ".root" and has_only_total and not settings.errors:
        warnings.append(
            f"{path.name} has only the total error, taken as uncorrelated. Use the YAML."
        )
    value = series.value.copy()
    value[list(reading.faults)] = np.nan
    record = download.FILE_NAME.fullmatch(path.name)
    doi = re.search(r"hepdata\.\d+", series.doi)
    system = series.system or qualifiers.system(series)
    dataset = DataSet(
        entry.name,
        f"{origin} ({series.doi})" if doi else origin,
        axis.value,
        axis.low,
        axis.high,
        value,
        tuple(sources),
        experiment=settings.experiment or series.experiment,
        system=settings.system or system,
        stated_system=system,
        centrality=series.centrality or qualifiers.centrality(series),
        x_label=axis.name,
        y_label=series.name,
        record=record[1] if record else doi[0] if doi else "",
        warnings=tuple(warnings),
        lacks_description=series.description is None,
    )
    return _with_matrix(entry, dataset.select(rows), axis, rows)


def _locate(entry: ObservableEntry, setting: str, table: TableLocation) -> tuple[Path, str]:
    """Return a table's file, and its origin in words that name no folder."""
    if table.hepdata and table.table:
        path, version = download.fetch(table.hepdata, table.table, table.version)
        edition = f"v{version}" if version else "(version not stated)"
        return path, f"HEPData {table.hepdata} {edition}, {table.table}"
    path = entry.study.path(table.file or "")
    if not path.is_file():
        nearby = [p.name for p in sorted(path.parent.glob("[!.]*")) if p.is_file()]
        fix = "Paths start at the study file's folder. "
        fix += suggest(path.name, nearby) if nearby else ""
        raise entry.error(setting, f"there is no file {path}", fix.strip())
    return path, f"{path.name}, {table.table}" if table.table else path.name


def _choose_axis(path: Path, series: Series, x: str | None) -> IndependentVariable:
    named = list(series.axes)
    if x is not None:
        named = [a for a in named if squeeze(x) in map(squeeze, (a.name, a.name.split(" [")[0]))]
    if x is not None and not named:
        fix = suggest(x, [axis.name for axis in series.axes])
        raise InputError(path, f"there is no independent variable {quoted(x)}", fix)
    axis = min(named, key=lambda axis: 2 * len(axis.text) > len(axis.value), default=None)
    if axis is None or axis.fault or series.fault or not len(series.value):
        reason = (axis.fault if axis else "") or series.fault or "it has no x values"
        fix = "Choose a table of numbers against a numeric x, or write one as CSV: x, y and errors."
        raise InputError(path, f"{quoted(series.name)} cannot be a measurement: {reason}", fix)
    return axis


def _with_matrix(
    entry: ObservableEntry, dataset: DataSet, axis: IndependentVariable, rows: Ints
) -> DataSet:
    """Let a supplied matrix replace sources. `axis` has all the table's bins, `rows` those kept."""
    if entry.settings.covariance and entry.settings.correlation:
        raise entry.error("correlation", "`covariance` is given too", "Keep one of them.")
    setting = "covariance" if entry.settings.covariance else "correlation"
    if (supplied := entry.settings.covariance or entry.settings.correlation) is None:
        return dataset
    known_labels = [source.label for source in dataset.sources]
    names = [(label,) for label in known_labels]
    for key in (k for k in supplied.replaces or () if not matching(names, k)):
        fix = suggest(key, known_labels)
        raise entry.error(setting, f"there is no source '{key}' to replace", fix)
    named = {i for key in supplied.replaces or "*" for i in matching(names, key)}
    added = {key for key, chosen in entry.settings.errors.items() if chosen.size}
    added |= set(filter(is_from_prose, known_labels))
    sources = tuple(
        replace(s, treatment="matrix")
        if i in named and s.treatment != "ignore" and (supplied.replaces or s.label not in added)
        else s
        for i, s in enumerate(dataset.sources)
    )
    path, origin = _locate(entry, setting, supplied)
    known = np.isfinite(dataset.value)
    std = quadrature([s for s in sources if s.treatment == "matrix"], len(rows))[known]
    entries = _read_matrix(path, setting, supplied, axis, rows)[np.ix_(known, known)]
    block = matrices.checked(str(path), entry.name, entries) * (supplied.scale or 1)
    if setting == "correlation":
        block = matrices.from_correlation(str(path), block, std)
    elif supplied.scale is None:
        matrices.check_units(str(path), block, std)
    matrix = np.zeros((len(rows), len(rows)))
    matrix[np.ix_(known, known)] = block
    origin = f"{dataset.origin}; {setting} from {origin}"
    return replace(dataset, sources=sources, matrix=matrix, origin=origin)


def _read_matrix(
    path: Path, setting: str, table: TableLocation, axis: IndependentVariable, rows: Ints
) -> Floats:
    """Return the entries of the kept `rows`, from a matrix of those or of all the table's bins."""
    if is_hepdata(path):
        entries = qualifiers.choose_column(str(path), read_series(path, table.table), table.column)
        if setting == "covariance" and re.match(r"\W*correlation", entries.name.lower()):
            found = f"the table holds {quoted(entries.name)}"
            raise InputError(path, found, "Name it under `correlation`.")
        matrix = matrices.from_entries(str(path), entries, axis)
    else:
        matrix = jetscape.read_covariance(path)
    if len(matrix) == len(axis.value):
        return matrix[rows][:, rows]
    if len(matrix) == len(rows):
        return matrix
    found = f"the matrix has {len(matrix)} rows, but the data table has {len(axis.value)}"
    raise InputError(path, found, "Name the matrix that belongs to this data set.")
