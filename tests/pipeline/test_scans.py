"""Plain scans, from a function to a labelled lazy array."""

import csv
import json
import pickle
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np
import pytest
from distributed import Client, LocalCluster

import scanengine
import scanstore
from scancli import text
from scanengine import InputError, plot
from scanengine.reading import read_results
from scanengine.report.sections import scan
from scanstore import StoreError
from scanstore.checked import CheckedStore

MODEL = """
import os, time
import numpy as np

PT = np.array([15.0, 30.0, 60.0, 120.0])

def simulate(params, events, rng):
    return {"raa": 1 / (1 + params["a"] * PT ** -params["b"])}

def table(params, events, rng):
    return {"raa": np.outer(simulate(params, events, rng)["raa"], [1, 0.9, 0.8])}

def rich(params):
    import xarray as xr

    with open("calls", "a") as calls:
        print(*params.values(), file=calls)
    size = params["a"] * len(params["word"] * params["n"])
    spectrum = xr.DataArray(size * PT, {"pt": ("pt", PT, {"units": "GeV"})}, attrs={"units": "mb"})
    return {"size": size, "spectrum": spectrum, "matrix": size * np.eye(2, 3), "row": [size, 1]}

def labelled(params):
    import xarray as xr

    a, along = params["a"], {"p/T": ("p/T", [500.0, 100, 200], {"long_name": "pT", "units": "MeV"})}
    row = xr.DataArray([a, 2 * a, 3 * a], along, attrs={"units": "1/MeV"})
    kinds = xr.DataArray([1, 2], {"hadron species": ["pi+", "K/p"]})
    peak = row[round(a)].assign_attrs(units="GeV" if params["word"] == "wrong" else "MeV")
    return {"dN/dpT": row, "both": (row * kinds).assign_attrs(units="mb"), "mean pT": peak}

def rough(params):
    if params["b"] == 0.5 and params["a"] == 0.7:
        os._exit(3)
    if params["b"] == 0.5 and params["a"] == 0.9:
        time.sleep(600)
    return np.nan if params["b"] == 1 else params["b"] / params["a"]
"""
PT = np.array([15.0, 30.0, 60.0, 120.0])
SQUARE = {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}}


def make(folder, function, design, parameters=SQUARE, **more):
    (folder / "model.py").write_text(MODEL)
    code = f"model.py:{function}" if isinstance(function, str) else function
    settings = {"name": "scan", "parameters": parameters, "design": design, **more}
    return scanengine.make_study(
        settings | {"simulator": {"kind": "python", "function": code}}, folder
    )


