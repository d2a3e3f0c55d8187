"""What the `scan` command does, for scripts and notebooks.

A study file, or the folder of a `study.yaml`, may stand wherever a study or a store is asked for.
A store that is only read may also be a zip file or a URL.
Mistakes in the input raise `InputError`, and work that cannot be finished raises `RunError`.
Each function imports what it needs when it is called, so that quick commands stay quick.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scanengine.arguments import (
    File,
    checked,
    rare_collections,
    read_study,
    readable,
    store_errors,
    store_path,
    submission,
)
from scanengine.errors import InputError, suggest
from scanengine.pipeline import status as store_status
from scanengine.pipeline.status import Status

if TYPE_CHECKING:
    from scanengine.cluster.cluster import Client
    from scanengine.emulation.regressor import Regressor
    from scanengine.inference.density import LogPosterior
    from scanengine.pipeline.check import CheckResult
    from scanengine.study.schema import Study

_WAIT_SECONDS = 2.0


@rare_collections()
def load_study(path: File) -> Study:
    """Read a study file and check its keys.

    Args:
        path: The study file, or the folder of a `study.yaml`.

    Returns:
        The study, which every other function takes in place of a file.

    Raises:
        InputError: A key is unknown or has a wrong value. The message gives its line.
    """
    return checked(read_study(path))


@rare_collections()
def make_study(settings: Mapping[str, Any], folder: File = ".") -> Study:
    """Make a study in Python, without a file, and check its keys.

    Args:
        settings: The keys of a study file, as nested dictionaries. The simulator's `function` may
            be the function itself.
        folder: The folder at which paths in the settings start, and in which the store is made.

    Returns:
        The study, which every other function takes in place of a file.

    Examples:
        >>> def line(params, events, rng):
        ...     return {"y": [2 * params["slope"]]}
        >>> study = make_study({
        ...     "name": "line", "parameters": {"slope": {"range": [0, 1]}}, "design": {"points": 5},
        ...     "simulator": {"kind": "python", "function": line},
        ...     "sampling": {"batches": 1, "events": 1},
        ... })
        >>> submit(study, until="simulate", quiet=True).batches["done"]
        5
    """
    from scanengine.study.schema import make_study

    return checked(make_study(settings, folder))


def init(template: str, folder: File = ".") -> Path:
    """Write a commented study and the files that it needs, as a starting point for your own.

    Args:
        template: One of `toy`, `tables`, `command`, `jetscape` and `jets`, or a plug-in's.
        folder: Where to write. It is made if need be, and must not hold a `study.yaml` yet.

    Returns:
        The path of the new `study.yaml`.
    """
    from scanengine.plugins import registered

    if template not in (templates := registered("templates")):
        raise InputError("init", f"there is no template '{template}'", suggest(template, templates))
    if (study := Path(folder, "study.yaml")).exists():
        raise InputError(study, "already exists", "Choose another folder.")
    try:
        study.parent.mkdir(parents=True, exist_ok=True)
        templates[template].load()(study.parent)
    except OSError as error:
        raise InputError(error.filename, str(error.strerror), "Choose another folder.") from None
    return study


@rare_collections()
@store_errors()
def submit(
    study: Study | File,
    store: File | None = None,
    *,
    until: str | None = None,
    redo: str | None = None,
    workers: int | None = None,
    cluster: File | Client | None = None,
    wait: bool = False,
    accept_edits: bool = False,
    dashboard: bool = False,
    quiet: bool = False,
) -> Status:
    """Run a study, computing only what its store still lacks.

    If some batches fail while the rest go on, the state is `failed` and nothing is raised.

    Args:
        study: The study to run.
        store: Where the results go. The default is NAME.zarr beside the study.
        until: The last stage to run.
        redo: A stage to compute again, with all later ones. No events are discarded.
        workers: The number of processes on this machine. The default is one for each core.
        cluster: A cluster profile, or a `distributed.Client` of yours, which stays open. On SLURM,
            the call returns once the driver is queued.
        wait: Whether to stay until a SLURM run has ended.
        accept_edits: Vouches that edits of the simulator's files change no result.
        dashboard: Whether to serve Dask's dashboard.
        quiet: Whether to hide the progress bars.

    Returns:
        The store's `Status`. Read its `warnings` before you quote a result.

    Raises:
        InputError: The study has a mistake, or a change that would invalidate the stored events.
        RunError: The work could not be finished. What was finished is stored.

    Examples:
        >>> submit(init("toy", "toy"), until="design", quiet=True).stages
        {'design': 'done'}
    """
    from scanengine.cluster.companions import Companions

    with Companions() as companions:
        options = accept_edits, dashboard, quiet, redo
        work = submission(study, store, until, workers, cluster, *options, companions=companions)
        if work.cluster.queues_driver:
            work.enqueue()
        else:
            work.run(companions)
    while (state := status(work.store)).is_active and wait:
        time.sleep(_WAIT_SECONDS)
    return state


@store_errors()
def drive(study: File, store: File, until: str | None, cluster: File, dashboard: bool) -> None:
    """Run a study from inside the driver's SLURM job."""
    from scanengine.pipeline.submission import Submission
    from scanengine.pipeline.submitted import recall

    inputs, where, scripts = recall(Path(store), Path(study), Path(cluster), dashboard)
    Submission(inputs, Path(store), where, until).run_as_job(scripts)


