"""Do the sampler, the evidence and the closure folds find every mode and weigh it rightly?

Run as `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/modes.py [PART ...]`, with the
parts `narrow`, `folds` and `nautilus` (the default), and `control` (without the search).
"""

import sys
import time
from unittest.mock import patch

import numpy as np

from scanengine.analysis.evidence import evidence
from scanengine.closure.fold import REQUIRED_ESS, by_importance
from scanengine.inference.problem import Posterior
from scanengine.inference.samplers import SamplerSettings, sample
from timing import row
from validation.mode_problems import FourModes, NarrowMode, exactly

PROBLEMS = 20


def posterior_of(model):
    problem, emulator = exactly(model, model.size, model.data)
    return problem.posterior(emulator)


def ours(model, seed):
    """Return the errors of the narrow mode's weight and of ln Z, the verdict and the ESS."""
    posterior, rng = posterior_of(model), np.random.default_rng(seed)
    optima = posterior.optima(rng)
    chains = sample(posterior, model.size, rng, SamplerSettings(), optima=optima)
    unit = rng.permutation(posterior.prior.to_unit(chains.z.reshape(-1, model.size)))
    log_evidence = evidence(posterior, unit[:8192], rng, optima)[0]
    errors = model.is_narrow(unit).mean() - model.weight, log_evidence - model.log_evidence
    return *errors, chains.verdict.converged, chains.verdict.ess.min()


def by_nautilus(model, seed):
    from nautilus import Sampler

    likelihood = posterior_of(model).log_likelihood
    # These are lighter than its default 2,000 live points and four networks, to end in a minute.
    light = {"n_live": 500, "n_networks": 1, "vectorized": True, "seed": seed}
    sampler = Sampler(lambda unit: unit, likelihood, model.size, **light)
    finished = sampler.run(discard_exploration=True, n_like_max=200_000)
    unit, log_weight, _ = sampler.posterior()
    weight = np.exp(log_weight) @ model.is_narrow(unit)
    return weight - model.weight, sampler.log_z - model.log_evidence, finished, sampler.n_eff


def narrow(method=ours, problems=PROBLEMS):
    models, start = [NarrowMode(seed) for seed in range(problems)], time.process_time()
    found = np.array([method(model, seed) for seed, model in enumerate(models)])
    seconds, (weight, log_evidence, converged, ess) = time.process_time() - start, np.abs(found.T)
    right = (weight < 0.1) & (log_evidence < 0.2)
    detail = f"largest errors {weight.max():.3f} and {log_evidence.max():.3f}"
    what = f"{method.__name__}: weight within 0.1 and ln Z within 0.2"
    least, most = (np.ceil(0.95 * problems), 0) if method is ours else (None, None)
    row(what, right.sum(), f"of {problems}", at_least=least, detail=detail)
    row("  wrong, and not flagged", np.sum(~right & (converged == 1)), "", at_most=most)
    row("  right, but flagged", np.sum(right & (converged == 0)), "")
    row("  effective samples", ess.sum() / seconds, "/ CPU s", detail=f"{seconds:.1f} CPU s")
    return ess.sum() / seconds


def folds():
    for width in (0.02, 0.002):
        model, misplaced = FourModes(width), []
        problem, emulator = exactly(model, model.size, model.data)
        truth, required = np.full(model.size, 0.25), np.array([float(REQUIRED_ESS)])
        for rng in np.random.default_rng(0).spawn(PROBLEMS):
            arguments = ([emulator], model.data[None], truth, required, 20_000, rng)
            misplaced.append(model.misplaced(by_importance(problem, *arguments)[1][0, 0]))
        what = f"four modes of width {width}: most mass misplaced in {PROBLEMS} folds"
        detail = f"mean {100 * np.mean(misplaced):.1f}%"
        row(what, 100 * max(misplaced), "%", at_most=5, detail=detail)


def control():
    with patch.object(Posterior, "optima", return_value=None):
        narrow(problems=7)
        folds()


def nautilus():
    """Both samplers on the first problem, which has four parameters. It needs the extra `peers`."""
    ours(NarrowMode(0), 1)  # loads the compiled code
    rates = [narrow(method, problems=1) for method in (ours, by_nautilus)]
    row("effective samples per CPU second over nautilus's", rates[0] / rates[1], "x", at_least=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (narrow, folds, control, nautilus)}
    for name in sys.argv[1:] or ("narrow", "folds", "nautilus"):
        parts[name]()
