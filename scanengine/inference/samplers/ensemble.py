"""The `ensemble` sampler runs independent emcee ensembles until they agree.

Each ensemble reaches the posterior from the prior by sequential Monte Carlo with adaptive tempering
(Del Moral, Doucet and Jasra, J. R. Stat. Soc. B 68 (2006) 411). A Gaussian mixture fitted to its
particles then proposes moves. That proposal also covers every optimum that the search found, so
that walkers reach the modes that tempering passed by. It is frozen before any draw is kept.
"""

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import RunError
from scanengine.inference.diagnostics import judge
from scanengine.inference.mixture import Mixture, fit_mixture, fit_modes, resample
from scanengine.inference.samplers.base import Chains, Mapper, SamplerSettings, Target

_FIRST_THIN = 4
_NO_THINNING = 0.6  # Above this acceptance, about every other step gives an independent draw.
_COMPONENTS = 24
_MOST_EXCHANGES = 8


def sample(
    target: Target, rng: np.random.Generator, settings: SamplerSettings, mapper: Mapper
) -> Chains:
    """Run the ensembles. A run that fails its checks becomes the burn-in of a longer one."""
    longest = max(1, settings.max_steps // settings.steps)
    thin = min(_FIRST_THIN, longest)
    ensembles = mapper(_start, rng.spawn(settings.chains), (target, settings, thin))
    while True:
        thin = max(ensemble.thin for ensemble in ensembles)
        z = np.stack([ensemble.draws for ensemble in ensembles])
        log_prob = np.stack([ensemble.log_prob for ensemble in ensembles])
        verdict = judge(z, log_prob, settings.ess)
        if verdict.converged or thin == longest:
            acceptance = float(np.mean([ensemble.acceptance for ensemble in ensembles]))
            evaluations = sum(ensemble.evaluations for ensemble in ensembles)
            values = log_prob + 0.5 * np.vecdot(z, z)
            return Chains(z, values, verdict, thin, acceptance, evaluations)
        growth = np.clip(np.nan_to_num(2 * settings.ess / verdict.ess.min()), 2, 8)
        thin = min(int(thin * growth), longest)
        ensembles = mapper(_extend, ensembles, (target, settings, thin))


class _Ensemble:
    """This holds walkers `z` with their log likelihoods `values`, and their latest `draws`."""

    def __init__(self, target: Target, z: Floats, rng: np.random.Generator) -> None:
        self.z, self.values, self.rng = z, target.log_likelihood(z), rng
        self.evaluations = len(z)
        self.acceptance = 0.5  # of the independence move

    def run(self, target: Target, proposal: Mixture, beta: float, steps: int, thin: int) -> None:
        """Walk at inverse temperature `beta`, keeping `draws` and `log_prob` by (walker, step)."""
        import emcee

        from scanengine.inference.samplers.moves import DifferenceMove, IndependenceMove, Sampler

        def log_prob(z: Floats) -> Floats:
            return np.asarray(beta * target.log_likelihood(z) - 0.5 * np.vecdot(z, z))

        share = float(np.clip(4 * self.acceptance, 0.3, 0.85))
        jump = IndependenceMove(proposal, round(share * steps * thin), self.rng)
        moves = [(jump, share), (DifferenceMove(self.rng), 1 - share)]
        sampler = Sampler(*self.z.shape, log_prob, moves=moves, vectorize=True)
        state = emcee.State(
            self.z,
            log_prob=beta * self.values - 0.5 * np.vecdot(self.z, self.z),
            random_state=np.random.RandomState(self.rng.integers(2**32)).get_state(),
        )
        state = sampler.run_mcmc(state, steps, thin_by=thin, skip_initial_state_check=True)
        self.z = state.coords
        self.values = (state.log_prob + 0.5 * np.vecdot(self.z, self.z)) / beta
        self.evaluations += steps * thin * len(self.z)
        if jump.proposed:
            self.acceptance = jump.accepted / jump.proposed
        self.draws, self.log_prob = sampler.get_chain().swapaxes(0, 1), sampler.get_log_prob().T

    def mixing_time(self) -> int:
        """Return the number of steps after which most walkers have moved far."""
        return int(np.clip(1.5 / max(self.acceptance, 1e-3), 3, 20))

    def proposal(self, target: Target, draws: Floats) -> Mixture:
        """Return a mixture that covers these draws and the target's optima."""
        z = self.rng.permutation(draws.reshape(-1, target.dimensions))
        return fit_modes(z, np.ones(len(z)), self.rng, target.optima, _COMPONENTS)

    def spread_over_modes(self, target: Target) -> None:
        """Let the walkers move between the optima, until each one's share of them has settled."""
        if not (optima := target.optima):
            return
        for _ in range(_MOST_EXCHANGES):
            before = optima.assign(self.z)[1].mean(axis=1)
            self.run(target, self.proposal(target, self.draws), 1.0, 2, self.mixing_time())
            after = optima.assign(self.z)[1].mean(axis=1)
            if (np.abs(after - before) <= 3 * np.sqrt((after + before) / len(self.z))).all():
                return

    def record(
        self, target: Target, burn_in: Floats, steps: int, thin: int, is_first: bool = False
    ) -> "_Ensemble":
        """Freeze a proposal fitted to the draws of `burn_in`, settle under it, and draw anew."""
        proposal = self.proposal(target, burn_in)
        self.run(target, proposal, 1.0, 1, 4 * self.mixing_time())
        self.thin = 1 if is_first and self.acceptance > _NO_THINNING else thin
        self.run(target, proposal, 1.0, steps, self.thin)
        return self


def _start(
    target: Target, settings: SamplerSettings, thin: int, rng: np.random.Generator
) -> _Ensemble:
    """Temper particles from the prior to the posterior, and let some of them be the walkers."""
    particles = max(1024, 128 * target.dimensions, settings.walkers)
    ensemble = _Ensemble(target, rng.standard_normal((particles, target.dimensions)), rng)
    if not np.isfinite(ensemble.values).all():
        raise RunError("The likelihood is not finite. Check the data and their covariance.")
    beta = 0.0
    while beta < 1:
        previous, beta = beta, _next_beta(ensemble.values, beta)
        weight = np.exp((beta - previous) * (ensemble.values - ensemble.values.max()))
        proposal = fit_mixture(ensemble.z, weight, rng, _COMPONENTS)
        kept = rng.permutation(resample(weight, particles, rng))
        ensemble.z, ensemble.values = ensemble.z[kept], ensemble.values[kept]
        ensemble.run(target, proposal, beta, 1, ensemble.mixing_time())
    ensemble.run(target, proposal, 1.0, 2, ensemble.mixing_time())
    ensemble.spread_over_modes(target)
    walkers = slice(settings.walkers)
    ensemble.z, ensemble.values = ensemble.z[walkers], ensemble.values[walkers]
    return ensemble.record(target, ensemble.draws, settings.steps, thin, is_first=True)


def _extend(target: Target, settings: SamplerSettings, thin: int, past: _Ensemble) -> _Ensemble:
    ensemble = _Ensemble(target, past.draws[:, -1], past.rng)
    ensemble.acceptance = past.acceptance
    ensemble.evaluations += past.evaluations
    return ensemble.record(target, past.draws, settings.steps, thin)


def _next_beta(values: Floats, beta: float) -> float:
    """Return the largest inverse temperature at which 40% of the particles stay effective."""
    values = values - values.max()
    step = 1 - beta
    while True:
        weight = np.exp(step * values)
        if weight.sum() ** 2 >= 0.4 * len(values) * (weight @ weight):
            return 1.0 if step == 1 - beta else beta + step
        step *= 0.8
