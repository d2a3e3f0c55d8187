"""Tables, and the numbers of charts, as CSV and LaTeX. Text stays text in both."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import Chart, Mark, Panel

_COLUMNS = ("x", "x_low", "x_high", "y", "y_low", "y_high", "z")
# Also after a semicolon, tab or line break, where some spreadsheets would start a cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
_LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    "[": "{[}", "]": "{]}", "*": "{*}",  # after a line break they would be its options
}  # fmt: skip
_GREEK = "ΓΔΘΛΞΠΣΦΨΩαβγδεζηθικλμνξπρστυφχψω"


@dataclass(frozen=True)
class Rounded:
    """This number is shown to the second digit of its `spread`, or in full if that is 0."""

    value: float
    spread: float

    def __str__(self) -> str:
        if self.spread == 0:
            return f"{self.value:.12g}"
        if not (0 < self.spread < math.inf and math.isfinite(self.value)):
            return shown(self.value)
        place = math.floor(math.log10(self.spread)) - 1
        if -6 <= place <= 4:
            return f"{round(self.value, -place) + 0.0:.{max(-place, 0)}f}"
        power = math.floor(math.log10(abs(self.value) or self.spread))
        return f"{self.value:.{min(max(power - place, 0), 15)}e}"


Cell = str | int | float | Rounded


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        """Say which columns hold numbers."""
        columns = range(len(self.header))
        return [any(not isinstance(row[i], str) for row in self.rows) for i in columns]

    def to_csv(self) -> bytes:
        return _csv([[_csv_cell(cell) for cell in row] for row in (self.header, *self.rows)])

    def to_latex(self) -> bytes:
        """Return the table as a LaTeX `tabular` that needs no package."""
        head, *body = (
            " & ".join(map(_latex_cell, row)) + r" \\" for row in (self.header, *self.rows)
        )
        align = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [rf"\begin{{tabular}}{{{align}}}", r"\hline", head, r"\hline", *body, r"\hline"]
        return "\n".join([*lines, r"\end{tabular}", ""]).encode()


def shown(cell: Cell) -> str:
    """Return a cell as the page shows it. A number that is not known is left blank."""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{cell:.0f}" if 100 <= abs(cell) < 1e7 else f"{cell:.3g}"
    return str(cell)


def chart_csv(chart: Chart) -> bytes:
    """Return a chart's numbers as CSV, with one row for each point that is drawn."""
    panels = [each for panel in chart.panels if panel for each in (panel, panel.ratio) if each]
    marks = [(panel, mark) for panel in panels for mark in panel.marks]
    columns = [key for key in _COLUMNS if any(key in mark.numbers for _, mark in marks)]
    rows = (row for panel, mark in marks for row in _mark_rows(panel, mark, columns))
    return _csv([["panel", "series", "mark", "curve", *columns], *rows])


def _mark_rows(panel: Panel, mark: Mark, columns: list[str]) -> Iterator[Any]:
    shape = next(iter(mark.numbers.values())).shape
    words = (panel.name or panel.title or panel.y.label or panel.x.label, mark.name, mark.kind)
    cells: dict[str, Iterable[Any]] = {key: _digits(v) for key, v in mark.numbers.items()}
    if panel.y.categories and "y" in cells:
        cells["y"] = [_csv_cell(panel.y.categories[round(y)]) for y in mark.numbers["y"]]
    curve = np.indices(shape)[0].ravel().tolist() if len(shape) > 1 else repeat("")
    numbers = (cells.get(key, repeat("")) for key in columns)
    return zip(*(repeat(_csv_cell(word)) for word in words), curve, *numbers, strict=False)


def _digits(values: Floats) -> list[str]:
    return [f"{v:.8g}" if v == v else "" for v in values.ravel().tolist()]


def _csv_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return _FORMULA.sub(r"\1'", cell)
    number = cell.value if isinstance(cell, Rounded) else cell
    return "" if number != number else str(number)


def _csv(rows: Iterable[Sequence[Any]]) -> bytes:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue().encode()


def _latex_cell(cell: Cell) -> str:
    text = shown(cell)
    if isinstance(cell, str):
        return latex_text(text)
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")
    return f"${text}$" if text else ""


def latex_text(text: str) -> str:
    """Return the LaTeX that prints this text as it is."""
    return "".join(map(_latex_letter, text))


def _latex_letter(letter: str) -> str:
    """pdfLaTeX knows Greek letters only as commands."""
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        return rf"$\{name.title() if letter.isupper() else name}$"
    return _LATEX.get(letter, letter if letter.isprintable() else " ")
