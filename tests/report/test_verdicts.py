"""Results that must not be quoted as they stand say so, and sound ones raise no doubt."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm, qmc

import scanengine
from scanengine.analysis import bayes_factors
from scanengine.errors import InputError
from scanengine.figures.results import Results
from scanengine.inputs import load_inputs
from scanengine.pipeline.run import Run
from scanengine.reading import read_results
from scanengine.report import comparison
from scanengine.report.page import sections
from scanengine.verdicts.emulator import hold_out
from scanengine.verdicts.support import gap_share, void_share
from scanstore import open_group

X = np.arange(1, 9) / 8
UNIT = qmc.LatinHypercube(2, rng=0).random(30)


def curve(points):
    return np.exp(-2 * points[:, :1] * X) + points[:, 1:2] * X**2


def observable(value, data, error=0.01):
    return {"value": value, "data": np.ravel(data), "data_error": np.full(np.size(data), error)}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "map", lambda _, f, xs, label, shared=(): [f(*shared, x) for x in xs])

    def make(entry, design=UNIT, high=1, simulator=None, **sections):
        settings = {
            "name": "s",
            "parameters": {"a": {"range": [0, high]}, "b": {"range": [0, 1]}},
            "simulator": {"kind": "arrays", "design": design, "predictions": {"y": entry}}
            | (simulator or {}),
            "emulator": {"kernel": "rbf+white", "n_pc": 4},
            "posterior": {"chains": 2, "ess": 1000, "steps": 40},
        }
        return scanengine.make_study(settings | sections, tmp_path)

    return make


def warned(study, until="calibrate"):
    status = scanengine.submit(study, until=until, workers=1, quiet=True)
    return {each["check"]: each["message"] for each in status.warnings}


def test_a_sound_posterior_raises_no_doubt(study):
    found = warned(study(observable(curve(UNIT), curve(np.array([[0.6, 0.3]])))), None)
    assert not found


def test_wrong_errors_of_the_emulator_are_harmless_only_if_they_are_negligible():
    rng = np.random.default_rng(0)
    attrs = {"method": "pca", "kernel": "rbf", "n_pc": 1, "choice": ""}
    for width, cost, verdict in [
        (0.5, 0.01, "fine"),
        (0.5, 1.0, "check"),
        (3.0, 0.001, "fine"),
        (3.0, 0.01, "check"),
    ]:
        pulls = rng.normal(0, width, (30, 8))
        groups = {
            "emulator": xr.Dataset(attrs=attrs),
            "holdout": xr.Dataset({"pull": (("point", "bin"), pulls)}, attrs={"kind": "refits"}),
            "evidence": xr.Dataset({"emulator_cost": cost}),
        }
        assert next(hold_out(Results(None, {}, groups))).verdict == verdict


def test_two_equal_peaks_and_an_idle_parameter_are_named(study, tmp_path):
    found = warned(study(observable((UNIT[:, :1] - 0.5) ** 2 * [1, 2], [0.09, 0.18], 0.01)))
    assert "2 separate peaks" in found["Peaks"] and found["Unconstrained"].endswith(": b.")
    peaks = open_group(tmp_path / "s.zarr", "peaks")
    assert peaks["weight"].values == pytest.approx([0.5, 0.5], abs=0.06)
    medians = peaks["quantiles"].sel(quantity="a", probability=0.5).values
    assert sorted(medians) == pytest.approx([0.2, 0.8], abs=0.005)


def test_a_posterior_where_the_simulator_fails(study):
    value = np.where(UNIT[:, :1] > 0.35, np.nan, curve(UNIT))
    text = warned(study(observable(value, curve(np.array([[0.7, 0.3]])))))["Extrapolation"]
    assert "where the simulator fails" in text and "has a > 0.3" in text


def test_a_range_that_was_widened_past_the_design(study):
    design = UNIT * [0.3, 1]
    entry = observable(curve(design), curve(np.array([[1.5, 0.3]])))
    text = warned(study(entry, design, high=3))["Extrapolation"]
    assert "outside the design" in text and "has a > 0.29" in text and "fails" not in text


def test_an_empty_corner_is_outside_the_design_and_a_sparse_one_is_not():
    rng = np.random.default_rng(0)
    unit, draws = rng.random((100, 4)), rng.normal([0.9, 0.9, 0.5, 0.5], 0.02, (500, 4))
    assert void_share(unit[unit[:, :2].sum(axis=1) < 1.2], draws) > 0.9
    assert void_share(unit, draws) == void_share(rng.random((100, 17)), np.full((9, 17), 0.95)) == 0


def test_a_gap_in_the_design_is_told_from_the_usual_space_between_points():
    rng, centre = np.random.default_rng(0), np.full((1, 2), 0.5)
    unit = qmc.LatinHypercube(2, rng=0).random(70)
    assert gap_share(unit[np.linalg.norm(unit - centre, axis=1) > 0.36], centre) == 1
    crowded = np.vstack([UNIT, 0.2 * rng.random((200, 2))])
    grid = np.stack(np.meshgrid(*[[0, 0.5, 1]] * 4), axis=-1).reshape(-1, 4)
    for sound in (unit, crowded, grid, *(rng.random((20 * d, d)) for d in (1, 2, 3, 8))):
        assert gap_share(sound, rng.random((500, sound.shape[1]))) < 0.01


def test_a_posterior_where_only_some_bins_fail(study):
    value = np.where((UNIT[:, :1] > 0.35) & (X > 0.3), np.nan, curve(UNIT))
    entry = observable(value, curve(np.array([[0.8, 0.5]]))) | {"x": X}
    assert "predictions of y at x = 0.375 has a > 0.3" in warned(study(entry))["Extrapolation"]


def test_a_posterior_in_a_band_where_only_some_bins_fail(study):
    """In the control, as many values are missing, but at random points."""
    band, truth = abs(UNIT[:, :1] - 0.5) < 0.2, curve(np.array([[0.5, 0.5]]))

    def warnings(lacking):
        value = np.where(lacking & (X > 0.5), np.nan, curve(UNIT))
        return warned(study(observable(value, truth) | {"x": X}))

    assert "< a < 0.7" in warnings(band)["Extrapolation"]
    assert "Extrapolation" not in warnings(np.random.default_rng(0).permutation(band))


def test_two_peaks_in_opposite_empty_corners(study):
    """Their mean lies in the middle of the design."""
    design = qmc.LatinHypercube(2, rng=0).random(120)
    design = design[abs(design[:, 0] - design[:, 1]) < 0.3]
    value = np.c_[design.sum(axis=1), (design[:, 0] - design[:, 1]) ** 2]
    emulator = {"method": "pca", "kernel": "rbf", "n_pc": 2}
    found = warned(study(observable(value, [1, 0.36], 0.01), design, emulator=emulator))
    assert "2 separate peaks" in found["Peaks"] and "in a corner" in found["Extrapolation"]


def test_parameters_whose_sum_is_measured_are_not_called_unmeasured(study):
    found = warned(study(observable(UNIT.sum(axis=1)[:, None] * [1, 2], [1, 2], 0.02)))
    assert "only in combination" in found["Unconstrained"]
    assert (
        found["Unconstrained"].endswith(": a, b.") and "not measured" not in found["Unconstrained"]
    )


def test_a_fit_that_rests_on_the_emulators_error(study, tmp_path):
    data = curve(np.array([[0.6, 0.3]]))[0] + 0.05 * (-1) ** np.arange(8)
    noisy = curve(UNIT) + np.random.default_rng(0).normal(0, 0.06, (30, 8))
    emulator = {"method": "pca", "kernel": "rbf+white", "n_pc": 2}
    text = warned(study(observable(noisy, data), emulator=emulator), None)["Fit"]
    alone = np.sum((data - open_group(tmp_path / "s.zarr", "predictive")["at_map"].values) ** 2)
    assert f"alone it is {alone / 0.01**2:.1f}" in text and "Most of the fit's tolerance" in text


@pytest.mark.parametrize(
    ("keys", "quoted", "own"),
    [
        ({"reference_error": "3%"}, 0.05, 0.04),
        ({"reference_error": {"*": 0.5, "y": [0.03] * 8}}, 0.05, 0.04),
        ({"reference_error": 0.03, "errors_include_reference": False}, 0.05, 0.05),
        ({"reference_error": 0.03}, 0.03, 0.03),
    ],
)
def test_a_shared_reference_leaves_the_points_own_errors(study, keys, quoted, own):
    entry = {"value": curve(UNIT), "error": quoted * curve(UNIT)}
    found = load_inputs(study(entry, simulator=keys)).origin.observables["y"]
    np.testing.assert_allclose(found.error, own * curve(UNIT))
    np.testing.assert_allclose(found.reference_error, [0.03] * 8)


@pytest.mark.parametrize("raw", [3, -0.1, "much", [0.1, 0.2], {"z": 0.1}, [None] * 8])
def test_a_reference_error_that_is_none_is_refused(study, raw):
    with pytest.raises(InputError, match="reference_error"):
        load_inputs(study({"value": curve(UNIT)}, simulator={"reference_error": raw}))


def test_a_shared_reference_widens_the_posterior_and_the_emulators_errors(study, tmp_path):
    truth = np.array([[0.6, 0.3]])
    data = curve(truth)[0]
    warned(asked := study(observable(curve(UNIT), data) | {"reference_error": 0.03}), None)
    slope = (curve(truth + 1e-6 * np.eye(2)) - data) / 1e-6
    precision = slope / (0.01**2 + (0.03 * data) ** 2) @ slope.T
    found = open_group(tmp_path / "s.zarr", "summary")["std"].values
    assert found == pytest.approx(np.linalg.inv(precision).diagonal() ** 0.5, rel=0.1)
    emulator = scanengine.load_emulator(asked)
    std = emulator.predict(truth, return_std=True)[1][0]
    assert std == pytest.approx(0.03 * data, rel=0.1)
    assert emulator.predict(truth, return_cov=True)[1][0].diagonal() == pytest.approx(std**2)
    bands = open_group(tmp_path / "s.zarr", "predictive").sel(probability=[0.16, 0.84])
    total, alone = (np.ptp(bands[k].values, 1) / 2 for k in ("quantiles", "parameter_quantiles"))
    assert total == pytest.approx(np.hypot(alone, 0.03 * data), rel=0.1)


def test_a_selection_has_one_answer_however_it_is_asked_for(study, tmp_path):
    """With two components, an emulator of the first observable alone would be far sharper."""
    rough = np.sin(9 * UNIT[:, :1] + 40 * X) + np.cos(7 * UNIT[:, 1:] * (1 + 2 * X))
    both = {
        "y": observable(curve(UNIT), curve(np.array([[0.6, 0.3]]))),
        "z": observable(rough, 0 * X, 9),
    }
    keys = {
        "simulator": {"predictions": both},
        "emulator": {"method": "pca", "kernel": "rbf+white", "n_pc": 2},
    }
    variants = {"groups": ["first"], "named": {"mine": {"without": "z"}}}
    off = dict.fromkeys(["tension", "pulls", "sobol", "evidence"], False)
    warned(
        study(
            None,
            observables={"y": {"group": "first"}},
            analyses=off | {"variants": variants},
            **keys,
        ),
        None,
    )
    draws = (
        open_group(tmp_path / "s.zarr", "variants")["sample"].sel(variant=["first", "mine"]).load()
    )
    assert "left-out-1" in {
        item.name for item in sections(read_results(tmp_path / "s.zarr"))["Sensitivity"]
    }
    warned(study(None, observables={"z": {"fit": False}}, **keys))
    alone = open_group(tmp_path / "s.zarr", "summary")
    assert (abs(draws.mean("draw") - alone["mean"]) < 0.2 * alone["std"]).all()
    np.testing.assert_allclose(draws.std("draw") / alone["std"], 1, atol=0.15)


def test_a_point_that_is_left_out_does_not_touch_the_emulator(study):
    value = curve(UNIT)
    value[7] += 0.5
    emulator = {"method": "pca", "kernel": "rbf+white", "n_pc": 4}
    for points, is_right in (([7], True), ([], False)):
        warned(
            asked := study({"value": value}, emulator=emulator | {"without_points": points}), None
        )
        miss = scanengine.load_emulator(asked).predict(UNIT[7:8]) - curve(UNIT[7:8])
        assert (abs(miss).max() < 0.005) == is_right
    with pytest.raises(InputError, match="no point 30"):
        warned(study({"value": value}, emulator={"without_points": 30}))


def test_the_data_choose_how_a_discrepancy_varies_with_x(study, tmp_path):
    x, powers = np.geomspace(1, 100, 16), [-1, 0, 1]
    data = 0.5 + 0.4 * np.log(x) + 0.05 * (10 / x) * (-1) ** np.arange(16)
    entry = observable(UNIT[:, :1] + UNIT[:, 1:] * np.log(x), data) | {"x": x}
    off = dict.fromkeys(["tension", "pulls", "sobol"], False) | {"variants": {"discrepancy": False}}
    warned(
        study(entry, discrepancy={"size": 0.05, "length": 0, "power": powers}, analyses=off), None
    )
    term, evidence = (open_group(tmp_path / "s.zarr", name) for name in ("discrepancy", "evidence"))
    assert term.attrs["power"] == -1 and term["power_probability"][0] > 0.99
    np.testing.assert_allclose(np.diag(term["covariance"]), (0.5 / x) ** 2)
    grid = qmc.Sobol(2, rng=0).random(2**17)
    miss = data - grid[:, :1] - grid[:, 1:] * np.log(x)
    logs = [norm.logpdf(miss, 0, np.hypot(0.01, 0.05 * (x / 10) ** p)).sum(axis=1) for p in powers]
    assert evidence["log_evidence"] == pytest.approx(np.log(np.exp(logs).mean()), abs=0.2)


def test_other_settings_of_the_emulator_make_no_other_model(study, tmp_path):
    noisy = curve(UNIT) + np.random.default_rng(0).normal(0, 0.01, (30, 8))
    data, off = curve(np.array([[0.6, 0.3]])), dict.fromkeys(["tension", "pulls", "sobol"], False)
    coarse = {"method": "pca", "kernel": "matern32", "n_pc": 1}
    warned(study(observable(noisy, data), name="fine", analyses=off), None)
    warned(
        study(observable(noisy, data), high=1.01, name="coarse", analyses=off, emulator=coarse),
        None,
    )
    warned(
        study(observable(noisy + 0.05 * (-1) ** np.arange(8), data), name="wrong", analyses=off),
        None,
    )
    models = comparison.read([tmp_path / f"{name}.zarr" for name in ("fine", "coarse", "wrong")])
    same, other = (finding.text for finding in bayes_factors.findings(models))
    assert "they are the same model" in same and "favour" not in same
    assert other.startswith("The data favour") and "over wrong" in other
    (table,) = bayes_factors.table(models)
    assert len(table.rows) == 3
    for name, cause in (("fine", "the uncertainties that they"), ("wrong", "different uncert")):
        measured = models[name]["measurements"]
        wider = {"measurements": measured.assign(covariance=4 * measured["covariance"])}
        other = replace(models[name], groups=models[name].groups | wider)
        (finding,) = bayes_factors.findings({"coarse": models["coarse"], name: other})
        assert cause in finding.text and (name == "fine" or finding.verdict == "check")


def test_a_mode_that_tempering_passes_by_is_found_with_the_default_emulator(study, tmp_path):
    """By quadrature, 95% of the posterior has g > 0.5, and ln Z is -32.01."""

    def model(u):
        g = u[:, :1]
        return np.hstack([400 * (g - 0.5) ** 2, 8.6 * g, 200 * (g - 0.1) * (u[:, 1:] - 0.6)])

    design = qmc.LatinHypercube(6, rng=np.random.default_rng(1)).random(120)
    entry = observable(model(design), model(np.array([[0.9] + [0.6] * 5])), 1.0)
    parameters = {name: {"range": [0, 1]} for name in "gabcde"}
    off = dict.fromkeys(["tension", "pulls", "sobol", "predictive"], False)
    found = warned(study(entry, design, parameters=parameters, emulator={}, analyses=off), None)
    draws, evidence = (open_group(tmp_path / "s.zarr", name) for name in ("posterior", "evidence"))
    assert "Convergence" not in found and "2 separate peaks" in found["Peaks"]
    assert (draws["g"] > 0.5).mean() == pytest.approx(0.95, abs=0.04)
    assert evidence["log_evidence"] == pytest.approx(-32.01, abs=0.2)
