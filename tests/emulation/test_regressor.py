"""A stored default emulator, as a scikit-learn estimator and through the manual's recipe."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

import scanengine
from scanengine.emulation.emulator import fit_emulator
from scanengine.errors import InputError
from scanengine.pipeline.run import Run

PT = np.array([15.0, 30.0, 60.0, 120.0])
DESIGN = np.random.default_rng(0).random((20, 2)) * [10, 0.9] + [0, 0.1]


def raa(points):
    return 1 / (1 + points[:, :1] * PT ** -points[:, 1:])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    entry = {"x": PT, "value": raa(DESIGN), "data": raa(DESIGN)[0], "data_error": np.full(4, 0.03)}
    settings = {
        "name": "case",
        "parameters": {"a": {"range": [0, 10]}, "b": {"range": [0.1, 1], "scale": "log"}},
        "simulator": {"kind": "arrays", "design": DESIGN, "predictions": {"raa": entry}},
        "closure": {"folds": 4},
    }
    study = scanengine.make_study(settings, folder := tmp_path_factory.mktemp("regressor"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "map", lambda _, f, items, label, shared: [f(*shared, i) for i in items])
        scanengine.submit(study, until="emulate", workers=1, quiet=True)
    return folder / "case.zarr"


@pytest.fixture(scope="module")
def regressor(store):
    return scanengine.load_emulator(store)


def test_the_default_closure_tests_one_setting_on_the_folds_asked_for(store, regressor):
    table = xr.open_datatree(store, engine="zarr")["closure"]
    assert (table["kernel"].values.tolist(), table.sizes["point"]) == (["average"], 4)
    assert table["n_pc"].values.tolist() == [regressor.emulator.n_pc]


def test_columns_are_matched_by_name(regressor):
    expected, columns = regressor.predict([[3, 0.5]]), {"b": [0.5], "a": [3], "note": ["x"]}
    assert expected == pytest.approx(raa(np.array([[3, 0.5]])), abs=0.02)
    frame, labelled = pd.DataFrame(columns), {"parameter": ["b", "a"]}
    array = xr.DataArray([[0.5, 3]], labelled, ("point", "parameter"))
    for given in (
        frame,
        columns,
        frame.to_records(),
        frame.iloc[0],
        frame.to_xarray(),
        array,
        array.T,
    ):
        assert np.array_equal(regressor.predict(given), expected)
    assert np.array_equal(regressor.predict(pd.DataFrame([[3, 0.5]])), expected)
    assert regressor.feature_names_in_.tolist() == ["a", "b"]


def test_the_error_of_a_simulated_reference_links_the_bins(regressor):
    shared, point = 0.03**2 * (np.eye(4) + 1) / 2, [[3, 0.5]]
    value, own = regressor.predict(point, return_cov=True)
    divided = clone(regressor).adopt(regressor.emulator, reference=shared)
    total = divided.predict(point, return_cov=True)[1][0]
    np.testing.assert_allclose(total - own[0], shared * np.outer(value, value))
    np.testing.assert_allclose(divided.predict(point, return_std=True)[1][0] ** 2, total.diagonal())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"A": [1], "b": [1]}), "no columns named 'a'"),
        (pd.DataFrame([[1, 1, 1]], columns=["a", "b", "b"]), "2 columns named 'b'"),
        ([1, 0.5], "2 columns"),
        ([[1, 0.5], [1, -2]], "row 1.*positive"),
    ],
)
def test_bad_points_are_named(regressor, given, message):
    with pytest.raises(InputError, match=message) as caught:
        regressor.predict(given)
    assert isinstance(caught.value, ValueError)


def test_scikit_learn_can_clone_fit_and_score_it(regressor):
    assert is_regressor(regressor)
    with pytest.raises(NotFittedError):
        clone(regressor).predict(DESIGN)
    again = pickle.loads(pickle.dumps(clone(regressor).fit(DESIGN, raa(DESIGN))))
    assert again.predict(DESIGN / 1.1) == pytest.approx(regressor.predict(DESIGN / 1.1))
    assert cross_val_score(regressor, DESIGN, raa(DESIGN)[:, 0], cv=3).min() > 0.8
    assert permutation_importance(regressor, DESIGN, raa(DESIGN)).importances_mean.min() > 0.1


def test_the_covariance_is_that_of_draws_of_the_components(model):
    emulator, rng = model.fit("pca", n_pc=2, transform="log"), np.random.default_rng(0)
    assert 0 < emulator.log.sum() < 20
    (mean, variance), count = emulator.latent(model.unseen[:1]), 100_000
    draws = emulator.mean + rng.normal(mean.T, np.sqrt(variance.T), (count, 2)) @ emulator.basis
    draws += rng.normal(size=(count, len(emulator.discarded))) @ emulator.discarded
    # The covariance is of first order. With a variance v of the logarithm, a log-normal's is larger
    # by the factor exp(v) (exp(v) - 1) / v. Sampling adds four of its standard errors.
    v = draws.var(axis=0)
    higher = np.sqrt(np.where(emulator.log, np.exp(v) * np.expm1(v) / v, 1))
    expected = np.cov(np.where(emulator.log, np.exp(draws), draws).T)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    tolerance = (np.outer(higher, higher) - 1 + 4 * np.sqrt(2 / count)) * scale
    assert (np.abs(emulator.covariance(model.unseen[:1])[0] - expected) < tolerance).all()
    partial = replace(emulator, discarded=emulator.discarded[1:])
    assert (np.abs(partial.covariance(model.unseen[:1])[0] - expected) > tolerance).any()


def test_the_covariance_has_the_variances_on_its_diagonal(regressor):
    covariance = regressor.predict(DESIGN[:3], return_cov=True)[1]
    std = regressor.predict(DESIGN[:3], return_std=True)[1]
    assert covariance.diagonal(axis1=1, axis2=2) == pytest.approx(std**2)


@pytest.fixture(scope="module")
def recipe():
    page = (Path(__file__).parents[2] / "docs/emulators.md").read_text()
    (code,) = (each for each in re.findall(r"```python\n(.*?)```", page, re.S) if "def " in each)
    assert set(re.findall(r"import (\w+)", code)) == {"numpy", "xarray"}
    exec(code.split("\n\n\ntree =")[0], names := {})
    return names["predict"]


def test_the_manuals_recipe_predicts_from_the_store(store, regressor, recipe):
    tree, points = xr.open_datatree(store, engine="zarr"), np.array([[3, 0.5], [11, 0.08]])
    found = recipe(tree["design"], tree["emulator"], points)
    assert np.array(found) == pytest.approx(np.array(regressor.predict(points, True)), rel=1e-4)
    names = ["amplitude", "nugget", "noise_scale", "length_a", "length_b", "warp_a", "warp_b"]
    assert tree["emulator/hyperparameter"].values.tolist() == names


@pytest.mark.parametrize(
    ("points", "settings"),
    [
        (40, {"method": "pca", "kernel": "matern32", "n_pc": 3}),
        (220, {"transform": "log"}),
        (41, {}),
    ],
)
def test_the_recipe_holds_for_every_kind_of_emulator(make_model, recipe, points, settings):
    model = make_model(points=points)
    if not settings:
        model.value += np.sqrt(1 - model.unit[:, 2:])
    emulator = fit_emulator(model.unit, model.value, model.error, seed=1, **settings)
    assert settings or emulator.processes.power[2] < 0
    names = ["amplitude", "nugget", "noise_scale"]
    names += [f"{kind}_{name}" for kind in ("length", "warp") for name in "abc"]
    stored = xr.Dataset(emulator.to_arrays())
    stored["hyperparameter"] = names[: stored.sizes["hyperparameter"]]
    box = {"low": np.zeros(3), "high": np.ones(3), "log": np.zeros(3, bool)}
    design = xr.Dataset({k: ("parameter", v) for k, v in box.items()}, {"parameter": list("abc")})
    expected = np.array(emulator.predict(model.unseen))
    assert np.array(recipe(design, stored, model.unseen)) == pytest.approx(expected, rel=1e-4)
