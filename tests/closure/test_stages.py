"""The statistics stages through `submit`, on the toy with its bins in two groups."""

import numpy as np
import pytest
import xarray as xr

from scanengine import api
from scanengine.cluster import companions
from scanengine.errors import InputError
from scanengine.formats import yaml_loader

MODEL = """
from model import simulate as whole

def simulate(params, events, rng):
    raa = whole(params, events, rng)["raa"]
    return {"low": raa[:5], "high": raa[5:], "spare": raa[4:6]}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    file = api.init("toy", tmp_path_factory.mktemp("toy"))
    file.with_name("parts.py").write_text(MODEL)
    settings = yaml_loader.load(file.read_text())
    settings["parameters"]["idle"] = {"range": [0, 1], "prior": {"fixed": 0.25}}
    settings["parameters"]["strength"]["prior"] = [0.2, 2]
    settings |= {
        "labels": {},
        "derived": {"double": "2 * strength", "partial": "log(power - 0.3)"},
        "design": {"points": 24},
        "sampling": {"batches": 8, "events": 1000},
        "simulator": {"kind": "python", "function": "parts.py:simulate"},
        "observables": {
            "low": {"data": "raa.dat", "data_rows": ":5", "group": "soft"},
            "high": {"data": "raa.dat", "data_rows": "5:", "group": "hard"},
            "spare": {"bins": [0, 1, 2]},
        },
        "closure": {
            "kernels": ["rbf", "matern52+white"],
            "n_pc": [2, 1],
            "replicas": 3,
            "groups": "all",
            "fractions": 0.25,
            "noise": [0.05],
        },
    }
    return lambda **changes: api.make_study(settings | changes, file.parent)


def submit(study, store, workers):
    api.submit(study, study.path(store), until="calibrate", workers=workers, quiet=True)
    return xr.open_datatree(study.path(store), engine="zarr").load()


@pytest.fixture(scope="module")
def store(study):
    return submit(study(), "one.zarr", workers=1)


def test_workers_do_not_change_a_bit(study, store, monkeypatch):
    # The threads then wait for their companion, which so takes its share however slowly it starts.
    monkeypatch.setattr(companions._Link, "is_ready", lambda _: True)
    other = submit(study(), "two.zarr", workers=2)
    for group in ("closure", "closure/chosen", "emulator", "holdout", "posterior", "summary"):
        xr.testing.assert_identical(store[group].to_dataset(), other[group].to_dataset())


def test_the_toys_truth_is_recovered(store):
    posterior, summary = store["posterior"], store["summary"].to_dataset()
    assert posterior.attrs["converged"]
    assert set(posterior.data_vars) == {"strength", "power", "idle", "double", "partial"}
    for name, truth in (("strength", 0.8), ("power", 0.4), ("double", 1.6)):
        low, high = summary["quantiles"].sel(quantity=name, probability=[0.025, 0.975])
        assert low < truth < high < low + 1.25 * truth
    assert (posterior["idle"] == 0.25).all()
    assert posterior.attrs["fixed"] == ["idle"]
    assert np.isfinite(summary["quantiles"].sel(quantity="partial")).all()
    assert summary.attrs["map_lp"] >= store["sample_stats/lp"].max()
    assert summary.attrs["bins"] == 10


def test_the_tables_and_the_choice(store):
    table = store["closure"].to_dataset()
    assert table["delta"].dims == ("subset", "kernel", "n_pc", "point", "parameter")
    assert table["coverage"].dims == ("subset", "kernel", "n_pc", "parameter", "level")
    assert table["parameter"].values.tolist() == ["strength", "power"]
    inside = store["design/value"].sel(parameter="strength").values >= 0.2
    assert table["point"].values.tolist() == np.flatnonzero(inside).tolist()
    assert table["ess"].min() >= 1000
    assert table["replica_ess"].min() >= 200
    np.testing.assert_allclose(table["mean_delta"], table["delta"].values.mean(axis=3))
    np.testing.assert_allclose(table["var_delta"], table["delta"].values.var(axis=3))
    emulator = store["emulator"].attrs
    assert (emulator["method"], emulator["n_pc"]) == ("noise-aware", 2)
    assert emulator["kernel"] == table.attrs["chosen_kernel"]


def test_less_information_gives_a_larger_delta(store):
    table = store["closure"]
    product = table["mean_delta_product"].sel(kernel=table.attrs["chosen_kernel"], n_pc=2)
    names = ["all", "soft", "hard", "events=0.25", "noise=0.05"]
    assert table["subset"].values.tolist() == names
    assert (product[1:] > product[0]).all()


def test_the_chosen_settings_draws_and_refits(store):
    table, chosen, holdout = store["closure"], store["closure/chosen"], store["holdout"]
    offset = (chosen["sample"] - chosen["true_value"]).sel(quantity="strength") / 2
    delta = table["mean_delta"].sel(
        subset="all", kernel=table.attrs["chosen_kernel"], n_pc=2, parameter="strength"
    )
    assert (offset**2).mean().item() == pytest.approx(delta.item(), rel=0.08)
    rank = chosen["quantity_rank"]
    assert abs(rank.sel(quantity="double") - rank.sel(quantity="strength")).mean() < 0.04
    assert rank.sel(quantity="idle").isnull().all()
    assert holdout.attrs["kind"] == "refits"
    assert holdout["refitted"].all()
    assert np.array_equal(holdout["value"][table["point"].values], chosen["value"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"closure": {"groups": [["soft", "hart"]]}}, "Did you mean 'hard'"),
        ({"closure": {"kernels": ["matern"]}}, "no kernel 'matern'"),
        ({"closure": {"n_pc": [2, 2]}}, "listed twice"),
        ({"closure": {"n_pc": []}}, "n_pc"),
        ({"emulator": {"n_pc": 0}}, "n_pc"),
        ({"derived": {}, "parameters": {"a": {"range": [0, 1], "prior": {"fixed": 0}}}}, "fixed"),
    ],
)
def test_mistakes_are_refused_before_any_work(study, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        api.submit(study(**changes), tmp_path / "store.zarr")
    assert not (tmp_path / "store.zarr").exists()
