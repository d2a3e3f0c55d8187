"""The numbers behind the verdicts on the hold-out and on coverage."""

import numpy as np
import xarray as xr
from scipy.special import ndtri

from scanengine.arrays import Bools, Floats

NOMINAL = 0.9  # the level of the intervals that are judged


def point_widths(pull: Floats) -> Floats:
    """Return the root mean square of each point's pulls (point, bin), or NaN if it has none."""
    count = np.isfinite(pull).sum(axis=1)
    return np.asarray(np.sqrt(np.nansum(pull**2, axis=1) / np.where(count > 0, count, np.nan)))


def spoiling_width(pull: Floats) -> float:
    """Return the width beyond which a point spoils the (point, bin) pulls.

    It is three, or what chance gives one of so many points in 5% of all campaigns. A point's bins
    move together, so its width is judged like a single pull.
    """
    return float(max(3, -ndtri(0.025 / len(pull))) * max(_robust_width(pull), 1))


def _robust_width(pull: Floats) -> float:
    return float(np.nanmedian(np.abs(pull)) / ndtri(0.75))


def describe_pulls(pull: Floats, spoils: Bools | None = None) -> xr.Dataset:
    """Return the widths of the pulls, and the points that spoil them; by default, all wide ones."""
    square, point_width = np.nansum(pull**2, axis=1), point_widths(pull)
    spoils = point_width > spoiling_width(pull) if spoils is None else spoils
    return xr.Dataset(
        {"point_width": ("point", point_width), "spoils": ("point", spoils)},
        attrs={
            "pull_width": float(np.sqrt(square.sum() / np.isfinite(pull).sum())),
            "robust_pull_width": _robust_width(pull),
            "spoilt_share": float(square[spoils].sum() / max(square.sum(), 1e-300)),
        },
    )


def coverage_by_parameter(table: xr.Dataset, chosen: xr.Dataset, replicas: int) -> xr.Dataset:
    """Judge the 90% intervals of each free parameter, from the groups /closure and its /chosen.

    The limit is such that honest intervals fail somewhere in 5% of all studies (Bonferroni).
    """
    at = {"quantity": table["parameter"].values, "level": NOMINAL}
    value, error = (chosen[f"quantity_coverage{end}"].sel(at) for end in ("", "_error"))
    limit = -ndtri(0.025 / value.size) * error
    fails = (value < NOMINAL - limit) | ((value > NOMINAL + limit) & (replicas > 0))
    return xr.Dataset({"coverage": value, "error": error, "passes": ~fails & value.notnull().any()})
