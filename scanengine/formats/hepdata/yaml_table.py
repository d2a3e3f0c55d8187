"""HEPData's YAML: a data file, or a submission that names its tables."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from yaml import MappingNode, Node

from scanengine.errors import InputError
from scanengine.formats.hepdata.common import choose_table, distinct
from scanengine.formats.series import (
    IndependentVariable,
    Series,
    Uncertainty,
    parse_values,
)
from scanengine.formats.text import quoted, read_text
from scanengine.formats.yaml_loader import as_list, as_mapping, as_text, compose, error_at

MAX_BYTES = 64 * 2**20
_ERROR_KEYS = {"asymerror"}, {"asymerror", "label"}, {"symerror"}, {"symerror", "label"}


def read(path: Path, table: str | None = None) -> list[Series]:
    """Return the dependent variables of the file's only table, or of the one named `table`."""
    tables, comment = _tables(path)
    if len(tables) == 1 and "name" not in tables[0]:
        chosen = tables[0]
    else:
        chosen = choose_table(path, {as_text(t.get("name")): t for t in tables}, table)
    description: str | None = as_text(chosen.get("description"))
    if "name" not in chosen and "description" not in chosen:
        description, comment = _words_beside(path)
    if "dependent_variables" not in chosen:
        path = path.with_name(Path(as_text(chosen["data_file"])).name or "data_file")
        chosen = next(iter(_tables(path)[0]), {})
    axes = tuple(_axis(as_mapping(node)) for node in as_list(chosen.get("independent_variables")))
    if not (variables := as_list(chosen.get("dependent_variables"))):
        raise InputError(path, "the table has no dependent variable", "Check that it is complete.")
    found = (_series(node, axes) for node in variables)
    return [replace(series, description=description, comment=comment) for series in found]


def _words_beside(path: Path) -> tuple[str | None, str]:
    """Return what the submission.yaml in a data file's folder says of it, and of its record."""
    with suppress(OSError):
        for submission in path.parent.iterdir():
            if submission.name.lower() in ("submission.yaml", "submission.yml"):
                status = submission.stat()
                descriptions, comment = _words(submission, status.st_mtime_ns, status.st_size)
                if path.name in descriptions:
                    return descriptions[path.name], comment
    return None, ""


@lru_cache(maxsize=8)
def _words(submission: Path, *stamp: int) -> tuple[dict[str, str], str]:
    """Read a submission once for all its tables, and again when the file's `stamp` changes."""
    tables, comment = _tables(submission)
    return {as_text(t.get("data_file")): as_text(t.get("description")) for t in tables}, comment


def _tables(path: Path) -> tuple[list[dict[str, Node]], str]:
    """Return the documents that hold a table or name the file of one, and the record's comment."""
    roots = compose(read_text(path, MAX_BYTES), path)
    documents = [as_mapping(root) for root in roots if isinstance(root, MappingNode)]
    comment = " ".join(as_text(d["comment"]) for d in documents if "comment" in d)
    return [d for d in documents if "dependent_variables" in d or "data_file" in d], comment


def _title(header: dict[str, Node]) -> str:
    name, units = as_text(header.get("name")), as_text(header.get("units"))
    return f"{name} [{units}]" if units else name


def _axis(variable: dict[str, Node]) -> IndependentVariable:
    points = map(as_mapping, as_list(variable.get("values")))
    cells = [[as_text(point.get(key)) for key in ("value", "low", "high")] for point in points]
    return IndependentVariable.parse(_title(as_mapping(variable.get("header"))), cells)


def _series(node: Node, axes: tuple[IndependentVariable, ...]) -> Series:
    variable = as_mapping(node)
    name, rows = _title(as_mapping(variable.get("header"))), as_list(variable.get("values"))
    for axis in axes:
        if len(axis.value) != len(rows):
            counts = f"{len(rows)} values, but {quoted(axis.name)} has {len(axis.value)}"
            raise error_at(node, f"{quoted(name)} has {counts}")
    points = [_entries(row, {"value"}, {"value", "errors"}) for row in rows]
    value, text = parse_values([as_text(point["value"]) for point in points])
    cells: dict[str, tuple[list[str], list[str]]] = {}
    absent: dict[str, set[int]] = {}
    for i, point in enumerate(points):
        errors = list(map(_error, as_list(point.get("errors"))))
        for label, (_, up, down) in zip(distinct([e[0] for e in errors]), errors, strict=True):
            if label not in cells:
                cells[label] = ["0"] * len(points), ["0"] * len(points)
                absent[label] = set(range(len(points)))
            absent[label].remove(i)
            cells[label][0][i], cells[label][1][i] = up, down
    uncertainties = tuple(
        replace(Uncertainty.parse(k, *sides, value, "hepdata"), absent=frozenset(absent[k]))
        for k, sides in cells.items()
    )
    notes = map(as_mapping, as_list(variable.get("qualifiers")))
    qualifiers = tuple((_title(note), as_text(note.get("value"))) for note in notes)
    lines = [row.start_mark.line + 1 for row in rows]
    return Series(name, axes, value, uncertainties, lines, qualifiers, text=text)


def _entries(node: Node, *allowed: set[str]) -> dict[str, Node]:
    """Return a mapping that has one of the allowed sets of keys: a typo would drop an error."""
    entries = as_mapping(node)
    if entries.keys() not in allowed:
        fix = f"HEPData's format has {' and '.join(sorted(allowed[-1]))}."
        raise error_at(node, f"the keys here are {sorted(entries)}", fix)
    return entries


def _error(node: Node) -> tuple[str, str, str]:
    """Return an error's label, and the cells of its upward and downward shifts."""
    error = _entries(node, *_ERROR_KEYS)
    label = as_text(error.get("label"))
    if "symerror" in error:
        size = as_text(error["symerror"]).strip().removeprefix("+")
        if size[:1].isdigit() or size[:1] == ".":
            return label, size, "-" + size
        return label, size, size.lstrip("-\u2212")
    sides = _entries(error["asymerror"], set(), {"plus"}, {"minus"}, {"plus", "minus"})
    return label, as_text(sides.get("plus")), as_text(sides.get("minus"))
