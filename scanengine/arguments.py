"""What the public functions share: from their arguments to studies, stores and submissions.

Each function imports what it needs when it is called, so that quick commands stay quick.
"""

from __future__ import annotations

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, cast

from scanengine.errors import InputError, RunError
from scanstore.integrity import StoreDamaged
from scanstore.layout import StoreBusy, StoreError, refuse_to_write_remote
from scanstore.remote import is_remote

if TYPE_CHECKING:
    from scanengine.cluster.cluster import Client
    from scanengine.cluster.companions import Companions
    from scanengine.pipeline.submission import Submission
    from scanengine.study.schema import Study

File = str | PathLike[str]

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_BEFORE_CLOSURE = ("design", "simulate")


@contextmanager
def store_errors() -> Iterator[None]:
    """Turn the errors of the store into the two that users are told to expect."""
    try:
        yield
    except (StoreBusy, StoreDamaged) as error:
        raise RunError(str(error)) from None
    except StoreError as error:
        raise InputError(*error.args) from None


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports and numba make many lasting objects, which Python's collector would visit in vain."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and max(before[0], _OBJECTS_BETWEEN_COLLECTIONS), *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


def readable(target: Study | File) -> File:
    """Return the path of a store, or its URL or zip file as it is."""
    is_address = isinstance(target, str | PathLike) and is_remote(target)
    if is_address:
        return cast(File, target)
    is_file = isinstance(target, str | PathLike) and Path(target).is_file()
    if is_file and str(target).endswith((".nc", ".tar", ".gz", ".tgz")):
        fix = "Give the store's folder, a zip file of it, or its study file."
        raise InputError(str(target), "a netCDF file or tar archive cannot be read as a store", fix)
    return store_path(target)


def store_path(target: Study | File) -> Path:
    """Return the path of a store, or of a study's default store."""
    if isinstance(target, str | PathLike):
        if not (Path(target).is_file() or Path(target, "study.yaml").is_file()):
            return Path(target)
        target = read_study(target)
    return target.path(f"{target.name}.zarr")


def read_study(path: File) -> Study:
    """Read a study without checking its analyses and design, which would slow `scan status`."""
    from scanengine.study.schema import load_study

    return load_study(Path(path, "study.yaml") if Path(path).is_dir() else Path(path))


def checked(study: Study) -> Study:
    """Check the sections that the schema leaves to the analyses and the designs."""
    from scanengine.design import read_design

    if study.analyses:
        from scanengine.analysis.registry import analysis_settings

        analysis_settings(study)
    if study.design is not None:
        read_design(study)
    return study


def submission(
    study: Study | File,
    store: File | None,
    until: str | None,
    workers: int | None,
    cluster: File | Client | None,
    accept_edits: bool = False,
    dashboard: bool = False,
    quiet: bool = False,
    redo: str | None = None,
    warn: bool = True,
    companions: Companions | None = None,
) -> Submission:
    """Check the arguments of `api.submit`, and read all that the study points to.

    If closure tests lie ahead, the `companions` start first, and import while this process does.
    """
    from scanengine.closure.warm_up import warm_up_companion
    from scanengine.cluster.cluster import Cluster

    study = read_study(study) if isinstance(study, str | PathLike) else study
    refuse_to_write_remote(store or "")
    where, path = Cluster.of(workers, cluster, dashboard), Path(store or store_path(study))
    if companions and study.closure and until not in _BEFORE_CLOSURE and not path.exists():
        companions.start(where, warm_up_companion)

    from scanengine.inputs import load_inputs
    from scanengine.pipeline.pins import pinned_versions
    from scanengine.pipeline.submission import Submission

    inputs = load_inputs(checked(study), pinned_versions(path))
    for warning in inputs.warnings if warn else ():
        logging.getLogger("scanengine").warning("warning: %s", warning)
    return Submission(inputs, path.resolve(), where, until, accept_edits, quiet, redo)
