"""`conventions: jetscape` against JETSCAPE's events, the data, and the campaign qhat-2022.

SCAN_REFERENCE_DATA=... python benchmarks/generator_jetscape.py PART

    events              single showers and hadronisation, against JETSCAPE's own events
    point [SECONDS]     R_AA where JETSCAPE describes the data, from so many CPU seconds
    ladder [SECONDS]    the same point, from the papers' conventions to JETSCAPE's
    campaign [EVENTS]   20 design points, with this mean number in each bin of pT-hat
"""

import csv
import itertools
import sys
import time
from unittest import mock

import numpy as np
from sklearn.linear_model import QuantileRegressor
from sklearn.preprocessing import PolynomialFeatures

from scanengine.jets.generator import hadronisation
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.study.schema import make_study
from timing import reference_data
from validation import jetscape_events as real
from validation.generator_direct import Direct

MODEL = {"Q_s": 2, "c1": 10, "c2": 100}
MEDIUM = {"count": 16, "eta_over_s_slope": 1.1, "zeta_over_s": 0.052}
ROUND = 200  # events in a bin of pT-hat, on average
HADRONS = {"species": "charged", "eta": 1.0}
ATLAS_JETS = {"species": "jets", "radius": 0.4, "y": 2.8}
# The measure, the bins, and the R_AA of CMS, ALICE and ATLAS averaged into them.
POINT = {
    "hadrons": (HADRONS, [9.6, 19.2, 41.6, 103.6, 250], [0.21, 0.33, 0.55, 0.79]),
    "D": ({"species": "D", "y": 0.5}, [7, 10, 16, 50], [0.21, 0.22, 0.29]),
    "jets": (ATLAS_JETS, [100, 158, 251, 398, 1000], [0.46, 0.53, 0.57, 0.59]),
}
# The measure, the bins, the campaign's tables that are averaged, and the table with their bins.
CAMPAIGN = {
    "hadrons": (
        HADRONS,
        [19.2, 41.6, 103.6, 250],
        ["cms_*_hadron_pt_ch_0to5", "cms_*_hadron_pt_ch_5to10"],
        "CMS_*_hadron_RAA_ch_0-5",
    ),
    "ATLAS": (
        ATLAS_JETS,
        [100, 158, 251, 398],
        ["atlas_*_R0.4_0to10"],
        "ATLAS_*_jet_RAA_R04_0-10",
    ),
    **{
        f"R = {radius}": (
            {"species": "jets", "radius": radius, "eta": 2.0},
            [edge for edge in (300, 400, 500, 1000) if edge >= lowest],
            [f"cms_*_R{radius}_0to10"],
            f"CMS_*_jet_RAA_R{round(10 * radius):02d}_0-10",
        )
        for radius, lowest in {0.2: 300, 0.3: 300, 0.4: 400, 0.6: 400, 0.8: 400, 1.0: 500}.items()
    },
}
RANGES = {"alpha_s": [0.1, 0.5], "Q_s": [1, 10], "c1": [0, 10], "c2": [0, 10]}
RANGES |= {"Tau0": [0, 1.5], "c3": [0, 100]}


def show(label, *rows):
    text = " | ".join(" ".join(f"{value:.3f}" for value in np.ravel(row)) for row in rows)
    print(f"{label}: {text}", flush=True)


def direct(observables, ranges, **simulator):
    study = {
        "name": "jetscape",
        "parameters": {name: {"range": limits} for name, limits in ranges.items()},
        "simulator": {"kind": "jets", "conventions": "jetscape", **simulator},
        "observables": {
            name.replace(" = ", ""): {"system": "PbPb5020 0-10%", "measure": measure, "bins": bins}
            for name, (measure, bins, *_) in observables.items()
        },
    }
    return Direct(make_study(study))


def events(folder, count=4000):
    folder /= "jetscape"
    record, (partons, hadrons) = real.read_record(folder), real.read_matter(folder)
    print("JETSCAPE | here | error of the difference")
    show("brick: 0.4, 0.8, leading, shower, recoils, holes", *real.brick_comparison(record))
    samples = {
        "MATTER and LBT": (record.partons, record.hadrons, real.hard_partons(record)[1]),
        "MATTER": (partons, hadrons, real.leading(real.coloured(partons))),
    }
    for name, sample in samples.items():
        for shift in (True, False):
            found = real.cone_comparison(*sample, Hadroniser(jetscape=shift))
            show(f"pT in the cone, {name}, {'with' if shift else 'without'} the shift", *found)
    with (folder / "gun_summary.csv").open() as file:
        for row in csv.DictReader(file):
            if row["config"].startswith(("vac", "brick")) and "maxT" not in row["config"]:
                found = real.gun_comparison(row, count)
                show(f"{row['parton']}, {row['config']}: partons, leading, recoils", *found)
    print("Energy fractions: chi-square and bins | the same with an exact draw of z")
    for (parton, config), histogram in real.read_fractions(folder).items():
        if config.startswith(("vac", "brick")) and "maxT" not in config:
            found = (real.fraction_comparison(parton, config, histogram, e) for e in (False, True))
            show(f"{parton}, {config}", *found)


def accumulate(run, seconds, reference_share):
    """Add rounds of events at the papers' point for so many CPU seconds, and yield R_AA so far."""
    params, totals = {"alpha_s": 0.3}, {}
    run.plan(ROUND, params)
    end = time.process_time() + seconds
    for number in itertools.count():
        pp = run.spectra(0, reference_share * ROUND, {}, number)
        ions, found = run.spectra(1, ROUND, params, number), {}
        for name in pp:
            sums = np.array([[each[name][0], each[name][1] ** 2] for each in (pp, ions)])
            totals[name] = totals.get(name, 0) + sums
            (reference, of_reference), (value, of_value) = totals[name]
            ratio = value / reference
            found[name] = ratio, np.sqrt(of_value + ratio**2 * of_reference) / reference
        yield found
        if time.process_time() > end:
            return


