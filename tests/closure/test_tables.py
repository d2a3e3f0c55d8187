from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from scanengine.closure import choice, emulate, fold, holdout, tables
from scanengine.closure.grid import score_point
from scanengine.closure.refits import Refits
from scanengine.closure.scores import Scores
from scanengine.inference.prior import Normal, Prior
from scanengine.inference.problem import Setting

SETTING = Setting("pca", "matern52+white", 3, seed=1)


def table_of(problem, setting=SETTING, replicas=8):
    points = fold.fold_points(problem)
    scores = [score_point(Refits(problem, [setting]), [3], replicas, point)[0] for point in points]
    folds = tables.describe_folds(problem, points, "ab")
    table = tables.tabulate(Scores.stack(scores, (len(points),)), folds, [setting.kernel], [3])
    return table.assign(folds)


def made_up(rank, delta):
    """The table of (point, n_pc, replica, parameter) ranks and Deltas."""
    rank, delta = (array[:, None] for array in np.broadcast_arrays(rank, delta))
    ones = np.ones(rank.shape[:-1])
    folds = xr.Dataset(
        {"weight": ("point", np.ones(len(rank))), "counted": True},
        {"point": np.arange(len(rank)), "parameter": ["a", "b"]},
    )
    n_pc = list(range(1, rank.shape[2] + 1))
    return tables.tabulate(Scores(delta, rank, delta, ones, ones, ones), folds, ["rbf"], n_pc)


def test_uninformative_data_give_a_sixth(make_problem):
    table = table_of(make_problem(scale=1e4), replicas=0)
    np.testing.assert_allclose(table["mean_delta"], 1 / 6, atol=0.003)
    np.testing.assert_allclose(table["prior_delta"], 1 / 6, atol=0.003)
    np.testing.assert_allclose(table["crps"], 1 / 6, atol=0.003)
    # Delta is 1/12 + (truth - 1/2)^2 here, whose variance is 1/180.
    np.testing.assert_allclose(table["var_delta"], 1 / 180, rtol=0.08)
    assert table["mean_delta_product"].item() == pytest.approx(1 / 36, rel=0.03)


@pytest.mark.parametrize(("method", "noise"), [("pca", 0), ("noise-aware", 0.03)])
def test_intervals_cover_and_replica_p_values_are_uniform(make_problem, monkeypatch, method, noise):
    problem, setting = make_problem(60, noise=noise), replace(SETTING, method=method)
    table = table_of(problem, setting)
    assert (abs(table["mean_coverage"] - table["level"]) < 3 * table["mean_coverage_error"]).all()
    assert stats.kstest(table["replica_p_value"].values[..., 0].ravel(), "uniform").pvalue > 0.02
    assert (table["mean_delta"] < 0.01).all()
    if noise:
        monkeypatch.setattr(fold, "hold_out", lambda *a, real=fold.hold_out: real(*a[:2], "pca"))
        without_own_errors = table_of(problem, setting)["mean_coverage"]
        assert without_own_errors.sel(level=0.9) < 0.9
    else:
        assert choice.calibrated(table, 8).item()
        assert table["p_value"].mean() < 0.1


def test_shrunken_errors_lower_delta_but_fail_coverage_and_are_not_chosen(
    make_problem, monkeypatch
):
    problem, hold_out = make_problem(), fold.hold_out
    honest = table_of(problem)
    monkeypatch.setattr(
        fold, "hold_out", lambda *a: replace(hold_out(*a), covariance=problem.covariance / 4)
    )
    shrunken = table_of(problem).assign_coords(kernel=["shrunken"])
    both = xr.concat([shrunken, honest], "kernel", data_vars="all")
    assert both["mean_delta_product"].argmin(...)["kernel"] == 0
    assert choice.calibrated(both, 8).values.ravel().tolist() == [False, True]
    assert choice.choose(both, 8).kernel == SETTING.kernel


def test_coverage_weighs_folds_by_the_prior(make_problem):
    problem = make_problem(60, scale=1e4)
    box = problem.prior.box
    table = table_of(
        replace(problem, prior=Prior(box, [Normal(0, 1, 0.5, 0.15), box[1]])), replicas=0
    )
    assert table["coverage"].sel(parameter="a", level=0.9).item() == pytest.approx(0.9, abs=0.03)
    assert (abs(table["rank"].sel(parameter="a") - 0.5) < 0.45).mean() < 0.55
    assert table["prior_delta"][0].item() == pytest.approx(1 / 12 + 0.15**2, rel=0.02)


def test_a_truth_on_the_edge_counts_for_delta_only(make_problem):
    problem = make_problem(20, scale=1e4)
    problem.unit[:, 0] = np.append(np.zeros(10), np.linspace(0.1, 0.9, 10))
    table = table_of(problem, replicas=0).sel(parameter="a")
    assert table["counted"].sum() == 10
    assert table["coverage"].sel(level=0.9).item() == pytest.approx(1)
    assert table["mean_delta"].item() > 0.23


def test_standard_errors_match_the_scatter_of_repeats():
    rng = np.random.default_rng(0)
    shape = (100, 400, 5, 2)
    # A fold's replicas and parameters share most of their error.
    z = 0.8 * rng.normal(size=(100, 400, 1, 1)) + 0.6 * rng.normal(size=shape)
    table = made_up(stats.norm.cdf(z), stats.norm.cdf(z))
    names = ["mean_delta", "var_delta", "mean_delta_product", "var_delta_product", "crps"]
    for name in [*names, "coverage", "mean_coverage"]:
        error = table[f"{name}_error"].mean("n_pc")
        np.testing.assert_allclose(error, table[name].std("n_pc"), rtol=0.12, err_msg=name)


def test_the_choice():
    even = ((np.arange(400) + 0.5) / 400)[:, None, None, None] * np.ones((1, 1, 2, 2))

    def choose(stretch, delta, replicas=1):
        rank = 0.5 + (even - 0.5) * np.reshape(stretch, (-1, 1, 1))
        return choice.choose(made_up(rank, np.reshape(delta, (-1, 1, 1))), replicas)

    assert choose([1, 1, 1.2, 0.8], [0.3, 0.2, 0.1, 0.1]).n_pc == 2
    assert choose([1, 1, 1.2, 0.8], [0.3, 0.2, 0.1, 0.15], replicas=0).n_pc == 4
    closest = choose([1.5, 1.2], [0.1, 0.2])
    assert (closest.n_pc, "comes closest" in closest.reason) == (2, True)


def test_a_setting_cannot_win_by_losing_folds():
    rank = np.random.default_rng(1).random((50, 1, 9, 2))
    delta = np.full((50, 2, 9, 2), 0.1)
    delta[0, 0], delta[0, 1] = np.nan, 0.5
    assert choice.choose(made_up(rank, delta), 8).n_pc == 2


def test_the_hold_out_score_is_a_log_density_and_prefers_enough_components(make_problem):
    problem = make_problem(noise=0.01)
    found = emulate.try_kernel(problem, [1, 2, 3], replace(SETTING, method="noise-aware"))
    assert found.log_scores[0] < found.log_scores[1]
    assert found.emulator.n_pc == found.log_scores.argmax() + 1
    value, std = found.emulator.leave_one_out()
    expected = stats.norm(value, np.hypot(std, 0.01)).logpdf(problem.value).mean()
    assert found.log_scores.max() == pytest.approx(expected)
    assert 0.8 < holdout.pulls(problem, value, std).std() < 1.25
