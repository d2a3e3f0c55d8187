"""What HEPData's three formats have in common."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from scanengine.errors import InputError
from scanengine.formats.text import quoted

T = TypeVar("T")


def squeeze(name: str) -> str:
    """Drop what HEPData's formats spell differently: case, spaces and underscores."""
    return "".join(name.split()).replace("_", "").lower()


def file_stem(table: str) -> str:
    """Return a table's name as it stands in the names of HEPData's files."""
    return re.sub(r"[\s/]", "_", re.sub(r"[$\\\0]", "", table))


def _loosely(table: str) -> str:
    """Reduce a name to what all formats keep of it. 'Table 1 1' does not become 'Table 11'."""
    return re.sub(r"(?<!\d)_|_(?!\d)", "", file_stem(table).replace("-", "_")).lower()


def choose_table(path: Path, tables: Mapping[str, T], table: str | None) -> T:
    """Return the table of that name, or the only one."""
    for spelling in (str, file_stem, _loosely):
        names = [name for name in tables if table is None or spelling(name) == spelling(table)]
        if len(names) == 1:
            return tables[names[0]]
    listing = ", ".join(map(quoted, list(tables)[:40])) + (", ..." if len(tables) > 40 else "")
    if not tables:
        raise InputError(path, "the file holds no HEPData table", "Check that it is complete.")
    found = f"it holds {len(tables)} tables" if table is None else f"it has no {quoted(table)}"
    raise InputError(path, found, f"Choose one with `table:` from {listing}.")


def distinct(labels: Sequence[str]) -> list[str]:
    """Call unlabelled errors 'error', and number the repeats of a label from 2."""
    named = [label.strip() or "error" for label in labels]
    if len(set(named)) == len(named):
        return named
    return [
        f"{label}_{count + 1}" if (count := named[:i].count(label)) else label
        for i, label in enumerate(named)
    ]
