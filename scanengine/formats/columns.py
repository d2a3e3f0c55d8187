"""A measurement from named columns: x or its edges, the value, and what may be uncertainties."""

import re
from functools import lru_cache

from scanengine.formats.series import Form, IndependentVariable, Series, Uncertainty, parse_values
from scanengine.formats.table import TextTable
from scanengine.formats.text import quoted

LOW, HIGH = "lower|low|lo|minus|min|down|dn", "higher|high|hi|upper|max|plus|up"
_UNITS = re.compile(r"\s*[\[(]([^\[\]()]*)[\])]$")
_SCALES = re.compile(r"(?i)^\W*(%|per ?cent|pct)\W*$|\s[\[(]?%|10\^|\b1e[-+]?\d|\bx ?100")


def to_series(
    table: TextTable, x: str | None = None, y: str | None = None, form: Form = "plain"
) -> Series:
    """Read the columns `x` and `y`, by default those named so, and each other one as shifts."""
    x_key = _key(x or "x")
    keys = [_key(name) for name in table.names]
    patterns = [re.escape(x_key) + end for end in ("(cent(er|re)|mid)?", f"({LOW})", f"({HIGH})")]
    named = (*patterns, re.escape(_key(y)) if y else "y|value")
    centre, low, high, value = (_find(table, keys, pattern) for pattern in named)
    if value is None or (low is None) != (high is None) or (centre is None and low is None):
        raise table.error(
            f"the columns are {', '.join(map(quoted, table.names[:12]))}",
            f"Name one '{y or 'y'}', and one '{x or 'x'}' or two '{x_key}_low' and '{x_key}_high'; "
            "or say which they are, as in `data: {file: ..., x: pT, column: RAA}`.",
        )
    bins = [[""] * len(table.rows) if i is None else table.cells(i) for i in (centre, low, high)]
    x_name = x or ("x" if centre is None else table.names[centre])
    axis = IndependentVariable.parse(x_name, list(zip(*bins, strict=True)))
    values, text = parse_values(table.cells(value))
    names = _with_units(table)
    errors = tuple(
        Uncertainty.parse(names[i], table.cells(i), None, values, form)
        for i, name in enumerate(table.names)
        if i not in (centre, low, high, value) and (i or name)  # pandas' index has no name
    )
    name = names[value]
    return Series(name, (axis,), values, errors, table.lines, text=text, faults=table.faults)


def _with_units(table: TextTable) -> list[str]:
    """Add to each name a unit from the lines below it, if that is percent or a power of ten."""
    names, file, placed = list(table.names), table.file, table.unit_lines()
    for line in range(table.header_line + 1, table.rows[0].line):
        for i, unit in enumerate(placed.get(line, ())):
            names[i] += f" ({unit.strip('[]()')})" if _SCALES.search(unit) else ""
        if line not in placed and _SCALES.search(file.body.get(line, "")):
            found = "it is not clear to which columns these units belong"
            raise file.error(line, found, "Put them in the names, as in 'sys(%)'.")
    return names


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    """Reduce a column's name to lower case without units and punctuation."""
    return re.sub(r"[\s_,.-]", "", _UNITS.sub("", name)).lower()


def _find(table: TextTable, keys: list[str], pattern: str) -> int | None:
    fits = re.compile(pattern).fullmatch
    matches = [i for i, key in enumerate(keys) if fits(key)]
    if len(matches) > 1:
        names = " and ".join(quoted(table.names[i]) for i in matches)
        raise table.error(f"the columns {names} mean the same", "Keep one of them.")
    return matches[0] if matches else None
