"""HEPData's CSV: one block per dependent variable, with its qualifiers in '#:' lines above."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from scanengine.arrays import Floats
from scanengine.formats.hepdata.common import choose_table, distinct
from scanengine.formats.series import IndependentVariable, Series, Uncertainty, parse_values
from scanengine.formats.table import Row, TextFile, TextTable
from scanengine.formats.text import is_number, quoted

_METADATA = re.compile(
    r":\s*(table_doi|name|description|data_file|data_license|keyword [^:]*):\s*(.*)"
)
_HIDDEN_HEADER = re.compile(rf'(?!{_METADATA.pattern}).* \+"?\s*[,;\t|].* -"?\s*([,;\t|]|$)')


def is_hepdata(file: TextFile) -> bool:
    """Tell whether a file has the comments with which HEPData describes a table."""
    return any(map(_METADATA.match, file.comments.values()))


def description(file: TextFile) -> str:
    """Return the table's description, which may spill over into the lines below its own."""
    lines = file.body | file.comments
    starts = [n for n, text in file.comments.items() if re.match(r":\s*description:", text)]
    if not starts:
        return ""
    later = [n for n, text in file.comments.items() if n > starts[0] and text.startswith(":")]
    spilt = [lines.get(n, "") for n in range(starts[0] + 1, min(later, default=0))]
    return " ".join([lines[starts[0]].partition("description:")[2], *spilt]).strip()


def parse(file: TextFile, name: str | None = None) -> list[Series]:
    """Return the file's dependent variables. With `name`, the table must have that name."""
    metadata = {m[1]: m[2] for m in map(_METADATA.match, file.comments.values()) if m}
    if "name" in metadata:
        choose_table(file.path, {metadata["name"]: None}, name)
    file = replace(file, delimiter=file.delimiter or ",")  # Names and descriptions hold blanks.
    # For numpy's sake, people turn the header into a comment and the rows' commas into blanks.
    hidden = {n: text for n, text in file.comments.items() if " +" in text}
    hidden = {n: text.lstrip(": ") for n, text in hidden.items() if _HIDDEN_HEADER.match(text)}
    file = replace(file, body=dict(sorted((file.body | hidden).items())))
    rows, doi, about = file.rows(), metadata.get("table_doi", ""), description(file)
    if hidden:
        rows = [Row(n, cells[0].split() if len(cells) == 1 else cells) for n, cells in rows]
    series: list[Series] = []
    first, *later = _headers(rows)
    for start, stop in pairwise([first, *later, len(rows)]):
        line, names = rows[start]
        table = TextTable(file, line, names[: rows[start].width], rows[start + 1 : stop], True)
        if line in hidden and not table.rows and len(rows) > len(hidden):
            continue  # The whole block is commented out.
        if is_number(names[0]):
            fix = "Restore HEPData's header line above it."
            raise table.error("no line names the columns of this row", fix)
        if not table.rows:
            raise table.error("no rows follow", "Check that the file is complete.")
        qualifiers = _qualifiers(
            file, range(rows[start - 1].line + 1 if start > first else 0, line)
        )
        y, *x_columns = _variables(table)
        value, text = parse_values(table.cells(y))
        axes, errors = tuple(_axis(table, x) for x in x_columns), _errors(table, value)
        notes = qualifiers, doi, text, table.faults, about
        series.append(Series(names[y], axes, value, errors, table.lines, *notes))
    return series


def _headers(rows: Sequence[Row]) -> list[int]:
    """Find the rows that begin a block: they name errors, or repeat the name of x.

    A description may spill over into the lines above the first.
    """
    with_errors = [i for i, row in enumerate(rows) if any(c.endswith(" +") for c in row.cells)]
    first = (with_errors or [i for i, row in enumerate(rows) if row.width >= rows[-1].width])[0]
    repeats = [i for i, row in enumerate(rows) if row.cells[0] == rows[first].cells[0]]
    return sorted({*with_errors, *repeats})


def _qualifiers(file: TextFile, lines: range) -> tuple[tuple[str, str], ...]:
    """Return the name and value of each qualifier on these lines.

    HEPData does not quote them, so both may hold commas. Empty cells part the two, or else the
    first comma outside brackets and formulas.
    """
    qualifiers = []
    for line in lines:
        if (text := file.comments.get(line, "")).startswith(":") and not _METADATA.match(text):
            forms = _qualifier_forms(file.delimiter if file.delimiter in text[1:] else ",")
            parts = next(match for form in forms if (match := form.fullmatch(text[1:])))
            qualifiers.append((parts[1].strip('" '), parts[2].strip('" ')))
    return tuple(qualifiers)


@cache
def _qualifier_forms(delimiter: str) -> list[re.Pattern[str]]:
    mark, enclosed = re.escape(delimiter), r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|\$[^$]*\$"
    forms = [rf"(.*?)(?:{mark}\s*){{2,}}(.*)", rf'([^"]*)"{mark}(.*)']
    return list(map(re.compile, [*forms, rf"((?>{enclosed}|.)*?){mark}(.*)", "(.*)()"]))


def _variables(table: TextTable) -> list[int]:
    """Return the column of the value, then those of the independent variables."""
    names = table.names
    errors = min((i for i, n in enumerate(names) if n.endswith((" +", " -"))), default=len(names))
    main = [
        i
        for i, name in enumerate(names)
        if not name.endswith((" +", " -", " LOW", " HIGH"))
        and (i < errors or any(map(is_number, table.cells(i))))
    ]
    unbinned = [i for i in main if f"{names[i]} LOW" not in names]
    # A variable without edges is told from the value by its place alone.
    if not unbinned or (len(unbinned) > 1 and unbinned[-1] != errors - 1):
        fix = "Keep HEPData's order: x, the value, then its errors."
        raise table.error("it is not clear which column is the value", fix)
    return [unbinned[-1], *(i for i in main if i != unbinned[-1])]


def _axis(table: TextTable, column: int) -> IndependentVariable:
    name, cells = table.names[column], [table.cells(column)]
    # A matrix has two variables of one name, each with its own edges.
    earlier = table.names[:column].count(name)
    for edge in (f"{name} LOW", f"{name} HIGH"):
        columns = [i for i, other in enumerate(table.names) if other == edge][earlier:]
        cells.append(table.cells(columns[0]) if columns else [""] * len(table.rows))
    return IndependentVariable.parse(name, list(zip(*cells, strict=True)))


def _errors(table: TextTable, value: Floats) -> tuple[Uncertainty, ...]:
    def side(sign: str) -> dict[str, list[str]]:
        columns = [i for i, name in enumerate(table.names) if name.endswith(sign)]
        labels = distinct([table.names[i].removesuffix(sign) for i in columns])
        return dict(zip(labels, map(table.cells, columns), strict=True))

    plus, minus = side(" +"), side(" -")
    for label in sorted(plus.keys() ^ minus.keys()):
        found = f"{quoted(label)} has only one of its columns '+' and '-'"
        raise table.error(found, "Restore the other column.")
    for label in (label for label in plus if any(plus[label]) != any(minus[label])):
        found = f"one of the columns '+' and '-' of {quoted(label)} is empty"
        raise table.error(found, "Restore it, or fill it with 0 if the error has one side.")
    return tuple(
        Uncertainty.parse(name, plus[name], minus[name], value, "hepdata") for name in plus
    )
