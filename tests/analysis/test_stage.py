"""From the study to the store, on a straight line whose posterior is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import multivariate_normal, norm, qmc

import scanengine
from scanengine.errors import InputError
from scanengine.inputs import load_inputs
from scanengine.pipeline.plan import plan

X = {"near": np.arange(4.0), "far": np.arange(4.0, 8), "spare": np.array([1.5, 9])}
FITTED = np.concatenate([X["near"], X["far"]])
DATA = 1 + 0.5 * FITTED
STAT, SYS, PRIOR = 0.05, 0.1, {"a": (1.0, 0.2), "b": (0.5, 0.1)}
LINE = {"formula": "line(t - t0, a, twice / 2)", "x": "t", "range": [1, 9], "at": {"t0": 1}}
NAMED = {"middle": {"without": "far", "x_range": [1, 9]}, "fewer": {"without_points": [0, 5]}}


def make_study(folder, wiggle=0.0, data=True, **sections):
    (folder / "mine.py").write_text("def line(t, a, b):\n    return a + b * t\n")
    for name, x in X.items():
        value = 1 + 0.5 * x + (name == "spare") + wiggle * (-1) ** x.astype(int)
        rows = "".join(f"{t},{y},{STAT},{SYS}\n" for t, y in zip(x, value, strict=True))
        (folder / f"{name}.csv").write_text(f"x,y,stat,sys\n{rows}")
    design = qmc.LatinHypercube(3, rng=0).random(24) * [2, 1, 1]
    predictions = {name: {"value": design[:, :1] + design[:, 1:2] * x} for name, x in X.items()}
    for each in predictions.values():  # With a quoted error, added noise is quoted too.
        each["error"] = np.full_like(each["value"], 1e-5)
    observables = {n: {"data": f"{n}.csv", "group": n, "fit": n != "spare"} for n in X}
    settings = {
        "name": "line",
        "parameters": {
            name: {"range": [0, 2 * mean], "prior": {"mean": mean, "std": std}}
            for name, (mean, std) in PRIOR.items()
        }
        | {"idle": {"range": [0, 1], "prior": {"fixed": 0.3}}},
        "functions": {"line": "mine.py:line"},
        "derived": {"twice": "2 * b"},
        "simulator": {"kind": "arrays", "design": design, "predictions": predictions},
        "observables": observables if data else {},
        "emulator": {"kernel": "rbf", "n_pc": 2},
    }
    return scanengine.make_study(settings | sections, folder)


def submit(study):
    scanengine.submit(study, workers=1, quiet=True)
    tree = xr.open_datatree(study.path("line.zarr"), engine="zarr").load()
    tree.encoding["source"] = study.path("line.zarr")
    return tree


def correlation(length):
    distance = abs(FITTED[:, None] - FITTED) / (3 * max(length, 1e-9))
    return np.exp(-(distance**1.9)) * np.kron(np.eye(2), np.ones((4, 4)))


def exact(length=0.2, extra=0.0, bins=slice(None), data=DATA):
    """The posterior's mean and covariance, and the log evidence."""
    noise = (STAT**2 * np.eye(8) + SYS**2 * correlation(length) + extra)[bins, bins]
    slope, (mean, std) = np.vander(FITTED, 2, True)[bins], np.transpose(list(PRIOR.values()))
    marginal = noise + slope * std**2 @ slope.T
    gain = np.linalg.solve(marginal, slope * std**2).T
    log_evidence = multivariate_normal(slope @ mean, marginal).logpdf(data[bins])
    spread = np.diag(std**2) - gain @ slope * std**2
    return mean + gain @ (data[bins] - slope @ mean), spread, log_evidence


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    analyses = {
        "variants": {"noise": [0.3], "lengths": [np.inf], "named": NAMED},
        "bands": {"line": LINE},
    }
    closure = {"replicas": 0, "groups": "all"}
    return submit(make_study(tmp_path_factory.mktemp("line"), analyses=analyses, closure=closure))


def test_the_evidence_is_that_of_the_linear_model(tree):
    assert tree["evidence/log_evidence"] == pytest.approx(exact()[2], abs=0.03)
    assert abs(exact(length=0)[2] - exact()[2]) > 0.05


def test_each_variant_has_its_own_posterior(tree):
    variants = tree["variants"].to_dataset()
    assert variants["converged"].all() and variants["bins"].values.tolist() == [8, 4, 4, 3, 8, 8, 8]
    width = variants["sample"].sel(quantity=["a", "b"]).std("draw")
    known = {"near": {"bins": slice(4)}, "far": {"bins": slice(4, 8)}, "all": {}}
    known |= {"middle": {"bins": slice(1, 4)}, "fewer": {}}
    for name, change in (known | {"length=inf": {"length": np.inf}}).items():
        std = np.sqrt(exact(**change)[1].diagonal())
        np.testing.assert_allclose(width.sel(variant=name), std, rtol=0.05)
    # No emulator can know a bin better than the mean of its 24 noisy points does.
    least = 0.95 * np.sqrt(exact(extra=0.3**2 / 24 * np.eye(8))[1].diagonal())
    assert (width.sel(variant="noise=0.3") > least).all()
    assert (width.sel(variant="all") < least).all()


