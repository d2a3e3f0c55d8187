"""Does the model fit a data set, and does that data set agree with the others?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np
import xarray as xr
from scipy.special import chdtrc, gammaln, ndtri, ndtri_exp

from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.analysis.evidence import centred, fit_proposal
from scanengine.arrays import Bools, Floats
from scanengine.figures.chart import (
    BLUE,
    PINK,
    Axis,
    Chart,
    Panel,
)
from scanengine.figures.page import Finding, Sections, listed
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Table
from scanengine.inference.assembly import free_names
from scanengine.inference.budget import best_residual, chi2_of
from scanengine.inference.context import Groups
from scanengine.inference.fit import Fit
from scanengine.inference.importance import importance_sample
from scanengine.inference.mixture import resample
from scanengine.inference.problem import Posterior
from scanengine.inference.quantities import PROBABILITIES, finite_quantiles
from scanengine.inference.residuals import Residuals
from scanengine.inference.samplers import SamplerSettings, sample
from scanengine.measurements.covariance import is_positive_definite
from scanengine.seeds import stream

_ESS = 1000
_DRAWS = 2000
_MOST_DRAWN = 54  # data sets, which fill a page
_SMALLEST_P, _LARGEST_SIGMA = 0.01, 3  # beyond these, the summary asks to check the fit
_FALSE_ALARMS = 0.05  # the share of sound studies in which some data set may pass the limit


class Tension(Analysis):
    name = "tension"

    def compute(self, run: AnalysisRun) -> Groups:
        context, study, problem = run.context, run.context.study, run.fit.problem
        names = context.read("predictions")["observable"].values
        sets = {name: (names == name) & np.isfinite(problem.data) for name in names.tolist()}
        sets = {
            name: bins
            for name, bins in sets.items()
            if bins.any() and is_positive_definite(problem.covariance, bins)
        }
        rows = context.map(_examine, sets.items(), "tension", shared=(run.fit, study.seed))
        columns = {key: np.array([row[key] for row in rows]) for key in rows[0]}
        columns["tension_p_value"], columns["tension_sigma"] = significance(
            columns["tension_chi2"], columns["bins"]
        )
        chi2, p_value = goodness(run.fit, problem.fitted)
        free = free_names(study, problem.prior)
        coords = {"data_set": list(sets), "parameter": free, "probability": PROBABILITIES}
        arrays = {key: (tuple(coords)[: column.ndim], column) for key, column in columns.items()}
        attrs = {"chi2": chi2, "p_value": p_value, "bins": int(problem.fitted.sum())}
        measured = context.read("measurements")["covariance"].values
        attrs |= {
            "data_chi2": chi2_of(best_residual(run.fit), measured, problem.fitted),
            "chi2_without_emulator": run.budget.chi2_without,
            "emulator_share": run.budget.variance_share,
        }
        return {self.name: xr.Dataset(arrays, coords, attrs)}

    def sections(self, results: Results) -> Sections:
        return {"Quality of the fit": [_table(results), *_chart(results)]}

    def findings(self, results: Results) -> Iterator[Finding]:
        sets, overall = results[self.name], results[self.name].attrs
        p = "> 0.99" if overall["p_value"] > 0.99 else f"= {overall['p_value']:.2g}"
        text = f"χ² is {overall['chi2']:.1f} for {overall['bins']} bins (p {p})."
        limit = tension_limit(sigma := sets["tension_sigma"].values)
        if far := sets["data_set"].values[sigma > limit].tolist():
            text += f" More than {limit:.2g} standard deviations from the rest: {listed(far)}."
        words, leans = _emulators_part(overall) if "data_chi2" in overall else ("", False)
        good = overall["p_value"] >= _SMALLEST_P and not far and not leans
        yield Finding("Fit", text + words, "fine" if good else "check")


def tension_limit(sigma: Floats) -> float:
    """Return the tension that counts: 3, or what one of so many sound data sets rarely reaches."""
    return max(_LARGEST_SIGMA, float(-ndtri(_FALSE_ALARMS / 2 / max(np.isfinite(sigma).sum(), 1))))


def _emulators_part(overall: dict[Any, Any]) -> tuple[str, bool]:
    """Say what the fit owes to the emulator's error, and whether that is too much."""
    without, share = overall["chi2_without_emulator"], overall["emulator_share"]
    taken = max(0, 1 - overall["chi2"] / without) if without else 0
    text = (
        f" With the data's errors alone it is {overall['data_chi2']:.1f}. The emulator's error is "
        f"{share:.0%} of the variance in an average bin, and takes {taken:.0%} off χ²."
    )
    is_rejected = chdtrc(overall["bins"], without) < _SMALLEST_P
    if share > 0.5 or (is_rejected and taken > 0.5):
        return f"{text} Most of the fit's tolerance comes from the emulator.", True
    if is_rejected and overall["p_value"] >= _SMALLEST_P:
        return f"{text} The fit is acceptable only within the emulator's error.", True
    return text, False


def goodness(fit: Fit, bins: Bools) -> tuple[float, float]:
    """Return these bins' chi-square at the mode, and its posterior predictive p-value."""
    posterior = replace(fit.problem, fitted=bins).posterior(fit.emulator)
    p_value = chdtrc(bins.sum(), posterior.chi2(fit.unit[:_DRAWS])).mean()
    return float(posterior.chi2(fit.mode[None])[0]), float(p_value)


