"""Tables in text files, for every reader of such a file.

The rules that are cited by number stand in docs/measurements.md, under "Files as they are saved".
"""

import csv
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode
from typing import NamedTuple, Self

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import InputError
from scanengine.formats.text import (
    NUMBER_ADVICE,
    at,
    is_number,
    parse_number,
    plain_numbers,
    quoted,
    read_text,
)

# A spreadsheet's failed formula begins like a comment.
_HASH = r"#(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
_COMMENT = re.compile(rf'\s*"?{_HASH}(.*)')
_TRAILING_COMMENT = re.compile(rf'^(\s*[-+.\d][^"#]*?)\s+{_HASH}.*')
_ASIDE = re.compile(rf"\s{_HASH}(.*)")
_PROSE = re.compile(r"(?i)\b(err|unc|sys|stat|are\b|all\b)")  # no line of units, however wide
_DECIMAL_COMMA = re.compile(r"[+\-\u2212]?\d*,\d+([eEdD][+-]?\d+)?\s*%?")
_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9]\d{0,2},\d{3}")

CellFaults = dict[tuple[int, int], InputError]  # by row and column


class Row(NamedTuple):
    """The cells of one line of a file."""

    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Count the cells up to the last that holds something."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width


@dataclass(frozen=True)
class TextFile:
    """A file's comments, without their '#', and its other lines, each by its line number."""

    path: Path
    comments: dict[int, str]
    body: dict[int, str]
    delimiter: str  # It is '' if blanks separate the cells.
    asides: dict[int, str]  # the comments that follow the cells of a line

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a file, set its comments apart (rule 1) and choose its delimiter (rule 2)."""
        comments, body, asides = {}, {}, {}
        for line, text in enumerate(read_text(path).replace("\xa0", " ").split("\n"), 1):
            if "#" in text and (comment := _COMMENT.match(text)):
                comments[line] = comment[1].strip().rstrip('",;\t')
            elif text and not text.isspace():
                body[line] = _TRAILING_COMMENT.sub(r"\1", text) if "#" in text else text
                if "#" in text and (aside := _ASIDE.search(text)):
                    asides[line] = aside[1]
        last = list(body.values())[-100:]
        common = (d for d in ";\t,|" if 2 * sum(d in text for text in last) > len(last))
        return cls(path, comments, body, next(common, ""), asides)

    def error(self, line: int, found: str, fix: str) -> InputError:
        """Return an error that names this file and `line`."""
        return InputError(at(self.path, line), found, fix)

    def refuse_repeats(self, names: Iterable[tuple[int, str]]) -> None:
        """Refuse the first name that comes a second time. Each name is given after its line."""
        seen = set()
        for line, name in names:
            if name in seen:
                raise self.error(line, f"{quoted(name)} is given twice", "Keep or rename one.")
            seen.add(name)

    def split(self, line: int, text: str, delimiter: str) -> Row:
        """Split one line into its cells (rule 2)."""
        if not delimiter:
            cells = text.split()
            return Row(line, [cell.strip('"') for cell in cells] if '"' in text else cells)
        if text.isprintable() and '"' not in text and " " not in text:  # Nothing is to be removed.
            return Row(line, text.split(delimiter))
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise self.error(line, str(error), "Save the table as CSV.") from None
        return Row(line, list(map(str.strip, cells)))

    def rows(self, *, tabs_are_blanks: bool = False) -> list[Row]:
        """Return the rows that hold something, with decimal points (rule 3). There is one or more.

        Formats that have no empty cells use `tabs_are_blanks`, so that tabs may align the columns.
        """
        delimiter = self.delimiter.strip() if tabs_are_blanks else self.delimiter
        rows = [self.split(line, text, delimiter) for line, text in self.body.items()]
        if not (rows := [row for row in rows if any(row.cells)]):
            raise self.no_rows()
        mark = '"' if delimiter == "," else ","  # Without it, no cell of a line holds a comma.
        suspects = [row for row in rows if mark in self.body[row.line]]
        commas = [(r.line, c) for r in suspects for c in r.cells if _DECIMAL_COMMA.fullmatch(c)]
        if not commas:
            return rows
        points = [(r.line, c) for r in rows for c in r.cells if "." in c and is_number(c)]
        if points or all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
            line, cell = min(commas, points or commas, key=len)[0]
            found = f"{quoted(cell)} could have a decimal mark or a thousands separator"
            raise self.error(line, found, "Write all numbers with a decimal point and no commas.")
        for _, cells in suspects:
            cells[:] = [c.replace(",", ".") if _DECIMAL_COMMA.fullmatch(c) else c for c in cells]
        return rows

    def heading(self, header_line: int, without: Container[int] = ()) -> str:
        """Return the comments, and the titles above the header, as one sentence each."""
        titles = {line: text for line, text in self.body.items() if line < header_line}
        lines = self.comments | titles
        lines = {n: text for n, text in lines.items() if n != header_line and n not in without}
        texts = (text.strip('",;\t ') for _, text in sorted((self.asides | lines).items()))
        # A row that is commented out has no words.
        return ". ".join(text for text in texts if re.search(r"[A-Za-z]{3}|(?<![\d.])%", text))

    def no_rows(self) -> InputError:
        """Return the error for a file without numbers."""
        return InputError(self.path, "the file has no rows of numbers", "Check that it is whole.")

    def table(self, *, lenient: bool = False) -> "TextTable":
        """Return the columns under the file's header (rule 4)."""
        rows = self.rows()
        width = usual_width(rows)
        first = next((i for i, row in enumerate(rows) if _holds_numbers(row, width)), None)
        if first is None:
            raise self.no_rows()
        headers = [row for row in rows[:first] if row.width >= width] or rows[:first][-1:]
        if not headers:
            above = [entry for entry in reversed(self.comments.items()) if entry[0] < rows[0].line]
            splits = (self.split(*entry, d) for entry in above for d in (self.delimiter, ""))
            words = (row for row in splits if not all(map(is_number, row.cells)))
            if not (headers := [row for row in words if len(row.cells) == width]):
                found = f"no line above these {width} columns names them"
                raise self.error(rows[0].line, found, "Add a header line with a name for each.")
        line, names = headers[0]
        self.refuse_repeats((line, name) for name in names if name)
        # A row whose last cells are missing is as narrow as a title, but it follows the header.
        early = [row for row in rows[:first] if row.line > line and any(map(is_number, row.cells))]
        names = names[: max(headers[0].width, width)]
        return TextTable(self, line, names, early + rows[first:], lenient)

    def matrix(self, faults: CellFaults | None = None) -> tuple[Floats, list[int]]:
        """Return the numbers of a file without a header as (rows, columns), and each row's line."""
        if self.body:
            with suppress(ValueError):  # numpy is faster, but knows fewer spellings and no lines.
                return np.loadtxt(self.body.values(), ndmin=2, comments=None), list(self.body)
        rows = self.rows(tabs_are_blanks=True)
        columns = range(usual_width(rows))
        table = TextTable(self, rows[0].line, [str(i + 1) for i in columns], rows)
        return table.numbers(columns, faults), table.lines