def test_a_variant_predicts_what_it_left_out(tree):
    variant = tree["variants"].to_dataset().sel(variant="middle")
    assert np.flatnonzero(variant["fitted"]).tolist() == [1, 2, 3]
    slope, (mean, spread, _) = np.vander(FITTED, 2, True), exact(bins=slice(1, 4))
    ends = variant["prediction"].sel(probability=[0.16, 0.84]).values[:8]
    pulls = (ends - (slope @ mean)[:, None]) / np.vecdot(slope, slope @ spread)[:, None] ** 0.5
    np.testing.assert_allclose(pulls, [[-1, 1]] * 8, atol=0.15)
    assert variant["left_out_chi2"] < 0.1 and variant["left_out_p_value"] > 0.99
    assert tree["variants/left_out_chi2"].sel(variant=["all", "fewer"]).isnull().all()


def test_the_log_posterior_is_the_normalised_density_in_physical_units(tree):
    density = pickle.loads(pickle.dumps(scanengine.log_posterior(tree.encoding["source"])))
    mean, spread, log_evidence = exact()
    points = np.random.default_rng(0).multivariate_normal(mean, spread, 20)
    expected = log_evidence + multivariate_normal.logpdf(points, mean, spread)
    np.testing.assert_allclose(density(points), expected, atol=0.05)
    assert density.names == ["a", "b"] and density.bounds.tolist() == [[0, 2], [0, 1]]
    assert density({"b": 0.5, "a": 1.0}) == density([1, 0.5]) == density([1, 0.5, 0.3])
    named = pd.DataFrame({"b": [0.5], "a": [1.0]})
    stored = xr.DataArray([0.5, 1.0], {"quantity": ["b", "a"]})
    for point in (named, named.iloc[0], named.to_records(), stored):
        assert density(point) == density([1, 0.5])
    with pytest.raises(InputError, match="unit cube"):
        density.prior_transform([1.2, 0.5])
    assert density([[2.1, 0.5, 0.3], [1, 0.5, 0.4], [np.nan, 0.5, 0.3]]).tolist() == [-np.inf] * 3
    prior = norm.logpdf(points, [1, 0.5], [0.2, 0.1]).sum(axis=1)
    np.testing.assert_allclose(density(points) - density.log_likelihood(points), prior, atol=1e-5)
    assert density.prior_transform([0.5, norm.cdf(1)]) == pytest.approx([1, 0.6], abs=1e-4)
    with pytest.raises(InputError, match="one column for each of a, b"):
        density([[1.0]])


def test_a_users_function_gets_bands_and_their_gain(tree):
    line = tree["bands/line"].to_dataset()
    slope, (mean, spread, _) = np.vander(line["x"].values - 1, 2, True), exact()
    std = {"posterior": np.vecdot(slope, slope @ spread) ** 0.5}
    std["prior"] = np.hypot(*(slope * [0.2, 0.1]).T)
    for name, width in std.items():
        scores = (line[name].values - (slope @ mean)[:, None]) / width[:, None]
        assert abs(scores - norm.ppf(line["probability"])).max() < 0.12
    ratio = std["posterior"] / std["prior"]
    gain = (ratio**2 - 1) / 2 - np.log(ratio)
    np.testing.assert_allclose(line["information_gain"], gain, atol=0.05)
    assert line.attrs["at"] == "t0 = 1"


def test_closure_bands_hold_their_own_truth_and_no_other(tree):
    line = tree["bands/line"].to_dataset().isel(x=25)
    a, b, _ = tree["design/value"].values[line["point"]].T
    np.testing.assert_allclose(line["truth"], a + b * (line["x"].item() - 1))
    low, high = line["closure"].sel(probability=[0.05, 0.95]).values.T
    truth, other = line["truth"].values, np.roll(line["truth"], 1)
    assert ((low < truth) & (truth < high)).mean() > 0.85
    assert ((low < other) & (other < high)).mean() < 0.3


def test_a_set_left_out_of_the_fit_is_predicted_and_judged(tree):
    median = tree["predictive/quantiles"].sel(probability=0.5)
    np.testing.assert_allclose(median, 1 + 0.5 * np.concatenate(list(X.values())), atol=0.01)
    tension = tree["tension"].to_dataset()
    assert tension["fitted"].values.tolist() == [True, True, False]
    assert (tension["tension_sigma"] > 5).values.tolist() == [False, False, True]
    assert (tension["p_value"] < 0.01).values.tolist() == [False, False, True]
    pulls = tree["pulls"].to_dataset()
    assert (pulls["pull"].isnull() == (pulls["data_set"] == "spare")).all()


