"""What a HEPData column's qualifiers say, and the choice of a column by them."""

import re
from collections.abc import Mapping, Sequence

from scanengine.errors import InputError
from scanengine.formats.series import Series
from scanengine.formats.text import quoted

_NUMBER = r"\d+(?:\.\d*)?"
_BEAMS = re.compile(r"\s*([A-Za-z]{1,2})[\s+-]+([A-Za-z]{1,2})\s*-+>")


def _plain(text: str) -> str:
    """Drop markup and trailing zeros, so that '$0.0 - 10.0\\%$' reads '0-10'."""
    text = re.sub(r"(?<=\d)\s+to\s+(?=-?\d)", "-", text.lower())
    text = re.sub(_NUMBER, lambda match: f"{float(match[0]):.12g}", text)
    return re.sub(r"[\s$\\{}%_]|\[[^\]]*\]", "", text)


def _says(text: str, wanted: str) -> bool:
    """Find `wanted` in `text`, but not as a part of a longer number: 0-10 is not in 0-100."""
    return bool(re.search(rf"(?<![\d.-]){re.escape(_plain(wanted))}(?![\d.-])", _plain(text)))


def _matches(series: Series, column: str | Mapping[str, str], exactly: bool) -> bool:
    def agrees(text: str, wanted: str) -> bool:
        return _plain(text) == _plain(wanted) if exactly else _says(text, wanted)

    if isinstance(column, str):
        return any(agrees(t, column) for t in (series.name, *(v for _, v in series.qualifiers)))

    def names(name: str, value: str, wanted: str) -> bool:
        # Some submissions have the word that names a qualifier in its value.
        return _plain(wanted) == _plain(name) or (
            not exactly and _plain(wanted) in _plain(name + value)
        )

    return all(
        any(names(n, v, name) and agrees(v, value) for n, v in series.qualifiers)
        for name, value in column.items()
    )


def choose_column(
    where: str, columns: Sequence[Series], column: int | str | Mapping[str, str] | None
) -> Series:
    """Pick a dependent variable by its number from 1, its name, or its qualifiers."""
    if column is None:
        matches = list(columns)
    elif isinstance(column, int):
        matches = list(columns[column - 1 : column])
    else:
        matches = [s for s in columns if s.name == column]
        matches = matches or [s for s in columns if _matches(s, column, exactly=True)]
        matches = matches or [s for s in columns if _matches(s, column, exactly=False)]
    if len(matches) == 1:
        return matches[0]
    found = f"{len(matches)} columns match {column!r}"
    fix = f"Choose one with `column:`, by number, name or qualifier: {_listing(columns)}."
    found = f"the table has {len(columns)} columns" if column is None else found
    raise InputError(where, found, fix)


def _listing(columns: Sequence[Series]) -> str:
    """Describe each column by its name and the qualifiers that set it apart."""
    entries = []
    for number, series in enumerate(columns[:30], 1):
        own = [q for q in series.qualifiers if not all(q in other.qualifiers for other in columns)]
        details = "".join(f", {name}: {value}" for name, value in own)
        entries.append(f"{number} is {quoted(series.name)}{details}")
    return "; ".join(entries)


def centrality(series: Series) -> str:
    """Return the centrality class that the qualifiers state, such as '0-10', or else ''."""
    for name, value in series.qualifiers:
        span = re.search(rf"{_NUMBER}-{_NUMBER}", _plain(value))
        if span and "central" in (name + value).lower():
            return span[0]
    return ""


def system(series: Series) -> str:
    """Return the collision system that the qualifiers state, such as 'PbPb5020', or else ''."""
    beams = {
        "".join(beam.lower() if len(beam) == 1 else beam.title() for beam in match.groups())
        for name, value in series.qualifiers
        if name.upper() == "RE" and (match := _BEAMS.match(value))
    }
    beams = beams - {"pp"} or beams  # a ratio lists its reference too
    for name, value in series.qualifiers:
        energy = re.fullmatch(rf"({_NUMBER})\s*([gt]ev)?", value.strip().lower())
        if energy and len(beams) == 1 and re.match(r"sqrt\(?s", _plain(name)):
            factor = 1000 if "tev" in (name + value).lower() else 1
            return f"{beams.pop()}{float(energy[1]) * factor:g}"
    return ""
