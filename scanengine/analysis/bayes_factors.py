"""Bayes factors between stores, with the uncertainty that their emulators bring."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.page import Finding, Models, listed
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Rounded, Table
from scanengine.inference.assembly import reference_error

_SAME_RANGE = 0.05  # Priors whose ends differ by less than this share of their width are one.


@dataclass(frozen=True)
class Factor:
    """This is a model's log Bayes factor against the `best` one of the same data."""

    best: str
    log: float
    error: float  # NaN if a store does not know its emulator's part


def findings(models: Models) -> Iterator[Finding]:
    """Say which model the data favour, if any."""
    factors = _factors(models)
    for name, factor in factors.items():
        if (best := factor.best) == name:
            continue
        gap, error = -factor.log, factor.error
        size = f"The Bayes factor's logarithm is {Rounded(gap, error)} ± {error:.2g}"
        if _same_model(models[name], models[best]):
            is_alike = _same_errors(models[name], models[best])
            cause = "the emulator's settings" if is_alike else "the uncertainties that they assume"
            text = (
                f"The data cannot tell {best} from {name}: they are the same model, with the same "
                f"predictions and priors. Their log evidences differ by {gap:.2g}, which shows how "
                f"much {cause} matter."
            )
            yield Finding("Evidence", text, "check" if gap > 1 else "")
        elif np.isnan(error):
            text = (
                f"The log evidence of {best} is {gap:.3g} above that of {name}, but a store lacks "
                "the emulator's uncertainty. Submit its study again to get a Bayes factor."
            )
            yield Finding("Evidence", text, "check")
        else:
            text = f"{_preference(best, name, gap, error)} {size}, the emulators' part included."
            if is_unfair := not _same_errors(models[name], models[best], with_reference=False):
                text += (
                    " But they give the same data different uncertainties, so this does not "
                    "compare the models alone. Use the same `errors` in both studies."
                )
            yield Finding("Evidence", text, "check" if is_unfair else "")
    if alone := [name for name in models if name not in factors]:
        text = f"No Bayes factor for {listed(alone)}: it takes two evidences of equal data."
        yield Finding("Evidence", text)


def _preference(best: str, other: str, gap: float, error: float) -> str:
    if gap - 2 * error > 1:
        return f"The data favour {best} over {other}."
    if error > 1:
        return f"The evidences are too uncertain to tell {best} from {other}."
    return f"The data hardly tell {best} from {other}."


def table(models: Models) -> Iterator[Table]:
    """Yield the table of evidences, if any model has one."""
    factors = _factors(models)
    rows: list[tuple[Cell, ...]] = []
    for name, own in _evidences(models).items():
        factor = factors.get(name, Factor("no equal data", np.nan, np.nan))
        error = float(np.hypot(own["log_evidence_error"], own.get("emulator_error", 0)))
        numbers = [Rounded(own["log_evidence"], error), Rounded(error, error)]
        numbers += [Rounded(factor.log, factor.error), Rounded(factor.error, factor.error)]
        rows.append((name, models[name]["evidence"].attrs["bins"], *numbers, factor.best))
    header = ("model", "bins", "log evidence", "error", "log Bayes factor", "its error", "against")
    caption = (
        "Natural logarithms, against the best model that was fitted to the same values. The errors "
        "include the emulators' part. An evidence also depends on the priors' widths."
    )
    if rows:
        yield Table("evidence", "Evidence and Bayes factors", caption, header, rows)


def factor_error(best: dict[str, float], other: dict[str, float]) -> float:
    """Return the uncertainty of a log Bayes factor, from the variables of two groups /evidence.

    Both evidences scatter. The coarser emulator also costs its model more, and the winner may owe
    its lead to a misfit that its emulator's error excuses.
    """
    if "emulator_error" not in best or "emulator_error" not in other:
        return np.nan
    parts = [each[k] for each in (best, other) for k in ("log_evidence_error", "emulator_error")]
    parts += [best["emulator_cost"] - other["emulator_cost"], best["emulator_leniency"]]
    return float(np.linalg.norm(parts))


def _evidences(models: Models) -> dict[str, dict[str, float]]:
    """Return the variables of /evidence for each model whose evidence was resolved."""
    stored = {
        name: results["evidence"] for name, results in models.items() if "evidence" in results
    }
    return {
        name: {str(key): float(value) for key, value in group.items()}
        for name, group in stored.items()
        if np.isfinite(group["log_evidence"])
    }


def _factors(models: Models) -> dict[str, Factor]:
    known, factors = _evidences(models), {}
    for name, own in known.items():
        rivals = [other for other in known if _same_data(models[name], models[other])]
        if len(rivals) > 1:
            best = max(rivals, key=lambda rival: known[rival]["log_evidence"])
            log = own["log_evidence"] - known[best]["log_evidence"]
            error = factor_error(known[best], own) if best != name else 0.0
            if _same_model(models[name], models[best]):
                error = float(np.fmax(error, -log))  # None of it is due to the model.
            factors[name] = Factor(best, log, error)
    return factors


def _same_numbers(first: Floats, second: Floats) -> bool:
    """Tell whether two arrays hold the same numbers, in any order."""
    first, second = (np.sort(each[np.isfinite(each)]) for each in (first, second))
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-9, atol=0)


def _same_data(*both: Results) -> bool:
    data = (results["measurements"] for results in both)
    return _same_numbers(*(each["value"].values[each["fitted"].values] for each in data))


def _same_errors(*both: Results, with_reference: bool = True) -> bool:
    """Tell whether the fitted bins have the same covariance, in any order."""

    def numbers(results: Results) -> Floats:
        measured = results["measurements"]
        bins, covariance = measured["fitted"].values, measured["covariance"].values
        # The size of a bin's row stands for its correlations, whatever the order of the bins.
        parts = [covariance.diagonal(), np.sum(covariance**2, axis=1, where=bins)]
        parts += [*reference_error(results["predictions"])] * with_reference
        return np.array(parts)[:, bins]

    return all(map(_same_numbers, *map(numbers, both)))


def _same_model(first: Results, second: Results) -> bool:
    """Tell whether two stores differ only in names, in order and in how they emulate and sample."""
    both = first, second
    tables = [r["predictions"]["value"].values[:, r["measurements"]["fitted"].values] for r in both]
    if not _same_numbers(*tables) or first.study.get("discrepancy") != second.study.get(
        "discrepancy"
    ):
        return False
    ours, theirs = (sorted(_priors(results), key=lambda entry: entry[0]) for results in both)
    return len(ours) == len(theirs) and all(
        shape == other_shape and np.abs(ends - other_ends).max() <= _SAME_RANGE * np.ptp(ends)
        for (_, shape, ends), (_, other_shape, other_ends) in zip(ours, theirs, strict=True)
    )


def _priors(results: Results) -> Iterator[tuple[list[float], list[Any], Floats]]:
    """Yield each parameter's design values, which identify it, and its prior's shape and ends."""
    columns = np.sort(results["design"]["value"].values, axis=0).T.tolist()
    for column, (name, axis) in zip(
        columns, results.axes(list(results.parameters)).items(), strict=True
    ):
        prior = results.study.get("parameters", {}).get(name, {}).get("prior") or {}
        log = prior["kind"] == "log-uniform" if prior.get("kind") else axis.log
        ends = np.array(axis.limits, dtype=float)
        shape = [log, *(prior.get(key) for key in ("mean", "std", "fixed"))]
        yield column, shape, np.log(ends) if log else ends
