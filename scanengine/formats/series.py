"""One measured quantity as a file gives it, whatever the file's format.

Readers interpret no label and refuse no single row. They note a row's fault, because the study may
leave that row out.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from scanengine.arrays import Floats
from scanengine.formats.text import SIZE_ADVICE, parse_number, plain_numbers, quoted

_UNSIGNED = r"\d+\.?\d*"
_INTERVAL = re.compile(rf"(-?{_UNSIGNED})\s*(?:-|\u2013|to)\s*({_UNSIGNED})\s*%?", re.IGNORECASE)
_LIMIT = re.compile(
    r"\$?\s*(?:(<|\u2264|\\l(?:t|eq?))|>|\u2265|\\g(?:t|eq?))=?[\s$]*([-+]?[\d.]+(?:e[-+]?\d+)?).*",
    re.IGNORECASE,
)

# By row: what was found, and what to do.
Faults = Mapping[int, tuple[str, str]]
# A neighbour is another dependent variable of a HEPData table, which may hold this one's error.
Form = Literal["plain", "jetscape", "hepdata", "neighbour"]


@dataclass(frozen=True)
class IndependentVariable:
    """The bins of a variable. Edges are NaN if unknown, and `text` has the cells of words."""

    name: str
    value: Floats
    low: Floats
    high: Floats
    text: Mapping[int, str] = field(default_factory=dict)

    @property
    def fault(self) -> str:
        """Say why this cannot be x, if no row holds a number."""
        if not self.text or np.isfinite(self.value).any():
            return ""
        return f"its x values are text, such as {quoted(next(iter(self.text.values())))}"

    @classmethod
    def of(cls, name: str, value: Floats, low: Floats, high: Floats) -> Self:
        """Return the variable, with the bin's centre wherever `value` is NaN."""
        with np.errstate(invalid="ignore"):  # Both edges may be infinite.
            return cls(name, np.where(np.isnan(value), (low + high) / 2, value), low, high)

    @classmethod
    def parse(cls, name: str, cells: Sequence[Sequence[str]]) -> Self:
        """Read each bin's (value, low, high). A value such as '0-10%' or '> 40' gives the edges."""
        rows, text = [], {}
        for row, (value, low, high) in enumerate(cells):
            numbers = [parse_number(value), parse_number(low), parse_number(high)]
            if numbers[0] is None and (interval := _INTERVAL.fullmatch(value.strip())):
                numbers = [math.nan, *map(parse_number, (low or interval[1], high or interval[2]))]
            elif numbers[0] is None and (limit := _LIMIT.fullmatch(value.strip())):
                edge = parse_number(limit[2])
                numbers = [math.nan, -math.inf, edge] if limit[1] else [math.nan, edge, math.inf]
            if None in numbers:
                text[row], numbers = (value, low, high)[numbers.index(None)] or value, [None] * 3
            rows.append(numbers)
        axis = cls.of(name, *np.array(rows, dtype=float).reshape(-1, 3).T)
        return cls(name, axis.value, axis.low, axis.high, text)


@dataclass(frozen=True)
class Uncertainty:
    """The upward and downward shifts under one label, signed as in the file and NaN if blank.

    The cells of the rows `percentages` had a percent sign, and are now in the value's units. In
    the `form` 'plain', only the label can tell whether this is an uncertainty at all.
    """

    label: str
    plus: Floats
    minus: Floats
    form: Form = "hepdata"
    percentages: frozenset[int] = frozenset()
    faults: Faults = field(default_factory=dict)
    line: int | None = None  # where it stands, if that is not beside the values
    has_signs: bool = False  # Cells that cannot be read look like shifts, as '+0.1 -0.2' does.
    absent: frozenset[int] = frozenset()  # These rows do not list it, and hold 0.

    @classmethod
    def parse(
        cls, label: str, plus: Sequence[str], minus: Sequence[str] | None, value: Floats, form: Form
    ) -> Self:
        """Read the cells of the two sides. Without `minus`, the uncertainty is symmetric."""
        sides, percentages, faults = [], set(), {}
        for cells in (plus,) if minus is None else (plus, minus):
            if (shifts := plain_numbers(cells)) is None:
                read = list(map(parse_shift, cells, value.tolist()))
                for row, cell in enumerate(cells):
                    if read[row] is None:
                        found = f"{quoted(cell)} is not an uncertainty, in {quoted(label)}"
                        faults[row] = found, SIZE_ADVICE
                    elif "%" in cell:
                        percentages.add(row)
                shifts = np.array(read, dtype=float)
            sides.append(shifts)
        lower = -sides[0] if minus is None else sides[1]
        has_signs = any(re.match(r"(-[\d.%]+\W*)?[+\u00b1] ?\.?\d", plus[row]) for row in faults)
        return cls(label, sides[0], lower, form, frozenset(percentages), faults, None, has_signs)


@dataclass(frozen=True)
class Series:
    """A dependent variable. `value` is NaN where it is missing, or where `text` has its cell.

    `description` is None if the table may have one that its file lacks.
    """

    name: str
    axes: tuple[IndependentVariable, ...]
    value: Floats
    errors: tuple[Uncertainty, ...]
    lines: Sequence[int] = ()
    qualifiers: tuple[tuple[str, str], ...] = ()
    doi: str = ""
    text: Mapping[int, str] = field(default_factory=dict)
    faults: Faults = field(default_factory=dict)
    description: str | None = ""
    comment: str = ""  # on the whole HEPData record
    experiment: str = ""
    system: str = ""
    centrality: str = ""
    treatments: Mapping[str, Mapping[str, Any]] = field(
        default_factory=dict
    )  # by label, if exported

    @property
    def is_published(self) -> bool:
        """Tell whether HEPData's authors wrote the errors, and not the user or a program."""
        return any(error.form in ("hepdata", "neighbour") for error in self.errors)

    @property
    def fault(self) -> str:
        """Say why this cannot be a measurement, if it has text and no number."""
        if not self.text or np.isfinite(self.value).any():
            return ""
        return f"its values include text, such as {quoted(next(iter(self.text.values())))}"


def parse_values(cells: Sequence[str]) -> tuple[Floats, dict[int, str]]:
    """Return the numbers in `cells`, and by row the cells that hold something else."""
    numbers = list(map(parse_number, cells))
    text = {row: cells[row] for row, number in enumerate(numbers) if number is None}
    return np.array(numbers, dtype=float), text


def is_limit(cell: str) -> bool:
    """Tell whether a cell gives an upper or lower limit, such as '< 0.1' or '3.3 (90% C.L.)'."""
    return bool(_LIMIT.fullmatch(cell.strip()) or re.search(r"(?i)\blimit|\b[cu]\.? ?l\b", cell))


def parse_shift(cell: str, value: float) -> float | None:
    """Read an uncertainty of `value`, such as '0.1' or '5%'. Missing gives NaN, and text None."""
    cell = cell.removeprefix("\u00b1")
    if "%" not in cell:
        return parse_number(cell)
    number = parse_number(cell.strip().removesuffix("%"))
    return None if number is None else number * value / 100