def point(folder, seconds=600):
    run = direct(POINT, {"alpha_s": [0.1, 0.5]}, **MODEL, medium=MEDIUM)
    for found in accumulate(run, seconds, 1):
        print(f"{time.process_time():.0f} CPU seconds: data | here | error | mean distance")
        for name, (ratio, error) in found.items():
            show(name, POINT[name][2], ratio, error, abs(ratio - POINT[name][2]).mean())


def ladder(folder, seconds=60):
    """Go from the papers' conventions to JETSCAPE's, one group of rules at a time."""
    observables = {"hadrons": (HADRONS, [41.6, 103.6]), "jets": (ATLAS_JETS, [100, 158])}
    rungs = {
        "papers": ({"conventions": "papers", "mpi": False}, False),
        "with JETSCAPE's shower and transport": ({"mpi": False}, False),
        "and its shift": ({"mpi": False}, True),
    }
    for name, (settings, shifts) in rungs.items():
        run = direct(observables, {"alpha_s": [0.1, 0.5]}, **MODEL, **settings, medium=MEDIUM)
        shift = hadronisation.separate if shifts else lambda offsets, spatial: spatial
        with mock.patch.object(hadronisation, "separate", shift):
            *_, found = accumulate(run, seconds, 2)
        show(f"{name}: hadrons, error | jets, error", *found.values())


def tables(folder, bins, patterns, data):
    """Return the campaign's R_AA as (design point, bin), averaged with the weight pT^-6."""
    low, high = np.loadtxt(next(folder.glob(f"Data_{data}_*.dat")), ndmin=2)[:, :2].T
    inside = (low >= np.c_[bins[:-1]]) & (high <= np.c_[bins[1:]])
    weights, parts = inside * (low**-5 - high**-5), []
    for pattern in patterns:
        path = next(folder.glob(f"Prediction_{pattern}_values.dat"))
        names = next(line for line in path.read_text().splitlines() if "design_point" in line)
        values = np.loadtxt(path, ndmin=2)[-len(low) :]
        merged = weights @ values / weights.sum(axis=1, keepdims=True)
        parts.append(dict(zip(names.split()[1:], merged.T, strict=True)))
    return lambda index: np.mean([part[f"design_point{index}"] for part in parts], axis=0)


def smoothed(design, values):
    """Return a quadratic fit to the logarithm of a campaign's table, which ignores outliers."""
    logarithmic = np.isin(list(RANGES), ["alpha_s", "Q_s", "c1", "c2", "c3"])
    x = PolynomialFeatures(2).fit_transform(np.where(logarithmic, np.log(design), design))
    fits = [QuantileRegressor(alpha=0).fit(x, column) for column in np.log(values).T]
    return np.exp([fit.predict(x) for fit in fits]).T


def campaign(folder, count=250):
    """Compare at every tenth design point."""
    folder /= "campaigns/qhat-2022"
    medium = MEDIUM | {"count": 8, "start": "Tau0"}
    run = direct(CAMPAIGN, RANGES, virtuality_form="exponential", medium=medium)
    theirs = {name: tables(folder, *entry[1:]) for name, entry in CAMPAIGN.items()}
    run.plan(ROUND, {"alpha_s": 0.3, "Q_s": 3, "c1": 0.3, "c2": 0.3, "Tau0": 0.7, "c3": 2})
    references, rows = run.references(8 * count), {name: [] for name in CAMPAIGN}
    print("JETSCAPE | here | error")
    design = np.loadtxt(folder / "Design.dat")
    known = np.setdiff1d(range(len(design)), [13, 15, 103])  # Some tables lack these points.
    for index, values in list(enumerate(design))[::10]:
        found = run.ratios(references, count, dict(zip(RANGES, values, strict=True)), index)
        show(f"point {index}", values)
        for name in CAMPAIGN:
            rows[name].append((theirs[name](index), *found[name.replace(" = ", "")]))
            show(f"  {name}", *rows[name][-1])
    for name, found in rows.items():
        expected, value, error = np.moveaxis(found, 1, 0)
        reference, reference_error = references[name.replace(" = ", "")]
        scatter = (value - expected).std(axis=0, ddof=1) / len(value) ** 0.5
        of_mean = np.hypot(scatter, value.mean(axis=0) * reference_error / reference)
        distance, of_noise = np.median(abs(value - expected)), 0.6745 * np.median(error)
        show(f"{name}: median distance | that of our noise alone", distance, of_noise)
        show(f"{name}: the same distance by bin", np.median(abs(value - expected), axis=0))
        smooth = smoothed(design[known], [theirs[name](index) for index in known])
        smooth = smooth[known % 10 == 0]
        apart = (np.median(abs(each - smooth)) for each in (value, expected))
        show(f"{name}: median distance from their smoothed table, of ours | theirs", *apart)
        show(f"{name}: mean of ours less theirs | error", (value - expected).mean(axis=0), of_mean)
    jets = np.concatenate([found for name, found in rows.items() if name != "hadrons"], axis=2)
    show("All bins of jets: median distance", np.median(abs(jets[:, 1] - jets[:, 0])))


if __name__ == "__main__":
    part = {"events": events, "point": point, "ladder": ladder, "campaign": campaign}[sys.argv[1]]
    part(reference_data(), *map(int, sys.argv[2:]))
    print(f"{time.process_time():.0f} CPU seconds")
