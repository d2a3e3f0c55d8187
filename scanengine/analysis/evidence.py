"""The evidence, which is the likelihood averaged over the prior."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from scanengine.analysis import bayes_factors
from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Floats
from scanengine.figures.page import Finding, Models, Sections
from scanengine.figures.results import Results
from scanengine.figures.table import Rounded
from scanengine.inference.context import Groups, on_worker
from scanengine.inference.discrepancy import read_discrepancy
from scanengine.inference.importance import (
    LogLikelihoods,
    WeightedSample,
)
from scanengine.inference.mixture import Mixture, fit_modes
from scanengine.inference.optima import Optima
from scanengine.inference.prior import Prior
from scanengine.inference.problem import Posterior
from scanengine.seeds import stream

_ROUND = 2**15
_MOST = 2**18
_WANTED_ESS = 5000
_LEAST_ESS = 200


class Evidence(Analysis):
    name = "evidence"

    def compute(self, run: AnalysisRun) -> Groups:
        context, fit = run.context, run.fit
        posterior, rng = fit.problem.posterior(fit.emulator), stream(context.study.seed, "evidence")
        arguments = (posterior, fit.unit, rng, fit.optima)
        log, error, ess, count = on_worker(context, "evidence", evidence, *arguments)
        if (term := read_discrepancy(context)) is not None and term.attrs["estimated"]:
            # Average over the discrepancy's size and power by Bayes' theorem at those in use:
            # Z = Z(size) x prior(size) / posterior(size).
            used = term.sel(size=term.attrs["size"])
            power = term["power_probability"].sel(power=term.attrs["power"]).item()
            choices = term.sizes["size"] * term.sizes["power"]
            log -= np.log(used["probability"].item() * power * choices)
            error = np.hypot(error, used["probability_error"].item() / used["probability"].item())
        arrays = {"log_evidence": log, "log_evidence_error": error, "ess": ess}
        arrays |= {
            "emulator_error": run.budget.evidence_error,
            "emulator_cost": run.budget.evidence_cost,
            "emulator_leniency": run.budget.evidence_leniency,
        }
        attrs = {"bins": int(fit.problem.fitted.sum()), "evaluations": count}
        return {self.name: xr.Dataset(arrays, attrs=attrs)}

    def findings(self, results: Results) -> Iterator[Finding]:
        stored = results[self.name]
        value, error = float(stored["log_evidence"]), float(stored["log_evidence_error"])
        text = f"Its natural logarithm is {Rounded(value, error)} ± {error:.2g} from sampling"
        if "emulator_error" in stored:
            text += f" and ± {float(stored['emulator_error']):.2g} from the emulator"
        if np.isfinite(value):
            yield Finding("Evidence", f"{text}.")
        else:
            yield Finding("Evidence", "It could not be resolved.", "check")

    def compared_sections(self, models: Models) -> Sections:
        return {"Evidence": bayes_factors.table(models)}

    def compared_findings(self, models: Models) -> Iterator[Finding]:
        return bayes_factors.findings(models)


def evidence(
    posterior: Posterior, unit: Floats, rng: np.random.Generator, optima: Optima | None = None
) -> tuple[float, float, float, int]:
    """Integrate by importance sampling, guided by the posterior's (draws, parameters) and optima.

    Return ln Z and its standard error, both NaN if the weights were too uneven, then the
    effective and the actual number of points. The draws only shape the proposals, so the estimate
    is unbiased even if their chain had not converged.
    """
    log_likelihood, offset = centred(posterior, unit)
    points = WeightedSample(log_likelihood, len(posterior.prior.free), rng)
    while points.ess[0] < _WANTED_ESS and len(points.z) < _MOST:
        # Each round fits its own mixture, and together they leave fewer gaps in the tails.
        points.add(fit_proposal(posterior.prior, rng.permutation(unit), rng, optima), _ROUND)
    ess, count = float(points.ess[0]), len(points.z)
    if ess < _LEAST_ESS:
        return np.nan, np.nan, ess, count
    error = np.sqrt(max(1 / ess - 1 / count, 0))
    return offset + float(points.log_evidence()[0]), float(error), ess, count


def fit_proposal(
    prior: Prior, unit: Floats, rng: np.random.Generator, optima: Optima | None = None
) -> Mixture:
    """Fit a proposal to (draws, parameters), in the prior's standard normal coordinates."""
    prior, unit = prior.relaxed(), prior.dithered(unit, rng)
    steps = np.linspace(-5, 5, 4001)
    table = prior.to_unit(np.tile(steps[:, None], len(prior.free)))
    z = np.column_stack([np.interp(unit[:, i], table[:, i], steps) for i in prior.free])
    return fit_modes(z, np.ones(len(z)), rng, optima)


def centred(posterior: Posterior, unit: Floats) -> tuple[LogLikelihoods, float]:
    """Return the log likelihood less an offset, so that float32 can hold it, and the offset."""
    offset = float(np.median(posterior.log_likelihood(unit[:64])))
    return lambda z: (posterior(z) - offset).astype(np.float32)[None], offset
