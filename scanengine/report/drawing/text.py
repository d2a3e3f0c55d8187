"""Labels as matplotlib must get them: the users' text stays text, and fits the room that it has."""

import re
import warnings
from functools import lru_cache

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from scanengine.figures.table import latex_text

_LONGEST = 300
_HINTING = 1.06  # On a screen, letters are fitted to whole pixels and grow by up to this much.
OVERHANG = 1.2  # A line up to this much too long is set smaller, and a longer one is broken.
_SMALLEST = 0.7  # of the font's size. What does not fit even then is cut short.
# As in Markdown, the dollar signs of "$5 to $10" enclose no formula.
_FORMULA = re.compile(r"(\$(?:[^\s$](?:[^$\n]*[^\s$])?|[^$\n]*[\\^_][^$\n]*)\$(?!\d))")


def points(size: float | str) -> float:
    """Return a font size, such as 9 or 'small', in points."""
    return float(FontProperties(size=size).get_size_in_points())


def escaped(text: str) -> str:
    """Return the string with which matplotlib sets valid formulas, and shows all else as typed."""
    plain = latex_text if rcParams["text.usetex"] else lambda part: part.replace("$", r"\$")
    return "\n".join(
        "".join(part if is_formula else plain(part) for part, is_formula in _parts(line))
        for line in text[:_LONGEST].split("\n")
    )


def width(text: str, size: float) -> float:
    """Return the width of the longest line in points, at a font size in points."""
    font = FontProperties(size=10)
    lines = (_parts(line) for line in text[:_LONGEST].split("\n"))
    return _HINTING * size / 10 * max(sum(_width(*part, font) for part in line) for line in lines)


def fitted(text: str, size: float, room: float, lines: int = 1) -> tuple[str, float]:
    """Break a label into at most `lines`, and shrink it to `room`; return it and its font size."""
    rows = text[:_LONGEST].split("\n")
    while len(rows) < lines:
        index = max(range(len(rows)), key=lambda row: width(rows[row], size))
        if width(rows[index], size) < OVERHANG * room or len(halves := _broken(rows[index])) < 2:
            break
        rows[index : index + 1] = halves
    size *= max(min(1, room / (width("\n".join(rows), size) or 1)), _SMALLEST)
    for index, row in enumerate(rows):
        while "$" not in row and len(row) > 2 and (excess := width(row, size) / room) > 1.001:
            row = rows[index] = row[: max(int(len(row) / excess) - 2, 1)] + "…"
    return escaped("\n".join(rows)), size


def _broken(line: str) -> list[str]:
    """Break a line near its middle, after a comma if there is one, and never within a formula."""
    masked = _FORMULA.sub(lambda match: "x" * len(match[0]), line)
    places = [match.end() for match in re.finditer("[ _](?=.)", masked)]
    if not places:
        return [line]
    cost = {at: abs(at / len(line) - 0.5) - 0.2 * (line[at - 2 : at] == ", ") for at in places}
    at = min(places, key=cost.__getitem__)
    return [line[:at].rstrip(), line[at:]]


def _parts(line: str) -> list[tuple[str, bool]]:
    pieces = _FORMULA.split("".join(c if c.isprintable() else " " for c in line))
    return [(part, bool(i % 2) and _is_valid(part)) for i, part in enumerate(pieces) if part]


@lru_cache(maxsize=4096)
def _is_valid(formula: str) -> bool:
    try:
        _width(formula, True, FontProperties(size=10))
    except (ValueError, RecursionError):
        return False
    return True


@lru_cache(maxsize=8192)
def _width(text: str, is_formula: bool, font: FontProperties) -> float:
    with warnings.catch_warnings(action="ignore"):  # Drawing warns of a missing glyph.
        return float(text_to_path.get_text_width_height_descent(text, font, is_formula)[0])
