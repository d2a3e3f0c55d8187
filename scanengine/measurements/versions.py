"""One version for all the tables that a study takes from a HEPData record."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from scanengine.formats.hepdata import download
from scanengine.study.observables import TableLocation

if TYPE_CHECKING:
    from scanengine.study.schema import Study

TABLE_SETTINGS = ("data", "covariance", "correlation")


def with_versions(study: "Study", pinned: Mapping[str, Collection[int]]) -> "Study":
    """Return the study with the `version` of each of its HEPData tables filled in.

    A record's version is the one that the study gives to any of its tables, or else the one that
    is `pinned` in the store, or else the server's latest.
    """
    records: dict[str, dict[tuple[str, str], TableLocation]] = {}
    for key, entry in study.observables.items():
        for setting in TABLE_SETTINGS:
            table = getattr(entry, setting)
            if table is not None and table.hepdata and not study.observable(key).skip:
                records.setdefault(table.hepdata, {})[key, setting] = table
    observables = dict(study.observables)
    for record, tables in records.items():
        versions = {t.version for t in tables.values() if t.version} or {*pinned.get(record, ())}
        if len(versions) > 1:
            listed = ", ".join(map(str, sorted(versions)))
            found = f"the tables of {record} have the versions {listed}"
            raise study.error(("observables", *list(tables)[-1]), found, "Give all one `version`.")
        first = min((table.table or "" for table in tables.values()), key=download.needs_version)
        version = versions.pop() if versions else download.fetch(record, first).version
        for (key, setting), table in tables.items():
            exact = table.model_copy(update={"version": version})
            observables[key] = observables[key].model_copy(update={setting: exact})
    return study.model_copy(update={"observables": observables}) if records else study