def test_sobol_indices_are_shares_of_the_priors_variance(tree):
    share = 1 / (1 + (np.concatenate(list(X.values())) * 0.1 / 0.2) ** 2)
    for name in ("first", "total"):
        np.testing.assert_allclose(tree["sobol"][name], [share, 1 - share], atol=0.01)


def test_a_discrepancy_enters_the_posterior_and_the_evidence(tmp_path):
    data = DATA + 0.4 * (-1) ** FITTED
    shape, hidden = np.outer(data, data) * correlation(0.1), {"tension": False, "sobol": False}
    tree = submit(make_study(tmp_path, 0.4, discrepancy={"length": 0.1}, analyses=hidden))
    term, evidence = tree["discrepancy"], tree["evidence"]
    logs = np.array([exact(extra=s**2 * shape, data=data)[2] for s in term["size"].values])
    np.testing.assert_allclose(term["probability"], np.exp(logs) / np.exp(logs).sum(), atol=0.02)
    miss = evidence["log_evidence"] - np.log(np.exp(logs).mean())
    assert abs(miss) < 3 * evidence["log_evidence_error"] < 0.1
    spread = exact(extra=term.attrs["size"] ** 2 * shape, data=data)[1]
    assert tree["posterior/b"].std() == pytest.approx(spread[1, 1] ** 0.5, rel=0.03)
    without = tree["variants/sample"].sel(variant="no discrepancy", quantity="b")
    assert without.std() == pytest.approx(exact()[1][1, 1] ** 0.5, rel=0.05)
    explained = tree["predictive/at_map"] + tree["predictive/discrepancy"]
    np.testing.assert_allclose((explained + tree["pulls/shift"].sum("source"))[:8], data, atol=0.01)
    assert "tension" not in tree.children

    fixed = {"size": 0.3, "length": 0, "observables": "f*"}
    tree = submit(make_study(tmp_path, 0.4, discrepancy=fixed, analyses=hidden))
    extra = np.diag([0.0] * 4 + [0.09] * 4)
    np.testing.assert_allclose(tree["discrepancy/covariance"][:8, :8], extra)
    assert tree["evidence/log_evidence"] == pytest.approx(exact(extra=extra, data=data)[2], abs=0.1)


def test_a_study_without_data_can_ask_for_sobol_indices(tmp_path):
    assert plan(load_inputs(make_study(tmp_path, data=False)))[-1].name == "emulate"
    tree = submit(make_study(tmp_path, data=False, analyses={"sobol": True}))
    assert "sobol" in tree.children and "predictive" not in tree.children


def named(name="mine", **keys):
    return {"analyses": {"variants": {"named": {name: keys}}}}


def band(**changes):
    return {"analyses": {"bands": {"line": LINE | changes}}}


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        (band(formula="a + c * t"), "line.formula.*unknown name 'c'"),
        (band(formula="a + b"), "does not use 't'"),
        (band(formula="log(-t)"), "finite nowhere"),
        (band(x="b"), "line.x: 'b' is a parameter"),
        (band(at={"twice": 1}), "at.twice"),
        (band(at={"t": 1}), "also the band's"),
        (band(scale="log", range=[0, 1]), "log grid"),
        (band() | {"data": False}, "needs a posterior"),
        ({"analyses": {"bands": {"../up": LINE}}}, "not an identifier"),
        ({"analyses": {"variants": {"groups": ["spare"]}}}, "no fitted group 'spare'"),
        ({"analyses": {"variants": {"fractions": 0.5}}}, "no events"),
        ({"analyses": {"variants": {"lengths": [np.nan]}}}, "lengths"),
        (named(observables="naer"), "Did you mean 'near'"),
        (named(groups="spare"), "no fitted group 'spare'"),
        (named(x_range=[20, 30]), "leaves no bin"),
        (named("all"), "name of another posterior"),
        ({"discrepancy": {"power": -1}}, "positive x"),
        ({"analyses": {"evidance": False}}, "Did you mean 'evidence'"),
        ({"discrepancy": {"size": "-5%"}}, "percentage"),
        ({"discrepancy": {"observables": "naer"}}, "Did you mean 'near'"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        scanengine.dry_run(make_study(tmp_path, **sections))


def test_a_bin_that_cannot_be_emulated_is_named_by_its_observable_and_x(tmp_path):
    design = qmc.LatinHypercube(3, rng=0).random(24)
    predictions = {name: {"value": design[:, :1] * x} for name, x in X.items()}
    predictions["far"]["value"][1:, 2] = np.nan
    simulator = {"kind": "arrays", "design": design, "predictions": predictions}
    with pytest.raises(InputError, match="the bin of 'far' at x = 6 has a value at fewer than two"):
        submit(make_study(tmp_path, simulator=simulator))
