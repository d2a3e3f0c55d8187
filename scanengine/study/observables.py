"""The `observables` section."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PositiveInt,
    model_validator,
)

from scanengine.study.section import Interval, Section, Size, mistake

ROW_SPAN = re.compile(r"\s*(-?\d+)?\s*:\s*(-?\d+)?\s*")
LABELS = {"label", "x_label", "y_label"}  # These keys change figures, and no result.
GivenAs = Literal["absolute", "percent", "fraction", "variance", "bounds"]


def _short_for(key: str) -> BeforeValidator:
    """Let a section be written as the value of its main key alone, as in `data: raa.csv`."""
    return BeforeValidator(lambda raw: {key: raw} if isinstance(raw, str) else raw)


def _record(text: str) -> str:
    if not (match := re.fullmatch(r"ins(\d+)", text.strip())):
        raise mistake(f"found '{text}'", "Give the record's INSPIRE number, as in ins1496050.")
    return match[0]


def _column(raw: Any) -> Any:
    if isinstance(raw, dict) and raw:
        return {str(name): str(value) for name, value in raw.items()}
    if raw is None or isinstance(raw, str) or (type(raw) is int and raw >= 1):
        return raw
    fix = "Give a number from 1, a name, or qualifiers such as {CENTRALITY: 0-10%}."
    raise mistake(f"found {raw!r}", fix)


def _rows(raw: Any) -> Any:
    entries = list(raw) if isinstance(raw, list | tuple | range) else [raw]
    for entry in entries or [raw]:
        if not (type(entry) is int or (isinstance(entry, str) and ROW_SPAN.fullmatch(entry))):
            fix = 'List rows counted from 0, or write a span as in Python, such as "2:" or "0:8".'
            raise mistake(f"found {entry!r}", fix)
    return entries


Rows = Annotated[list[int | str], BeforeValidator(_rows)]


class TableLocation(Section):
    """These settings name a table, either in a file or in a HEPData record."""

    file: str | None = None
    hepdata: Annotated[str, AfterValidator(_record)] | None = None
    table: str | None = None
    version: PositiveInt | None = None
    column: Annotated[int | str | dict[str, str] | None, BeforeValidator(_column)] = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.file is None) == (self.hepdata is None):
            raise mistake("needs either `file` or `hepdata`", "Give one of the two.")
        if self.hepdata and not self.table:
            raise mistake("names no table of the record", 'Add one, as in `table: "Table 14"`.')
        if self.file and self.version:
            raise mistake("a file has only one version", "Remove `version`.", "version")
        return self


class DataSettings(TableLocation):
    """These settings name the table of an observable's data."""

    x: str | None = None  # the independent variable, or a plain CSV file's column


class MatrixSettings(TableLocation):
    """These settings name a covariance or correlation matrix."""

    scale: Annotated[FiniteFloat, Field(gt=0)] | None = None  # converts the entries' units
    replaces: list[str] | None = None  # the sources that the matrix holds; by default all


class SourceSettings(Section):
    """These settings say how to read a source of uncertainty. With `size`, they add one."""

    treatment: Literal["uncorrelated", "full", "length", "ignore"] | None = None
    length: Annotated[FiniteFloat, Field(gt=0)] | None = None
    exponent: Annotated[float, Field(gt=0, le=2)] | None = None
    shared: str | None = None  # sources with the same name here are one, across data sets
    size: Size | None = None
    given_as: GivenAs | None = None  # what the table's numbers are
    factor: Annotated[FiniteFloat, Field(gt=0)] | None = None  # turns them into one sigma
    other_side: str | None = None  # the label of the downward side, if this is the upward one
    includes: list[str] | None = None  # the listed sources that this total holds

    @property
    def has_treatment(self) -> bool:
        """Tell whether these settings say how the source correlates."""
        return bool(self.treatment or self.length or self.exponent or self.shared)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.length or self.exponent) and self.treatment not in (None, "length"):
            fix = "Remove `length` and `exponent`, or use `treatment: length`."
            raise mistake(f"the treatment '{self.treatment}' has no length or exponent", fix)
        if self.shared and self.treatment in ("uncorrelated", "ignore"):
            fix = "Use the treatment `full` or `length`."
            raise mistake(f"the treatment '{self.treatment}' cannot be shared", fix, "shared")
        return self


Matrix = Annotated[MatrixSettings, _short_for("file")]


class ObservableSettings(Section):
    """These settings apply to one observable, or to all whose names match a pattern."""

    data: Annotated[DataSettings, _short_for("file")] | None = None
    data_rows: Rows | None = None
    prediction_rows: Rows | None = None
    x_range: Interval | None = None
    group: str | None = None
    experiment: str | None = None
    system: str | None = None
    fit: bool = True
    skip: bool = False  # leaves out an observable of a folder of tables
    errors: dict[str, Annotated[SourceSettings, _short_for("treatment")]] = Field(
        default_factory=dict
    )
    covariance: Matrix | None = None
    correlation: Matrix | None = None
    bins: list[FiniteFloat] | None = None  # edges, for an observable without data
    measure: dict[str, Any] | None = None  # what to count; the simulator checks it
    label: str | None = None  # the title of its panels
    x_label: str | None = None
    y_label: str | None = None
