"""Hold-out and closure folds never learn from the point that they predict."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from scanengine.closure import refits
from scanengine.closure.criteria import coverage_by_parameter, describe_pulls
from scanengine.closure.holdout import hold_out_all, predict_blind
from scanengine.closure.tables import coverage
from scanengine.closure.weights import design_density
from scanengine.inference.problem import Setting

DEFAULT = Setting("noise-aware", "average", None, seed=1)
HERE = SimpleNamespace(
    study=SimpleNamespace(closure=None),
    map=lambda function, items, label, shared: [function(*shared, item) for item in items],
)


def changed(problem, point):
    value = problem.value.copy()
    value[point] += np.linspace(-0.3, 0.5, 12)
    return replace(problem, value=value)


@pytest.mark.parametrize("setting", [DEFAULT, Setting("noise-aware", "rbf", 3, seed=1)])
def test_a_shared_fit_never_sees_the_folds_point(make_problem, monkeypatch, setting):
    monkeypatch.setattr(refits, "LARGE", 30)
    problem = make_problem(noise=0.01)

    def prediction(problem):
        folds = refits.Refits.prepare(HERE, problem, [setting], np.array([5, 6, 20]))
        assert len(folds.shared) == 1
        return np.array(folds.without(5)[0].predict(problem.unit[[5]]))

    assert np.array_equal(prediction(changed(problem, 5)), plain := prediction(problem))
    assert not np.allclose(prediction(changed(problem, 6)), plain)
    assert np.abs(plain[0] - problem.value[5]).max() < 0.05


def test_the_papers_recipe_is_refitted_in_full_at_any_size(make_problem):
    assert not refits.shares_fits(make_problem(points=300), "pca")
    assert not refits.shares_fits(make_problem(points=200), "noise-aware")
    assert refits.shares_fits(make_problem(points=300), "noise-aware")


@pytest.mark.parametrize("setting", [DEFAULT, Setting("pca", "matern52+white", 3, seed=1)])
def test_the_hold_out_of_a_group_never_sees_a_points_value(make_problem, setting):
    problem, group = make_problem(noise=0.01), np.array([5, 6, 20])
    value, std = predict_blind(problem, setting, group)
    moved, moved_std = predict_blind(changed(problem, 5), setting, group)
    assert moved[0] == pytest.approx(value[0], abs=1e-9)
    assert moved_std[0] == pytest.approx(std[0], rel=0.05)
    assert np.abs(changed(problem, 5).fit(setting).leave_one_out()[0][5] - value[0]).max() > 1e-4


def test_new_data_reuse_the_hold_out_and_anything_else_repeats_it(make_problem):
    problem, group = make_problem(noise=0.01), np.array([5, 6, 20])
    first = predict_blind(problem, DEFAULT, group)
    assert predict_blind(replace(problem, data=problem.data + 1), DEFAULT, group) is first
    for other in (
        (replace(problem, error=2 * problem.error), DEFAULT, group),
        (problem, replace(DEFAULT, kernel="rbf"), group),
        (problem, DEFAULT, group + 1),
    ):
        assert not np.array_equal(predict_blind(*other), first)


def test_a_refit_finds_the_point_that_the_closed_form_hides(make_problem):
    problem, setting = make_problem(points=25, noise=0.003), Setting("pca", "rbf+white", 3, seed=1)
    problem = replace(changed(problem, 7), error=np.full((25, 12), np.nan))
    emulator = problem.fit(setting)
    found = hold_out_all(HERE, problem, setting, emulator)
    value, std = emulator.leave_one_out()
    assert np.std((value - problem.value) / std) < 1.25 < 2 < found.attrs["pull_width"]
    # Chance flags a sound point in one campaign of twenty. Point 7 makes two others look bad.
    assert describe_pulls(found["pull"].values)["spoils"].sum() > 1
    assert np.flatnonzero(found["spoils"]).tolist() == [7]
    assert (found.attrs["kind"], found.attrs["robust_pull_width"] < 1) == ("refits", True)


def test_a_second_bad_point_is_not_excused_by_the_first(make_problem):
    problem, setting = changed(make_problem(noise=0.003), 7), Setting("pca", "rbf+white", 3, seed=1)
    problem.value[20] += 0.1 * (-1) ** np.arange(12)
    found = hold_out_all(HERE, problem, setting, problem.fit(setting))
    assert found["spoils"][[7, 20]].all()


def test_two_points_cannot_be_refitted_and_say_so(make_problem):
    problem = make_problem(points=2)
    assert hold_out_all(HERE, problem, DEFAULT, problem.fit(DEFAULT)).attrs["kind"] == "closed form"


def test_honest_pulls_have_no_spoilers():
    found = describe_pulls(np.random.default_rng(0).normal(size=(2000, 1)))
    assert not found["spoils"].any()
    assert found.attrs["robust_pull_width"] == pytest.approx(1, abs=0.08)


def test_free_parameters_do_not_hide_one_that_fails():
    names, rank = list("abcdefghijkl"), np.random.default_rng(0).random((60, 8, 12))
    table, weight = xr.Dataset(coords={"parameter": names}), xr.DataArray(np.ones(60), dims="point")

    def judged():
        ranks = xr.DataArray(rank, {"quantity": names}, ("point", "replica", "quantity"))
        covered = coverage(ranks, weight, "quantity")
        chosen = xr.Dataset({f"quantity_{key}": value for key, value in covered.items()})
        return coverage_by_parameter(table, chosen, 8)["passes"].values.tolist()

    assert all(judged())
    rank[:, 0, 3] = 0.99
    assert judged() == [name != "d" for name in names]


def test_weights_undo_a_crowded_design_and_leave_an_even_one_alone():
    unit = np.random.default_rng(0).random((400, 3))
    assert (design_density(unit) == 1).all()
    unit[:200, 1] *= 0.25
    assert np.average(unit[:, 1], weights=1 / design_density(unit)) == pytest.approx(0.5, abs=0.02)
