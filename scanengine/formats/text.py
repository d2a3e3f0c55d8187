"""Text files, the numbers in them, and the words with which messages point at them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import InputError

MAX_BYTES = 256 * 2**20
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER_ADVICE = "Write a number such as 1.5e-3, or nan if it is missing."
SIZE_ADVICE = "Write a number such as 0.02, or a percentage such as 5%."
MISSING = frozenset({"", "-", "--", "---", "\u2013", "\u2014", "na", "n/a", "#n/a", "null", "none"})

# Fortran writes 1.5D-03, and drops the letter from a three-digit exponent: 1.500-103.
_FORTRAN = re.compile(r"(?<=[\d.])[dD](?=[+-]?\d+$)|(?<=\d{3})(?=[+-][1-3]\d\d$)")


def at(path: object, line: int) -> str:
    """Name a place in a file for a message."""
    return f"{path}, line {line}"


def quoted(text: str) -> str:
    """Quote a user's text for a message, shortened."""
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


def check_file(path: Path, limit: int = MAX_BYTES) -> None:
    """Refuse a file that is absent or too large, without reading it."""
    if not path.is_file():
        found = "this is a folder" if path.is_dir() else "there is no such file"
        raise InputError(path, found, "Name a table; paths are relative to the study file.")
    if (size := path.stat().st_size) > limit:
        found = f"the file has {size / 2**20:.0f} MB, and the limit is {limit // 2**20} MB"
        raise InputError(path, found, "Check that this is the right file, or split the table.")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Return the text of a UTF-8 file of at most `limit` bytes."""
    check_file(path, limit)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(path, str(error.strerror), "Make the file readable.") from None
    if "\0" in text:
        raise InputError(path, "this is not UTF-8 text", "Save the table as UTF-8 text or CSV.")
    return text


def parse_number(cell: str) -> float | None:
    """Return the number in a cell: NaN if it is marked missing, None if it is other text."""
    if not cell or "_" in cell:  # Python alone would read 1_0 as ten.
        return None if cell else math.nan
    try:
        return float(cell)
    except ValueError:
        cell = cell.strip()
    if cell.lower() in MISSING:
        return math.nan
    if cell.lower().lstrip("+-") in (".inf", ".nan"):  # YAML's spellings
        return float(cell.replace(".", ""))
    try:
        return float(_FORTRAN.sub("e", cell.replace("\u2212", "-")))
    except ValueError:
        return None


def plain_numbers(cells: Sequence[str]) -> Floats | None:
    """Return the numbers in `cells` if `float` reads them all, which is far quicker."""
    try:
        return None if "_" in "".join(cells) else np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    """Tell whether a cell holds a number or a percentage."""
    number = parse_number(cell.removesuffix("%"))
    return number is not None and not math.isnan(number)


def natural_order(name: str) -> tuple[list[int | str], str]:
    """Return a key for sorting names by the numbers in them, so that run2 comes before run10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))], name
