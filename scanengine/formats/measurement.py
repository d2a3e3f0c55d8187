"""Read a measurement's file in whichever format it has."""

from dataclasses import replace
from pathlib import Path

from scanengine.errors import InputError
from scanengine.formats import campaign_csv, jetscape
from scanengine.formats.columns import to_series
from scanengine.formats.hepdata import csv_table, root_table, yaml_table
from scanengine.formats.series import Series
from scanengine.formats.table import TextFile

_BY_SUFFIX = {".yaml": yaml_table.read, ".yml": yaml_table.read, ".root": root_table.read}
_UNREAD = (".yoda", ".json", ".gz", ".tgz", ".zip", ".xls", ".xlsx", ".ods")


def is_hepdata(path: Path) -> bool:
    """Tell whether a file is in one of HEPData's formats."""
    return path.suffix.lower() in _BY_SUFFIX or csv_table.is_hepdata(TextFile.read(path))


def read_series(
    path: Path, table: str | None = None, x: str | None = None, y: str | None = None
) -> list[Series]:
    """Return every dependent variable of a table.

    `table` picks one out of a HEPData record. `x` and `y` name the columns of a plain CSV file.
    """
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix](path, table)
    if suffix in _UNREAD:
        fix = "Use HEPData's YAML, CSV or ROOT file, unpacked, or a JETSCAPE or CSV table."
        raise InputError(path, f"{suffix} files are not read", fix)
    file = TextFile.read(path)
    if csv_table.is_hepdata(file):
        return csv_table.parse(file, table)
    if jetscape.label_lines(file):
        return [jetscape.parse_data(file)]
    if campaign_csv.is_measurement(columns := file.table(lenient=True)):
        found = campaign_csv.to_measurements(columns)
    else:
        found = [to_series(columns, x, y)]
    # Its titles and comments may state a global uncertainty, as HEPData's descriptions do.
    description = file.heading(columns.header_line, columns.unit_lines())
    return [replace(series, description=description) for series in found]