@store_errors()
def dry_run(
    study: Study | File,
    store: File | None = None,
    *,
    until: str | None = None,
    redo: str | None = None,
    cluster: File | None = None,
    accept_edits: bool = False,
) -> str:
    """Describe what `submit` would do, without changing anything.

    The arguments `study`, `store`, `until`, `redo`, `cluster` and `accept_edits` are those of
    `submit`, and whatever `submit` would refuse before its first batch is refused here too.

    Returns:
        A text with the stages to run, the number of batches and any job scripts.
    """
    return submission(study, store, until, None, cluster, accept_edits, redo=redo).outline()


@store_errors()
def check(study: Study | File, *, workers: int | None = None, quiet: bool = False) -> CheckResult:
    """Validate a study, try its simulator on this machine, and project the cost of a full run.

    Args:
        study: The study to check. Its store is left untouched.
        workers: The number of processes. The default is one for each core.
        quiet: Whether to hide the progress bars.

    Returns:
        A `CheckResult`. A faulty simulator raises nothing, but is named in its `problems`.
    """
    from scanengine.pipeline.check import check

    work = submission(study, None, None, workers, None, warn=False)  # The result has them.
    return check(work.inputs, work.cluster, quiet)


@store_errors()
def status(store: Study | File) -> Status:
    """Tell how far a study has come. This is quick, and does not disturb a run.

    Args:
        store: The store, a zip file or URL of it, or the study that made it.

    Returns:
        The store's `Status`.
    """
    return store_status.status(readable(store))


@store_errors()
def cancel(store: Study | File) -> bool:
    """Stop a run and its cluster jobs. All finished work is kept, and `submit` resumes it.

    Args:
        store: The store, or the study that made it.

    Returns:
        Whether anything was running.
    """
    return store_status.cancel(store_path(store))


@rare_collections()
@store_errors()
def write_report(
    *stores: Study | File, output: File | None = None, corner: Sequence[str] = ()
) -> Path:
    """Write the report of one store, or a comparison of several, with its figures and tables.

    Args:
        *stores: The stores, zip files or URLs of them, or the studies that made them.
        output: The report's folder. The default is NAME-report beside the first store, or in the
            current folder for a URL.
        corner: The parameters and derived quantities of the corner plots, in their order.

    Returns:
        The path of the report's `index.html`.
    """
    from scanengine.report.page import write

    paths = [readable(store) for store in stores]
    first = Path(
        paths[0]
        if "://" not in str(paths[0])
        else str(paths[0]).split("?")[0].rstrip("/").split("/")[-1]
    )
    name = (
        first.name.removesuffix(".zip").removesuffix(".zarr") if len(paths) == 1 else "comparison"
    )
    return write(paths, Path(output) if output else first.with_name(f"{name}-report"), corner)


@store_errors()
def export(
    store: Study | File, output: File, *, events: bool | None = None, points: Sequence[int] = ()
) -> Path:
    """Write a store's design, predictions and data as JETSCAPE tables, for other programs.

    Args:
        store: The store, a zip file or URL of it, or the study that made it.
        output: The folder for the tables. If it ends in .nc, the whole store is written as that
            one netCDF file instead.
        events: Whether kept events are written too, as HepMC3. By default they are, up to 20 MB.
        points: The design points whose events are wanted, beside those of pp. By default all.

    Returns:
        The path of `output`.
    """
    if Path(output).suffix.lower() == ".nc":
        from scanstore import to_netcdf

        return to_netcdf(readable(store), output)
    from scanengine.report.event_export import EventExport
    from scanengine.report.export import write

    path, is_asked = readable(store), bool(events or points)
    kept = None if events is False else EventExport(path, Path(output), points, is_asked)
    write(path, Path(output))
    if kept and (note := kept.write()):
        print(note, file=sys.stderr)
    return Path(output)


@store_errors()
def load_emulator(store: Study | File) -> Regressor:
    """Load a store's emulator, to predict the observables at any values of the parameters.

    Args:
        store: The store, a zip file or URL of it, or the study that made it.

    Returns:
        A fitted scikit-learn `Regressor`. It takes physical parameters, by name or in the study's
        order, and predicts the bins in the order of the store's `/predictions`.

    Examples:
        >>> _ = submit(init("command", "example"), until="emulate", quiet=True)
        >>> value, std = load_emulator("example").predict([[0.8, 0.4]], return_std=True)
    """
    from scanengine.pipeline.stored_emulator import load_regressor

    return load_regressor(readable(store))


@store_errors()
def log_posterior(store: Study | File) -> LogPosterior:
    """Load a store's log posterior density, so that any other sampler can work on it.

    Args:
        store: The store, a zip file or URL of it, or the study that made it.

    Returns:
        A `LogPosterior`, which maps (n, d) physical values of the free parameters to (n,).
    """
    from scanengine.pipeline.density import log_posterior

    return log_posterior(readable(store))