def submit(*arguments, **more):
    return scanengine.submit(make(*arguments, **more), workers=1, quiet=True)


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A grid that has grown along all its axes, with every kind of output."""
    folder = tmp_path_factory.mktemp("rich")
    for steps, most, words in ((3, 2, ["ccc"]), (5, 3, ["bb", "ccc"])):
        parameters = {
            "a": {"range": [1, 3], "label": "strength"},
            "n": {"range": [1, most], "integer": True},
            "word": {"values": words},
        }
        state = submit(folder, "rich", {"kind": "grid", "axes": {"a": steps}}, parameters)
    assert (state.state, state.stages) == ("done", {"design": "done", "simulate": "done"})
    assert state.warnings == []
    return folder / "scan.zarr"


def test_only_new_points_run_apart_from_a_few_replays(rich):
    calls = Counter((rich.parent / "calls").read_text().splitlines())
    assert len(calls) == 30 and sum(count > 1 for count in calls.values()) <= 5


def test_a_grid_has_a_dimension_for_each_parameter_and_then_its_own(rich):
    size = scanstore.grid(rich, "size")
    assert size.dims == ("a", "n", "word") and size["a"].attrs == {"long_name": "strength"}
    expected = np.einsum("i,j,k", [1, 1.5, 2, 2.5, 3], [1, 2, 3], [2, 3])
    np.testing.assert_array_equal(size, expected)
    assert size.sel(n=2, word="bb").sel(a=1.4, method="nearest") == 6
    spectrum = scanstore.grid(rich, "spectrum")
    assert spectrum.attrs == {"units": "mb"} and spectrum["pt"].attrs == {"units": "GeV"}
    np.testing.assert_array_equal(spectrum.sel(pt=[60, 15]), expected[..., None] * [60, 15])
    assert scanstore.grid(rich, "row").dims == ("a", "n", "word", "bin")
    assert (scanstore.grid(rich, "size", "error") == 0).all()


def test_lazy_selections_equal_those_of_the_loaded_array(rich):
    lazy, whole = scanstore.grid(rich, "matrix"), scanstore.grid(rich, "matrix").load()
    np.testing.assert_array_equal(whole[-1, 0, 0], 6 * np.eye(2, 3))
    for key in (np.s_[::-2, 1], np.s_[[3, 0, 3], :, 0, 1, [2, 1]], np.s_[1, 1, 1, 1, 1], np.s_[:0]):
        assert pickle.loads(pickle.dumps(lazy))[key].identical(whole[key])
    assert lazy.transpose().identical(whole.transpose())


def test_the_nearest_point(rich):
    found = scanstore.nearest(rich, "spectrum", a=2.4, n=9, word="bb")
    assert (found["a"], found["n"], found["word"]) == (2.5, 3, "bb")
    np.testing.assert_array_equal(found, 15 * PT)
    for wrong, message in (({"word": "a"}, "one of"), ({"m": 1}, "no parameter"), ({}, "no point")):
        with pytest.raises(StoreError, match=message):
            scanstore.nearest(rich, "size", **wrong)
    with pytest.raises(StoreError, match="several observables"):
        scanstore.grid(rich)


def test_the_report_plots_each_output_against_each_parameter(rich):
    page = scanengine.write_report(rich)
    panels = {}
    for file in page.parent.glob("figures/scan-*.csv"):
        for row in csv.DictReader(file.read_text().splitlines()):
            panels.setdefault(row["panel"], []).append(row)
    outputs, parameters = ("size", "spectrum", "matrix", "row"), ("a", "n", "word")
    assert panels.keys() == {f"{output}, {name}" for output in outputs for name in parameters}
    means = [float(row["y"]) for row in panels["size, a"] if row["mark"] == "line"]
    assert means == pytest.approx([5, 7.5, 10, 12.5, 15])
    assert "pt = 15" in {row["series"] for row in panels["spectrum, n"]}


def test_figures_and_failures_keep_the_coordinates_units_and_words_of_a_scan(tmp_path):
    parameters = {"a": {"range": [0, 1]}, "word": {"values": ["right", "wrong"]}}
    design = {"kind": "list", "rows": [[0, "right"], [0.25, "right"], [1, "right"]]}
    submit(tmp_path, "labelled", design, parameters, sampling={"retries": 0})
    design["rows"].append([0.5, "wrong"])
    state = submit(tmp_path, "labelled", design, parameters, sampling={"retries": 0})
    assert "other coordinates or units" in text.status(state)
    assert "word: wrong" in text.status(state)

    store = tmp_path / "scan.zarr"
    assert scanstore.outputs(store, "mean pT").attrs == {"units": "MeV"}
    (axes,) = plot.predictions_prior(store, observables=["dN/dpT"]).axes
    assert axes.get_xlabel() == r"$p_\mathrm{T}$ (MeV)"
    assert axes.get_ylabel() == r"$dN/dp_\mathrm{T}$ (1/MeV)"
    charts = {chart.name: chart for chart in scan.items(read_results(store))}
    last = charts["scan-1"].legend["p/T = 200, hadron species = K/p"]
    assert last == r"$p_\mathrm{T}$ = 200 MeV, hadron species = K/p"
    assert charts["scan-3"].panels[0].y.label == r"$\langle p_\mathrm{T}\rangle$ (MeV)"
    assert read_results(store).observables[1].x.tolist() == [500, 100, 200]
    plt.close("all")


def test_selecting_a_point_of_a_large_grid_reads_only_its_chunks(tmp_path, monkeypatch):
    design = {"kind": "grid", "axes": {"a": 401, "b": 401}}
    assert submit(tmp_path, lambda p: p["a"] - 2 * p["b"], design).batches["done"] == 401**2
    read, get = [], CheckedStore.get
    monkeypatch.setattr(CheckedStore, "get", lambda *a, **k: read.append(a[1]) or get(*a, **k))
    lazy = scanstore.grid(tmp_path / "scan.zarr", "y").sel(a=0.75, b=0.25)
    assert not [key for key in read if "value/c" in key or "/point/c" in key]
    assert lazy.item() == 0.25
    assert len([key for key in read if "value/c" in key]) == 1
    assert len(list(tmp_path.glob("scan.zarr/predictions/value/c*"))) == 3
    whole = scanstore.grid(tmp_path / "scan.zarr")
    np.testing.assert_array_equal(whole, whole["a"] - 2 * whole["b"])


def test_errors_crashes_and_hangs_cost_their_own_points_alone(tmp_path):
    design = {"kind": "grid", "axes": {"a": 11, "b": 21}}
    state = submit(tmp_path, "rough", design, sampling={"timeout": 1})
    reasons = {tuple(each["parameters"].values()): each["reason"] for each in state.failures}
    assert "status 3" in reasons.pop((0.7, 0.5)) and "time limit" in reasons.pop((0.9, 0.5))
    assert reasons.keys() == {(0, b / 20) for b in range(20)}
    assert all("ZeroDivisionError" in reason for reason in reasons.values())
    assert "model.py" in state.failures[5]["log"]
    y = scanstore.grid(tmp_path / "scan.zarr")
    assert y.isnull().sum() == 22 + 11
    assert abs(y - y["b"] / y["a"]).max() == 0


def test_a_stopped_scan_shows_its_finished_points_and_resumes(project, eventually):
    model = "import time\ndef simulate(p):\n    time.sleep(0.005)\n    return p['a'] + p['b']\n"
    (project.folder / "model.py").write_text(model)
    design = {"kind": "grid", "axes": {"a": 30, "b": 30}}
    project.study.write_text(json.dumps(project.settings | {"design": design, "sampling": None}))
    with project.running("--workers", "1"):
        eventually(lambda: any(project.store.glob("batches/sums/c*")))
    assert 0 < scanstore.grid(project.store).count() < 900
    assert scanengine.submit(project.study, quiet=True).state == "done"
    y = scanstore.grid(project.store)
    np.testing.assert_array_equal(y, y["a"] + y["b"])


def test_a_single_point_and_a_two_dimensional_output_on_the_users_own_client(tmp_path):
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False}
    settings |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    sampling, ranges = {"batches": 1, "events": 1}, {"a": {"range": [0, 10]}, "b": SQUARE["b"]}
    with LocalCluster(n_workers=1, threads_per_worker=1, **settings) as own, Client(own) as client:
        single = make(tmp_path, "simulate", {"points": 1}, ranges, sampling=sampling)
        assert scanengine.submit(single, cluster=client, quiet=True).state == "done"
        tables = make(tmp_path, "table", {"points": 3}, ranges, sampling=sampling, name="tables")
        state = scanengine.submit(tables, cluster=client, quiet=True)
        assert state.stages == dict.fromkeys(("design", "simulate", "emulate"), "done")
        assert next(iter(own.workers.values())).state.executed_count >= 4
        assert client.submit(abs, -1).result() == 1
    with pytest.raises(InputError, match="closed"):
        scanengine.submit(single, cluster=client)
    with pytest.raises(InputError, match="emulator: true"):
        scanengine.load_emulator(single)
    assert scanstore.outputs(tmp_path / "scan.zarr").shape == (1, 4)
    found = scanstore.nearest(tmp_path / "tables.zarr", a=5, b=0.5)
    raa = 1 / (1 + found["a"].item() * PT ** -found["b"].item())
    np.testing.assert_allclose(found, np.outer(raa, [1, 0.9, 0.8]))
    assert scanengine.load_emulator(tables).predict([[5, 0.5]]).shape == (1, 12)
    with pytest.raises(StoreError, match="not a grid"):
        scanstore.grid(tmp_path / "tables.zarr")


@pytest.mark.parametrize(
    ("more", "points", "is_emulated"),
    [
        ({"sampling": {"batches": 2, "events": 5}}, 30, True),
        ({"sampling": {"batches": 2, "events": 5}}, 1001, False),
        ({"sampling": {"batches": 2, "events": 5}, "emulator": False}, 30, False),
        ({}, 30, False),
        ({"emulator": True}, 30, True),
    ],
)
def test_which_studies_without_data_get_an_emulator(more, points, is_emulated, tmp_path):
    study = make(tmp_path, lambda *_: 1, {"kind": "sobol", "points": points}, **more)
    assert ("emulate" in scanengine.dry_run(study)) == is_emulated


def test_the_arguments_must_fit_the_sampling(tmp_path):
    with pytest.raises(InputError, match="add sampling"):
        submit(tmp_path, lambda params, events, rng: 1, {"points": 2})
    with pytest.raises(InputError, match="remove `sampling`"):
        submit(tmp_path, lambda params: 1, {"points": 2}, sampling={"batches": 1, "events": 1})
