"""What `share_scatterings` saves, and what it does to differences and to an emulator's error.

python benchmarks/generator_sharing.py [EVENTS]

It runs PbPb at 24 points with sharing, in one process, and times two batches in ten without it too.
Start-up, media and pilot are not timed. The emulators are fitted to many replicas of that design:
a smooth truth, plus the measured residuals of the batches with random signs. With sharing, a batch
has one sign at all points. Without it the signs are independent, and the noise is scaled to equal
CPU. The pp reference is left out, since it is the same either way. A figure is the mean over a
group's bins.
"""

import sys
import time
from functools import cache

import numpy as np
from scipy.stats import qmc

from scanengine.batches.messages import PILOT_INDEX
from scanengine.batches.pilot import PILOT_BATCHES
from scanengine.emulation.emulator import fit_emulator
from scanengine.jets.generator.simulator import Jets
from scanengine.seeds import stream
from scanengine.simulators.protocol import Batch
from scanengine.spectra.allocation import allocate
from scanengine.spectra.columns import COST, Columns
from scanengine.spectra.merge import merge, standard_residuals, stratum_variances
from scanengine.spectra.sharing import plane_terms, shared_size, split_noise
from scanengine.study.schema import make_study
from timing import row

POINTS, BATCHES, TIMED, MEDIA, REPLICAS, LEAD = 24, 10, 2, 4, 40, 1
RANGES = {"alpha_s": [0.1, 0.5], "Q_s": [1.5, 4], "c1": [1, 10], "c2": [50, 300]}  # Delta paper
OBSERVABLES = {
    "*": {"system": "PbPb5020 0-10%"},
    "hadrons": {"bins": [9.6, 19, 42, 104, 250], "measure": {"species": "charged", "eta": 1.0}},
    "jets": {"bins": [100, 158, 251, 398], "measure": {"species": "jets", "radius": 0.4, "y": 2.8}},
}


def study(shares):
    settings = {"conventions": "papers", "medium": {"count": MEDIA}, "share_scatterings": shares}
    return make_study(
        {"name": "sharing", "parameters": {name: {"range": each} for name, each in RANGES.items()}}
        | {"simulator": {"kind": "jets", **settings}, "observables": OBSERVABLES}
    )


def simulate(unit, events):
    """Return the (point, stratum, batch) rows, their columns, and the CPU with over without."""
    sharing, apart, space = Jets(study(True)), Jets(study(False)), study(True).space
    system = sharing.systems()[LEAD]
    columns, strata = Columns.declared(system), len(system.strata)

    @cache
    def medium(index):
        made = sharing.prepare(LEAD, index, stream(1, "medium", LEAD, index))
        return {name: np.asarray(array, np.float32) for name, array in made.items()}

    def run(jets, point, number, sizes, place):
        start, params, is_kept = time.process_time(), space.params_at(place), point < PILOT_INDEX
        batches = (
            Batch(1, LEAD, point, stratum, number, int(size), params, shares_noise=is_kept)
            for stratum, size in enumerate(sizes)
        )
        return [columns.pack(jets.run(b, medium)) for b in batches], time.process_time() - start

    both = [sharing, apart] * (PILOT_BATCHES // 2)  # This warms up both.
    pilot = [run(j, PILOT_INDEX, n, [200] * strata, 0.5)[0] for n, j in enumerate(both)]
    pilot = np.swapaxes(pilot, 0, 1)
    relative = stratum_variances(pilot, columns) / merge(pilot, columns).value ** 2
    sizes = allocate(relative, pilot[..., COST].mean(axis=1), events)
    rows, seconds = np.empty((POINTS, strata, BATCHES, columns.width)), np.zeros(2)
    for point, number in np.ndindex(POINTS, BATCHES):
        rows[point, :, number], cpu = run(sharing, point, number, sizes, unit[point])
        if number < TIMED:  # They take turns, so that a busy machine slows both alike.
            seconds += cpu, run(apart, point, number, sizes, unit[point])[1]
    return rows, columns, seconds[0] / seconds[1]


def emulator_errors(unit, value, error, residuals, cpu):
    """Return (with and without sharing, replica, place, bin) relative misses, and their pulls."""
    rng, places = np.random.default_rng(0), qmc.LatinHypercube(len(RANGES), seed=1).random(50)
    terms, is_ratio = plane_terms(unit, []), np.ones(value.shape[1], bool)
    own = split_noise(residuals, terms).own
    smooth = fit_emulator(unit, value, np.sqrt(own) * error, seed=0)
    at_points, truth = smooth.predict(unit)[0], smooth.predict(places)[0]
    # The signs give the variance of the batches' scatter, so that is the one to state.
    noise = residuals * (error / value * at_points)[:, None]
    std = np.sqrt((noise**2).sum(axis=1).mean(axis=0) / (error**2).mean(axis=0)) * error
    misses, pulls = [], []
    # For the same CPU, a design without sharing has `cpu` times as many events.
    for signs, scale, fraction in ((1, 1.0, own), (POINTS, cpu**-0.5, 1.0)):
        for _ in range(REPLICAS):
            shift = (rng.choice([-1, 1], (signs, noise.shape[1], 1)) * noise).sum(axis=1)
            noisy = at_points + scale * shift
            size, _ = shared_size(noisy, (1 - fraction) * std**2, is_ratio)
            fitted = fit_emulator(unit, noisy, np.sqrt(fraction) * scale * std, seed=0)
            mean, stated = fitted.predict(places)
            misses.append(mean / truth - 1)
            pulls.append((mean - truth) / np.hypot(stated, size * mean))
    return (np.reshape(each, (2, REPLICAS, *truth.shape)) for each in (misses, pulls))


def main(events=50):
    unit = qmc.LatinHypercube(len(RANGES), seed=0).random(POINTS)
    rows, columns, cpu = simulate(unit, int(events))
    spectra = [merge(point, columns) for point in rows]
    value, variance = (np.array([getattr(s, k) for s in spectra]) for k in ("value", "variance"))
    residuals = np.array([standard_residuals(point, columns) for point in rows])
    value, error = (each / value.mean(axis=0) for each in (value, np.sqrt(variance)))
    shared = 1 - split_noise(residuals, plane_terms(unit, [])).own
    # Over all pairs of points, the mean squared difference is twice the variance between points.
    relative = residuals * (error / value)[:, None]
    difference = relative.var(axis=0, ddof=1).sum(axis=0) / (relative**2).mean(axis=0).sum(axis=0)
    misses, pulls = emulator_errors(unit, value, error, residuals, cpu)
    level, trend = (misses**2).mean(axis=(1, 2)), misses.var(axis=2).mean(axis=1)
    widths = np.sqrt((pulls**2).mean(axis=(1, 2)))

    row("CPU saved for equal events, with one worker", 100 * (1 - cpu), "%")
    figures = {
        "error of one point": (100 * np.median(error / value, axis=0), "%"),
        "shared part of the variance": (100 * shared, "%"),
        "variance of a difference, with over without": (difference, ""),
        "emulator's error at equal CPU, with over without": (np.sqrt(level[0] / level[1]), ""),
        "the same for its trend across the design": (np.sqrt(trend[0] / trend[1]), ""),
        "width of the emulator's pulls with sharing": (widths[0], ""),
        "width of the emulator's pulls without": (widths[1], ""),
    }
    for group, bins in columns.slices.items():
        for what, (figure, units) in figures.items():
            detail = "bins " + ", ".join(f"{each:.3g}" for each in figure[bins])
            row(f"{group}: {what}", figure[bins].mean(), units, detail=detail)


if __name__ == "__main__":
    main(*sys.argv[1:])
