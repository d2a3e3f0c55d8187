"""Bayesian calibration of simulations: from event batches to posteriors, in one store."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scanengine.errors import InputError, RunError, ScanError

if TYPE_CHECKING:
    from scanengine.api import (
        cancel,
        check,
        dry_run,
        export,
        init,
        load_emulator,
        load_study,
        log_posterior,
        make_study,
        status,
        submit,
        write_report,
    )

__all__ = [
    "InputError",
    "RunError",
    "ScanError",
    "cancel",
    "check",
    "dry_run",
    "export",
    "init",
    "load_emulator",
    "load_study",
    "log_posterior",
    "make_study",
    "status",
    "submit",
    "write_report",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, because workers import this package and need none of it."""
    if name == "__version__":
        return import_module("importlib.metadata").version("scanengine")
    if name == "plot":
        return import_module("scanengine.plot")
    if name not in __all__:
        raise AttributeError(f"module 'scanengine' has no attribute '{name}'")
    return getattr(import_module("scanengine.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
