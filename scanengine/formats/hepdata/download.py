"""Tables named by their HEPData record, fetched once for each version and then read from a cache.

A download is a folder RECORD/vN/NAME-HASH that holds the table and a submission.yaml with its
description. Files that users save by hand lie directly in the cache, under HEPData's names.
"""

import json
import logging
import os
import re
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from scanengine.errors import InputError
from scanengine.formats.hepdata import csv_table, yaml_table
from scanengine.formats.hepdata.common import file_stem
from scanengine.formats.hepdata.request import NotFound, Unreachable, get
from scanengine.formats.table import TextFile

DEFAULT_URL = "https://www.hepdata.net"
# HEPData's own names for downloads, so that a file saved by a browser can go into the cache.
FILE_NAME = re.compile(r"HEPData-(ins\d+)(?:-v(\d+))?-(.+)\.(yaml|csv|root)")
_PREFERENCE = ("yaml", "csv", "root")
_MOST_VERSIONS = 20

_log = logging.getLogger(__name__)


class Cached(NamedTuple):
    """A table's file in the cache, and the version of its record if that is known."""

    path: Path
    version: int | None


def cache_folder() -> Path:
    """Return the folder in which downloaded tables are kept."""
    if folder := os.environ.get("SCAN_HEPDATA_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scanengine/hepdata"


def needs_version(table: str) -> bool:
    """Tell whether the server would take the end of this name, as in 'Fig 3/4', for a version."""
    return bool(re.search(r"/\d+$", table))


def fetch(record: str, table: str, version: int | None = None) -> Cached:
    """Return the table's file in the cache. Without `version`, the server says which is latest."""
    if version is not None:
        return _look_up(record, table, version) or _download(record, table, version)
    try:
        found = _newest(record, table) if needs_version(table) else _download(record, table, None)
    except Unreachable as error:
        if (offline := _offline(record, table)) is None:
            raise
        edition = f"version {offline.version}" if offline.version else "copy"
        _log.warning("warning: %s. The cache's %s of %s is used.", error.found, edition, record)
        return offline
    if found.version and os.access(cache_folder() / record, os.W_OK):
        (cache_folder() / record / f"latest-{found.version}").touch()
    return found


def _folder(record: str, table: str, version: int | None) -> Path:
    """The hash keeps names apart that differ only in case or punctuation, on any file system."""
    name = f"{file_stem(table)[:50]}-{sha256(table.encode()).hexdigest()[:10]}"
    return cache_folder() / record / f"v{version or ''}" / name


def _saved_by_hand(record: str, table: str) -> list[Cached]:
    files, stem = [], file_stem(table)
    for path in cache_folder().glob(f"HEPData-{record}-*"):
        match = FILE_NAME.fullmatch(path.name)
        # HEPData lets a name drop all its spaces.
        if match and (match[3] == "root" or stem in (match[3], match[3].replace("_", ""))):
            order = match[3] != stem, _PREFERENCE.index(match[4])
            files.append((order, path.name, Cached(path, int(match[2]) if match[2] else None)))
    return [cached for *_, cached in sorted(files)]


def _look_up(record: str, table: str, version: int | None) -> Cached | None:
    own = [Cached(path, version) for path in _folder(record, table, version).glob("HEPData-*")]
    return next((c for c in own + _saved_by_hand(record, table) if c.version == version), None)


def _offline(record: str, table: str) -> Cached | None:
    """Take the version that the server last called the latest, or the one saved by hand."""
    seen = [int(path.name[7:]) for path in (cache_folder() / record).glob("latest-[0-9]*")]
    versions = {max(seen)} if seen else {c.version for c in _saved_by_hand(record, table)}
    if len(versions := versions - {None}) > 1:
        found = f"the cache holds the versions {', '.join(sorted(map(str, versions)))}"
        raise InputError(f"HEPData {record}, {table}", found, "Name one, with `version:`.")
    return _look_up(record, table, next(iter(versions), None))


def _newest(record: str, table: str) -> Cached:
    """Ask for one version after another, until the table has been found and is then missing."""
    found = None
    for version in range(1, _MOST_VERSIONS + 1):
        try:
            found = _download(record, table, version)
        except NotFound:
            if found:
                return found
    where = f"HEPData {record}, {table}"
    raise InputError(where, "its latest version was not found", "Check the name; give `version:`.")


def _server() -> str:
    return os.environ.get("SCAN_HEPDATA_URL", DEFAULT_URL).rstrip("/")


def _url(record: str, table: str, version: int | None, form: str) -> str:
    edition = f"{version}/" if version else ""
    return f"{_server()}/download/table/{record}/{quote(table)}/{edition}{form}"


def _download(record: str, table: str, wanted: int | None) -> Cached:
    url, cache = _url(record, table, wanted, "yaml"), cache_folder()
    advice = (
        "Check the record, table and version. If this machine is offline, give `version:` and save "
        f"the table's YAML under HEPData's name for it in {cache}, or name a file with `file:`."
    )
    content, name = get(url, yaml_table.MAX_BYTES, advice)
    stated = re.match(r"HEPData-ins\d+-v(\d+)", name)
    version = int(stated[1]) if stated else wanted
    if wanted not in (None, version):
        raise InputError(url, f"the answer is version {version}, not {wanted}", advice)
    folder = _folder(record, table, version)
    path = folder / f"HEPData-{record}{f'-v{version}' if version else ''}-table.yaml"
    if path.is_file() and path.read_bytes() == content:
        return Cached(path, version)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            partial, submission = Path(scratch, path.name), Path(scratch, "submission.yaml")
            partial.write_bytes(content)
            try:
                yaml_table.read(partial)
            except InputError:  # HEPData answers an unknown table with a web page and status 200.
                raise NotFound(url, "the answer is not a HEPData table", advice) from None
            description = _description(_url(record, table, version, "csv"), Path(scratch), advice)
            entry = {"name": table, "data_file": path.name, "description": description}
            entry["comment"] = _comment(record, version, advice)
            submission.write_text(json.dumps(entry, ensure_ascii=False), encoding="utf-8")
            folder.mkdir(parents=True, exist_ok=True)
            for file in (partial,) if description is None else (submission, partial):
                file.replace(folder / file.name)
    except OSError as error:
        fix = "Set SCAN_HEPDATA_CACHE to a folder that you can write to."
        raise InputError(str(cache), f"the cache cannot be written ({error})", fix) from None
    return Cached(path, version)


def _description(url: str, scratch: Path, advice: str) -> str | None:
    """Take the description, which may state an uncertainty, from the CSV: the YAML lacks it."""
    try:
        (scratch / "table.csv").write_bytes(get(url, yaml_table.MAX_BYTES, advice)[0])
    except NotFound:
        return None
    file = TextFile.read(scratch / "table.csv")
    return csv_table.description(file) if csv_table.is_hepdata(file) else None


def _comment(record: str, version: int | None, advice: str) -> str:
    """Take the record's comment, which may state an uncertainty of all its tables."""
    edition = f"&version={version}" if version else ""
    url = f"{_server()}/record/{record}?format=json&light=true{edition}"
    try:
        answer = json.loads(get(url, yaml_table.MAX_BYTES, advice)[0])
        return str(answer["record"]["data_abstract"] or "")
    except (InputError, ValueError, LookupError, TypeError):  # A mirror may serve tables alone.
        _log.warning("warning: %s came without its comment. Does that state an error?", record)
        return ""