def tension(fit: Fit, bins: Bools, rng: np.random.Generator) -> tuple[float, Floats, float]:
    """Predict these bins from all other fitted ones, with the errors that they share.

    Return the chi-square of the data against that prediction, the (draws, parameters) of the
    posterior without these bins, and their ESS. All that cannot be had is NaN.
    """
    others = replace(fit.problem, fitted=fit.problem.fitted & ~bins)
    unit, ess = fit.unit, np.nan
    if not others.fitted.any():
        return np.nan, np.full_like(unit[:1], np.nan), ess
    if fit.problem.fitted[bins].any():
        unit, ess = _draws_near(others.posterior(fit.emulator), fit.unit, rng)
    if np.isnan(unit).any():
        return np.nan, unit, ess
    mean, covariance = Residuals(others, fit.emulator, unit[:_DRAWS]).predict(bins)
    miss = fit.problem.data[bins] - mean
    return float(miss @ np.linalg.solve(covariance, miss)), unit, ess


def significance(chi2: Floats, degrees: Floats) -> tuple[Floats, Floats]:
    """Return p-values, and the two-sided normal deviations that are as rare."""
    p_value, a, x = chdtrc(degrees, chi2), degrees / 2, chi2 / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        # Where the p-value underflows, the leading term of the incomplete gamma function serves.
        far = a * np.log(x) - x - gammaln(a) - np.log(x - a + 1)
        log_p = np.where(p_value > 1e-300, np.log(p_value), far)
    return p_value, np.abs(ndtri_exp(log_p - np.log(2)))


def _draws_near(
    posterior: Posterior, near: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Draw from a posterior that lies near the draws `near`. The draws are NaN on failure."""
    prior, size = posterior.prior, len(posterior.prior.free)
    start, required = fit_proposal(prior, near, rng), np.array([float(_ESS)])
    optima = posterior.optima(rng, starts=64, steps=20)  # Fewer data may allow further modes.
    points = importance_sample(centred(posterior, near)[0], size, required, rng, start, optima)
    if points.ess[0] >= _ESS:
        z = points.z[resample(points.weight[0], _DRAWS, rng)]
        return prior.to_unit(z), float(points.ess[0])
    effort = SamplerSettings(chains=2, walkers=64, steps=64, ess=_ESS)
    chains = sample(posterior, size, rng, effort, optima=optima)
    unit = prior.to_unit(rng.choice(chains.z.reshape(-1, size), _DRAWS, replace=False))
    return unit if chains.verdict.converged else unit * np.nan, float(chains.verdict.ess.min())


def _examine(fit: Fit, seed: int, data_set: tuple[str, Bools]) -> dict[str, Any]:
    """Return one data set's row of the group /tension."""
    (name, bins), prior = data_set, fit.problem.prior
    chi2, p_value = goodness(fit, bins)
    tension_chi2, others, ess = tension(fit, bins, stream(seed, "tension", crc32(name.encode())))
    together, without = fit.unit[:, prior.free], others[:, prior.free]
    return {
        "fitted": fit.problem.fitted[bins].any(),
        "bins": bins.sum(),
        "chi2": chi2,
        "p_value": p_value,
        "tension_chi2": tension_chi2,
        "ess": ess,
        "shift": (together.mean(axis=0) - without.mean(axis=0)) / without.std(axis=0),
        "quantiles_without": finite_quantiles(prior.physical(others)[:, prior.free]),
    }


def _table(results: Results) -> Table:
    sets, rows = results["tension"], list[tuple[Cell, ...]]()
    keys = ("data_set", "fitted", "bins", "chi2", "p_value", "tension_chi2", "tension_sigma")
    for name, fitted, *numbers, shift in zip(
        *(sets[k].values for k in (*keys, "shift")), strict=True
    ):
        most = np.nan_to_num(np.abs(shift)).argmax()
        moved = (
            (sets["parameter"].values[most], shift[most])
            if np.nan_to_num(shift[most])
            else ("", np.nan)
        )
        rows.append((name, "yes" if fitted else "no", *numbers, *moved))
    together = (sets.attrs[key] for key in ("bins", "chi2", "p_value"))
    rows.append(("all fitted bins", "yes", *together, np.nan, np.nan, "", np.nan))
    header = ["data set", "fitted", "bins", "χ²", "p-value", "χ² if left out", "tension"]
    header += ["moves most", "by"]
    caption = (
        "χ² is taken at the best fit, and the p-value over the posterior. The tension, in standard "
        "deviations, sets a data set against what the others predict for it. The last columns "
        "name the parameter that it moves most, and by how many standard deviations."
    )
    return Table("goodness-of-fit", "Goodness of fit and tension", caption, header, rows)


def _chart(results: Results) -> Iterator[Chart]:
    sets = results["tension"]
    if np.isfinite(sets["tension_sigma"].values).sum() < 2:
        return
    known = set(sets["data_set"].values.tolist())
    titles = {each.name: each.words.in_one_line for each in results.shown if each.name in known}
    sets = sets.sel(data_set=list(titles))
    sets = sets.isel(data_set=np.sort(np.argsort(-sets["tension_sigma"].values)[:_MOST_DRAWN]))
    sigma, fitted, drawn = (sets[key].values for key in ("tension_sigma", "fitted", "data_set"))
    names = Axis(categories=drawn.tolist(), category_labels=[titles[name] for name in drawn])
    panel = Panel(x=Axis("tension (standard deviations)"), y=names, name="tension")
    panel.rule("", x=[0, tension_limit(sigma)])
    for name, chosen, shade in (("fitted", fitted, BLUE), ("not fitted", ~fitted, PINK)):
        panel.points(name, sigma[chosen], np.flatnonzero(chosen), shade, size=5)
    caption = "Each data set against its prediction from the other fitted ones."
    caption += f" The {len(drawn)} largest are drawn." * (len(drawn) < len(titles))
    yield Chart("tension", "Tension", caption, [panel])