@dataclass(frozen=True)
class TextTable:
    """Rows of cells under the column `names`, which stand on the line `header_line` of `file`.

    A `lenient` table notes a row of another width in `faults`, as the study may leave it out.
    """

    file: TextFile
    header_line: int
    names: list[str]
    rows: list[Row]
    lenient: bool = False
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Refuse rows of another width than the header (rule 5)."""
        width = len(self.names)
        for row, (_, cells) in enumerate(self.rows):
            if len(cells) < width or any(cells[width:]):
                found = f"this row has {len(cells)} columns, but the table has {width}"
                self.faults[row] = found, "Fill each column, with nan if need be."
                cells += [""] * (width - len(cells))
        if not self.lenient:
            self.refuse_faults()

    def refuse_faults(self) -> None:
        """Refuse the first row that is not as wide as the header."""
        for row, fault in self.faults.items():
            raise self.error(*fault, row)

    @property
    def lines(self) -> list[int]:
        """Return the line number of each row."""
        return [row.line for row in self.rows]

    def error(self, found: str, fix: str, row: int | None = None) -> InputError:
        """Return an error that names the line of `row`, or else that of the header."""
        return self.file.error(self.header_line if row is None else self.rows[row].line, found, fix)

    def unit_lines(self) -> dict[int, list[str]]:
        """Return the cells of the lines of units below the header, by line."""
        file, found = self.file, {}
        for line in range(self.header_line + 1, self.rows[0].line):
            text = file.body.get(line) or file.comments.get(line, "")
            units = file.split(line, text, file.delimiter).cells if text else []
            is_prose = any(map(_PROSE.search, units)) and line not in file.body
            if (line in file.body and file.delimiter) or (
                len(units) == len(self.names) and not is_prose
            ):
                found[line] = units[: len(self.names)]
        return found

    def cells(self, column: int) -> list[str]:
        """Return the text of one column."""
        return [row.cells[column] for row in self.rows]

    def holds_words(self, column: int) -> bool:
        """Tell whether a column holds words and no number."""
        has_number = any(is_number(row.cells[column]) for row in self.rows)
        return not has_number and None in map(parse_number, self.cells(column))

    def numbers(self, columns: Sequence[int], faults: CellFaults | None = None) -> Floats:
        """Return the columns' numbers as (rows, columns), with NaN where one is marked missing.

        A cell of other text is refused. If `faults` is given, it is NaN and is noted there.
        """
        cells = [row[i] for _, row in self.rows for i in columns]
        shape = len(self.rows), len(columns)
        if (numbers := plain_numbers(cells)) is not None:
            return numbers.reshape(shape)
        values = list(map(parse_number, cells))
        for place in (place for place, value in enumerate(values) if value is None):
            row, i = divmod(place, len(columns))
            name = self.names[columns[i]]
            found = f"{quoted(cells[place])} in column {quoted(name)} is not a number"
            error = self.error(found, NUMBER_ADVICE, row)
            if faults is None:
                raise error
            faults[row, i] = error
        return np.array(values, dtype=float).reshape(shape)


def usual_width(rows: Sequence[Row]) -> int:
    """Return the width that most rows have."""
    return mode(row.width for row in rows)


def _holds_numbers(row: Row, width: int) -> bool:
    is_title = row.width < width and parse_number(row.cells[0]) is None
    return not is_title and any(is_number(cell) or cell.lower() == "nan" for cell in row.cells)
