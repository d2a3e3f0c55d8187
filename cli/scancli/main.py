"""The commands. Exit status: 0 done, 1 failed, 2 bad input."""

import gc
import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import scanengine
from scancli import text
from scanengine import api
from scanengine.errors import ScanError, Stopped
from scanengine.pipeline.status import Status

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Study = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")]
Store = Annotated[str, typer.Argument(metavar="STORE", help="A store, zip, URL or study file.")]
Workers = Annotated[int | None, typer.Option(help="Processes on this machine; default: all cores.")]

_WATCH_SECONDS = 2.0


def _print_version(asked: bool) -> None:
    if asked:
        print(f"scanengine {scanengine.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Calibrate a simulation against measurements."""


@app.command()
def init(
    template: Annotated[str, typer.Argument(help="toy, tables, jets, jetscape or command.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
) -> None:
    """Write a commented study and the files it needs."""
    print(f"Wrote {api.init(template, folder)}")


@app.command()
def check(study: Study, workers: Workers = None) -> None:
    """Validate a study, try its simulator, and project CPU hours and disk."""
    findings = api.check(study, workers=workers)
    print(text.findings(findings))
    raise typer.Exit(1 if findings.problems else 0)


@app.command()
def submit(
    study: Study,
    store: Annotated[str | None, typer.Option(help="Default: NAME.zarr beside the study.")] = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="The last stage.")] = None,
    redo: Annotated[
        str | None, typer.Option(metavar="STAGE", help="Compute it and the later stages again.")
    ] = None,
    workers: Workers = None,
    cluster: Annotated[str | None, typer.Option(metavar="PROFILE", help="Where to run.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Stay until a SLURM run ends.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the jobs and tasks.")] = False,
    accept_edits: Annotated[
        bool, typer.Option("--accept-edits", help="Vouch that edited files give the same events.")
    ] = False,
    dashboard: Annotated[bool, typer.Option("--dashboard", help="Serve Dask's dashboard.")] = False,
    as_driver: Annotated[bool, typer.Option("--as-driver", hidden=True)] = False,
) -> None:
    """Run a study: only what its store lacks."""
    if dry_run:
        print(
            api.dry_run(
                study, store, until=until, redo=redo, cluster=cluster, accept_edits=accept_edits
            )
        )
        return
    try:
        if as_driver and store and cluster:
            api.drive(study, store, until, cluster, dashboard)
            return
        state = api.submit(
            study, store, until=until, redo=redo, workers=workers, cluster=cluster,
            accept_edits=accept_edits, dashboard=dashboard,
        )  # fmt: skip
    except KeyboardInterrupt:
        raise Stopped from None
    state = _watch(state.store) if wait and state.is_active else state
    print(text.status(state))
    raise typer.Exit(1 if state.state in ("failed", "stopped") else 0)


@app.command()
def status(
    store: Store,
    as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Follow until the run ends.")] = False,
) -> None:
    """Show stages, batches, jobs and failures."""
    state = _watch(store) if watch else api.status(store)
    print(json.dumps(asdict(state), indent=2) if as_json else text.status(state))


@app.command()
def report(
    stores: Annotated[list[str], typer.Argument(metavar="STORE...", help="Several are compared.")],
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: NAME-report.")
    ] = None,
    corner: Annotated[
        str, typer.Option(metavar="A,B,...", help="The quantities of the corner plots.")
    ] = "",
) -> None:
    """Write one HTML page, with figures and tables beside it."""
    quantities = corner.replace(",", " ").split()
    print(f"Wrote {api.write_report(*stores, output=output, corner=quantities)}")


@app.command()
def cancel(store: Store) -> None:
    """Stop the driver and its jobs, keeping all finished work."""
    print("Stopped. Submit again to resume." if api.cancel(store) else "Nothing was running.")


@app.command()
def export(
    store: Store,
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    events: Annotated[
        bool | None, typer.Option(help="Write kept events as HepMC3; default: if they are few.")
    ] = None,
    point: Annotated[
        list[int] | None, typer.Option(help="Only this point's events and pp's; may be repeated.")
    ] = None,
) -> None:
    """Write the design and predictions as JETSCAPE tables, and kept events as HepMC3.

    If DIR ends in .nc, write the whole store as that one netCDF file.
    """
    print(f"Wrote {api.export(store, folder, events=events, points=point or ())}")


def _watch(store: str) -> Status:
    """A terminal is redrawn; a log gets a line for each change."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, last = Console(stderr=True), ""
    with Live(console=console, transient=True) as screen:
        while (state := api.status(store)).is_active:
            if console.is_terminal:
                screen.update(Text(text.status(state)))
            elif last != (last := text.headline(state)):
                print(last, file=sys.stderr)
            time.sleep(_WATCH_SECONDS)
    return state


def main() -> None:
    # Its idle threads would spin on the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="scan")
    except ScanError as error:
        print(text.printable(f"error: {error}"), file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # The last collection would visit every object of every imported library.
