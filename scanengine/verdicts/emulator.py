"""Whether the emulator's errors, and the intervals that follow from them, can be trusted."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import xarray as xr

from scanengine.closure.criteria import coverage_by_parameter, describe_pulls
from scanengine.figures.page import Finding, listed
from scanengine.figures.results import Results

_JUDGED = ("quantity", "coverage", "error")
_WIDTHS = ("pull_width", "robust_pull_width", "spoilt_share")
_PULL_WIDTHS = (0.8, 1.25)
_NEGLIGIBLE_COST = 0.02  # in ln Z; no interval then widens by more than 2%
_BEST_FIT_WIDTH = 2.0  # the bins of one point move together, so this is like a single pull


def coverage(results: Results) -> Iterator[Finding]:
    if "closure" not in results:
        yield Finding("Coverage", "Not tested: the store holds no closure tests.")
        return
    table = results["closure"]
    judged = coverage_by_parameter(table, results["closure/chosen"], table.attrs["replicas"])
    shares = {
        name: f"{name} {value:.1%} ± {error:.1%}"
        for name, value, error in zip(*(judged[k].values for k in _JUDGED), strict=True)
    }
    passes, folds = bool(judged["passes"].all()), table.sizes["point"]
    among = f" of {most}" if (most := table.attrs.get("possible_folds", folds)) > folds else ""
    text = f"Closure tests on {folds}{among} held-out points: "
    text += f"the 90% intervals {'pass' if passes else 'fail'} the check."
    if judged["coverage"].notnull().any():
        text += f" They held the truth in {float(judged['coverage'].mean()):.1%} of the cases."
    for side, wrong in (("rarely", judged["coverage"] < 0.9), ("often", judged["coverage"] > 0.9)):
        if names := judged["quantity"].values[(wrong & ~judged["passes"]).values].tolist():
            text += f" They held it too {side} for {listed([shares[name] for name in names])}."
    if not table.attrs["replicas"]:
        text += " The pseudo-data had no noise, so this is a weak test."
    yield Finding("Coverage", text, "fine" if passes else "check")


def hold_out(results: Results) -> Iterator[Finding]:
    attrs, stored = results["emulator"].attrs, results["holdout"]
    # A store of release 0.1.0 has only the pulls themselves.
    pulls = stored if "spoils" in stored else describe_pulls(stored["pull"].values)
    width, robust, share = (pulls.attrs[key] for key in _WIDTHS)
    low, high = _PULL_WIDTHS
    verdict: Literal["fine", "check", ""] = "check"
    if not low <= width <= high:
        meaning = f"so its errors are too {'small' if width > high else 'large'}"
        if _is_negligible(results, width) and not pulls["spoils"].any():
            verdict, meaning = "fine", f"{meaning}, but they are negligible beside the data's"
    elif share > 0.5:
        meaning = "but its errors are too small at a few points and too large at the others"
    elif stored.attrs["kind"] == "closed form":
        verdict, meaning = "", "but nothing was refitted for them, so they may flatter it"
    else:
        verdict, meaning = "fine", "so its errors are about right"
    text = f"Hold-out pulls have a width of {width:.2f}, {meaning}."
    text += f" Their robust width is {robust:.2f}."
    if len(points := np.flatnonzero(pulls["spoils"].values)):
        worst = points[np.argsort(-pulls["point_width"].values[points])].tolist()
        text += f" These points make {share:.0%} of the squared pulls: {listed(worst)}."
    text += f" Method {attrs['method']}, kernel {attrs['kernel']}, components: {attrs['n_pc']}."
    if "log" in results["emulator"] and (count := int(results["emulator"]["log"].values.sum())):
        text += f" Bins emulated as logarithms: {count}."
    yield Finding("Emulator", f"{text} {attrs['choice']}", verdict)


def _is_negligible(results: Results, width: float) -> bool:
    """Tell whether the emulator's error, raised to its true size, leaves the fit as it is."""
    cost = results["evidence"].get("emulator_cost") if "evidence" in results else None
    return cost is not None and float(cost) * max(1, width) ** 2 < _NEGLIGIBLE_COST


def best_fit(results: Results) -> Iterator[Finding]:
    width = results["verification"].attrs["pull_width"]
    text = f"Against new events at the best fit, the emulator's pulls have a width of {width:.2f}."
    yield Finding("Best fit", text, "fine" if width <= _BEST_FIT_WIDTH else "check")


def chosen_setting(results: Results) -> xr.Dataset | None:
    """Return the chosen setting's part of the tables, or None if it lies outside their grid."""
    table = results["closure"]
    at = {"kernel": table.attrs["chosen_kernel"], "n_pc": table.attrs["chosen_n_pc"]}
    inside = all(value in table[key].values for key, value in at.items())
    return table.sel(at | {"subset": "all"}) if inside else None
