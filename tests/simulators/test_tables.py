import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scanengine
from scanengine.errors import InputError
from scanengine.formats.export import export_tables
from scanengine.formats.jetscape import write_data, write_design, write_prediction
from scanengine.inputs import load_inputs
from scanengine.simulators.tables import Tables
from scanengine.study.schema import load_study, make_study
from scanstore import open_group

DESIGN = np.array([[0.1, 5], [0.4, 7], [0.9, 6]])
VALUE = np.array([[1.0, 2], [3, 4], [5, 6]])
PARAMETERS = {"b": {"range": [5, 7]}, "a": {"range": [0, 1], "column": "A+C"}}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my campaign"
    folder.mkdir()
    write_design(folder / "Design.dat", ["A+C", "b"], DESIGN)
    write_prediction(folder / "Prediction_raa.dat", VALUE)
    write_data(
        folder / "Data_raa.dat",
        [2, 3],
        {"stat": 0.1},
        x_low=[0, 2],
        x_high=[2, 6],
        header={"System": "PbPb"},
    )
    return folder


def load(folder, observables=None, parameters=PARAMETERS, **simulator):
    settings = {
        "name": "test",
        "parameters": parameters,
        "simulator": {"kind": "tables", "path": folder.name, **simulator},
        "observables": observables or {},
    }
    return Tables(make_study(settings, folder.parent)).load()


def test_a_flat_folder_with_stray_files(folder):
    for stray in ("._Prediction_raa.dat", ".DS_Store", "Prediction_raa.dat~", "Design.dat.bak"):
        (folder / stray).write_bytes(b"\0\5")
    campaign = load(folder)
    assert_array_equal(campaign.design, DESIGN[:, ::-1])
    ((name, raa),) = campaign.observables.items()
    assert (name, raa.system) == ("raa", "PbPb")
    assert_array_equal(raa.value, VALUE)
    assert np.isnan(raa.error).all()
    assert_array_equal([raa.bins.x, raa.data.value], [[1, 4], [2, 3]])


@pytest.mark.parametrize(
    ("keys", "own"),
    [
        ({"reference_error": "3%"}, 0.04),
        ({"reference_error": {"r*": [0.03, "3%"]}}, 0.04),
        ({"reference_error": 0.03, "errors_include_reference": False}, 0.05),
    ],
)
def test_a_shared_reference_is_taken_out_of_the_tables_errors(folder, keys, own):
    (folder / "Prediction_raa.dat").rename(folder / "Prediction_raa_values.dat")
    write_prediction(folder / "Prediction_raa_errors.dat", 0.05 * VALUE)
    raa = load(folder, **keys).observables["raa"]
    assert_allclose(raa.error, own * VALUE)
    assert_allclose(raa.reference_error, [0.03, 0.03])
    assert load(folder).observables["raa"].reference_error is None
    with pytest.raises(InputError, match="each of the 2 bins"):
        load(folder, reference_error=[0.03] * 3)


def test_a_shared_reference_follows_the_bins_that_are_kept(folder):
    simulator = {"kind": "tables", "path": folder.name, "reference_error": [0.01, 0.03]}
    settings = {"name": "test", "parameters": PARAMETERS, "simulator": simulator}
    settings["observables"] = {"raa": {"x_range": [2, 6]}}
    scanengine.submit(make_study(settings, folder.parent), until="simulate", quiet=True)
    assert_allclose(
        open_group(folder.parent / "test.zarr", "predictions")["reference_error"], [0.03]
    )


def test_a_split_folder(folder):
    for old, new in [
        ("Design.dat", "Design/Design__model.dat"),
        ("Prediction_raa.dat", "Prediction/Prediction__model__5020__raa__values.dat"),
        ("Data_raa.dat", "Data/Data__5020__raa.dat"),
    ]:
        (folder / new).parent.mkdir()
        (folder / old).rename(folder / new)
    assert_array_equal(load(folder).observables["model__5020__raa"].data.value, [2, 3])


def test_of_several_designs_one_is_chosen_with_its_predictions(folder):
    (folder / "Design.dat").rename(folder / "Design_one.dat")
    write_design(folder / "Design_two.dat", ["A+C", "b"], DESIGN[::-1])
    write_prediction(folder / "Prediction_raa.dat", VALUE, design="Design_one.dat")
    write_prediction(folder / "Prediction_other.dat", VALUE, design="Design_two.dat")
    with pytest.raises(InputError, match="2 files could be the design"):
        load(folder)
    assert list(load(folder, design="Design_two.dat").observables) == ["other"]


def test_which_data_an_observable_gets(folder):
    for name, value in (("header", 7), ("study", 8)):
        write_data(folder / f"{name}.dat", [value] * 2, {"stat": 1}, x=[1, 2])
    write_prediction(folder / "Prediction_raa.dat", VALUE, data="elsewhere/header.dat")
    assert load(folder).observables["raa"].data.value[0] == 7
    named = {"raa": {"data": "my campaign/study.dat"}}
    assert load(folder, named).observables["raa"].data.value[0] == 8
    (folder / "header.dat").unlink()
    assert load(folder).observables["raa"].data.value[0] == 2
    (folder / "Data_raa.dat").unlink()
    with pytest.raises(InputError, match=r"its header names elsewhere/header\.dat"):
        load(folder)
    bare = load(folder, {"raa": {"data": None, "bins": [0, 1, 5]}}).observables["raa"]
    assert bare.data is None
    assert_array_equal(bare.bins.x, [0.5, 3])
    with pytest.raises(InputError, match="x values of 'raa' are not known"):
        load(folder, {"*": {"data": None, "x_range": [0, 1]}})


def test_version_2_columns_go_by_name(folder):
    (folder / "Prediction_raa.dat").unlink()
    write_prediction(folder / "Prediction_raa_values.dat", VALUE, points=[2, 9, 0])
    write_prediction(
        folder / "Prediction_raa_errors.dat", [[0.1, 0.2], [0.3, np.inf]], points=[0, 2]
    )
    raa = load(folder).observables["raa"]
    assert_array_equal(raa.value, [[5, 6], [np.nan] * 2, [1, 2]])
    assert_array_equal(raa.error, [[0.1, 0.2], [np.nan] * 2, [0.3, np.nan]])
    with (folder / "Design.dat").open("a") as design:
        design.write("# Design point indices (row index): 0 2 9\n")
    assert_array_equal(load(folder).observables["raa"].value, VALUE[[2, 0, 1]])


def test_errors_that_name_no_points_follow_their_values(folder, csv_folder):
    write_prediction(folder / "Prediction_raa.dat", VALUE, points=[2, 0, 1])
    write_prediction(folder / "Prediction_raa_errors.dat", VALUE / 8)
    (csv_folder / "errors.csv").write_text("raa[0 2],raa[2 6],v2\n0.625,0.75,1\n0.125,0.25,1\n")
    for raa in (load(place).observables["raa"] for place in (folder, csv_folder)):
        assert_array_equal(raa.error, raa.value / 8)


def test_rows_reconcile_data_and_predictions(folder):
    write_prediction(folder / "Prediction_raa.dat", np.arange(9).reshape(3, 3))
    with pytest.raises(InputError, match=r"3 predicted bins, but Data_raa\.dat has 2"):
        load(folder)
    raa = load(folder, {"raa": {"prediction_rows": "2:", "data_rows": [1]}}).observables["raa"]
    assert_array_equal(raa.value, [[2], [5], [8]])
    assert (raa.bins.x, raa.data.value) == (4, 3)


def test_a_skipped_table_is_not_read(folder):
    (folder / "Prediction_broken.dat").write_text("?")
    assert list(load(folder, {"broken": {"skip": True}}).observables) == ["raa"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "Prediction_raa.dat",
            "#\n1 2\n3 4\n5 6\n",
            "line 2: .*has 3. It seems to be transposed",
        ),
        ("Prediction_raa.dat", "1 2 3\n4 5\n", "line 2: this row has 2 columns"),
        ("Prediction_raa.dat", "nan nan nan\n" * 2, "every prediction of 'raa' is missing"),
        ("Prediction_raa.dat", "# design_point0 design_point1\n1 2 3\n", "names 2 design points"),
        ("Prediction_raa.dat", "# design_point0 design_point0\n1 2\n", "given twice"),
        ("Prediction_raa.dat", "# design_point7\n1\n2\n", "none of its points"),
        (
            "Prediction_raa.dat",
            "# design_point1 design_point3\n1 3\n",
            "from 1 to 3",
        ),
        ("Prediction_raa_values.dat", "1 2 3\n", "2 files could be the predictions of 'raa'"),
        ("Prediction_raa_errors.dat", "1 2 3\n", "bins of 'raa' are not those of"),
        ("Prediction_v2_errors.dat", "1 2 3\n", "these errors have no values"),
        ("Design.dat", "# Parameter A+C b\n1 2\nnan 2\n3 4\n", r"line 3: 'A\+C' is nan"),
        (
            "Design.dat",
            "# Parameter A+C B\n1 2\n1 2\n3 4\n",
            "parameters.b: there is no column 'b'",
        ),
        ("Design.dat", "# Parameter A+C b c\n1 2 3\n1 2 3\n3 4 5\n", "'c' varies"),
    ],
)
def test_faulty_campaigns(folder, file, text, message):
    (folder / file).write_text(text)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_a_misspelt_observable_is_refused(folder):
    with pytest.raises(InputError, match="Did you mean 'raa'"):
        load(folder, {"rab": {"group": "x"}})


@pytest.fixture
def csv_folder(tmp_path):
    folder = tmp_path / "csv_folder"
    folder.mkdir()
    (folder / "design.csv").write_text("run,A+C,b\nr0,0.1,5\nr1,0.4,7\nr2,0.9,6\n")
    (folder / "predictions.csv").write_text("raa[2 6],v2,run,raa[0 2]\n6,,r2,5\n2,0.1,r0,1\n")
    (folder / "errors.csv").write_text("run;raa[0 2];raa[2 6];v2\nr0;0,5;0,25;1\n")
    (folder / "data.csv").write_text(",raa[0 2],raa[2 6]\nmean,2,3\nvariance,4,9\nlumi,1,1\n")
    return folder


def test_a_skipped_observable_cannot_stop_a_campaign(csv_folder):
    for name, text in (("predictions", "r0,1,2,oops"), ("errors", "r0,1,2,***")):
        (csv_folder / f"{name}.csv").write_text(f"run,raa[0 2],raa[2 6],v2[0 1]\n{text}\n")
    (csv_folder / "data.csv").write_text(",raa[0 2],raa[2 6],v2[0 1]\nmean,2,3,<1\nvar,4,9,-1\n")
    assert list(load(csv_folder, {"v2": {"skip": True}}).observables) == ["raa"]
    with pytest.raises(InputError, match="'oops'"):
        load(csv_folder, {"v2": {"data": None}})


@pytest.mark.parametrize("left_out", [{"x_range": [0, 2]}, {"prediction_rows": 0, "data_rows": 0}])
def test_a_prediction_that_is_left_out_may_hold_anything(folder, csv_folder, left_out):
    (folder / "Prediction_raa.dat").write_text("1 3 5\n2 **** 6\n")
    (csv_folder / "errors.csv").write_text("run,raa[0 2],raa[2 6],v2\nr0,1,****,1\n")
    for campaign in (folder, csv_folder):
        assert load(campaign, {"raa": left_out}).observables["raa"].value[0, 0] == 1
        with pytest.raises(InputError, match=r"line 2: '\*+' in column"):
            load(campaign)


def test_a_spreadsheets_sum_is_no_total_error(csv_folder):
    (csv_folder / "data.csv").write_text(",raa[0 2],raa[2 6]\nmean,2,3\nstat,1,1\nTotal,3,4\n")
    with pytest.raises(InputError, match='"Total": ignore'):
        load(csv_folder)


def test_a_signed_error_counts_by_its_size(csv_folder):
    (csv_folder / "errors.csv").write_text("run,raa[0 2],raa[2 6],v2\nr0,0.5,0.25,-0.005\n")
    assert load(csv_folder).observables["v2"].error[0] == 0.005


def test_data_that_match_no_prediction_are_not_dropped(csv_folder, folder):
    (csv_folder / "data.csv").write_text(",raa[0 2],raa[2 6],V2\nmean,2,3,0.04\nstat,1,1,0.01\n")
    with pytest.raises(InputError, match=r"'V2' match no prediction. Did you mean 'v2'\?"):
        load(csv_folder)
    assert load(csv_folder, {"V2": {"skip": True}}).observables["v2"].data is None
    (folder / "Data_raa.dat").rename(folder / "Data_RAA.dat")
    with pytest.raises(InputError, match=r"Data_RAA\.dat: its name is nearly that of 'raa'"):
        load(folder)
    assert load(folder, {"raa": {"data": None}}).observables["raa"].data is None


@pytest.mark.parametrize(("last", "kept"), [("2,inf,3,1\n", [0]), ("2,6,3,1\n6,inf,3,1\n", [0, 1])])
def test_an_open_bin_is_left_out_whether_or_not_it_is_predicted(folder, last, kept):
    (folder / "Data_raa.dat").write_text("xmin,xmax,y,stat\n0,2,2,1\n" + last)
    raa = load(folder).observables["raa"]
    assert_array_equal(raa.value, VALUE[:, kept])
    assert_array_equal(raa.data.value, np.array([2, 3])[kept])


def test_csv_tables_go_by_name_and_identifier(csv_folder):
    raa, v2 = load(csv_folder).observables.values()
    assert_array_equal(raa.value, [[1, 2], [np.nan] * 2, [5, 6]])
    assert_array_equal(raa.error[0], [0.5, 0.25])
    assert_array_equal(raa.bins.x_high, [2, 6])
    assert [(s.treatment, *s.shift) for s in raa.data.sources] == [
        ("uncorrelated", 2, 3),
        ("full", 1, 1),
    ]
    assert_array_equal(v2.value, [[0.1], [np.nan], [np.nan]])
    assert v2.data is None


def test_a_first_row_with_gaps_is_not_taken_for_a_title(csv_folder):
    (csv_folder / "errors.csv").unlink()
    (csv_folder / "predictions.csv").write_text("run,raa[0 2],raa[2 6]\nr0,1,\nr1,3,4\nr2,5,6\n")
    assert_array_equal(load(csv_folder).observables["raa"].value[0], [1, np.nan])


def test_one_csv_table_may_hold_everything(tmp_path):
    (tmp_path / "all.csv").write_text("b,raa[10],A+C,raa[20],v2\n5,1,0.1,2,7\n7,3,0.4,4,8\n")
    campaign = load(tmp_path, design="all.csv", predictions="all.csv")
    assert_array_equal(campaign.design, DESIGN[:2, ::-1])
    assert_array_equal(campaign.observables["raa"].value, VALUE[:2])
    assert list(campaign.observables) == ["raa", "v2"]


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        (
            "data.csv",
            ",raa[0 2],raa[2 8]\nmean,2,3\nstat,4,9\n",
            "a bin at 4, unlike data.csv's at 5",
        ),
        ("data.csv", ",raa[0 2],raa[2 6]\nmean,2,3\nvariance,4,-9\n", "line 3: 'variance' is neg"),
        ("data.csv", ",raa[0 2],raa[2 6]\nmean,2,3\nNpart,4,9\n", "'Npart' may or may not"),
        ("data.csv", ",other\nmean,2\nstat,1\n", "'other' match no prediction"),
        ("predictions.csv", "run,v2\nr0,1\nr0,2\n", "line 3: 'r0' is given twice"),
        ("predictions.csv", "v2\n1\n2\n", "has 2 design points, but design.csv has 3"),
        ("errors.csv", "run,v2\nr0,1\n", "it has no column of 'raa'"),
        ("errors.csv", "run,raa[0 2],raa[2 8]\nr0,1,1\n", "the bins of 'raa' are not those"),
    ],
)
def test_faulty_csv_tables(csv_folder, file, text, message):
    (csv_folder / file).write_text(text)
    with pytest.raises(InputError, match=message):
        load(csv_folder)


@pytest.mark.parametrize("seed", range(5))
def test_an_export_reads_back_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = np.repeat(["R_AA 0/10%", "r_aa_0_10", "v_errors"], rng.integers(1, 4, 3))
    value, error = rng.lognormal(0, 30, (2, 3, len(names)))
    value[rng.integers(3), rng.integers(len(names))] = error[:, names == "v_errors"] = np.nan
    low, x, high = np.sort(rng.normal(size=(3, len(names))), axis=0)
    low[names == "v_errors"] = high[names == "v_errors"] = np.nan
    arrays = {
        "observable": names,
        "x": x,
        "x_low": low,
        "x_high": high,
        "value": value,
        "error": error,
    }
    design = {"parameters": ["A+C", "b"], "design": DESIGN, "ranges": [(0, 1, False), (5, 7, True)]}
    written = export_tables(tmp_path / "out", **design, **arrays)
    assert sorted(written) == sorted((tmp_path / "out").iterdir())
    campaign = load(tmp_path / "out")
    assert list(campaign.observables) == ["R_AA_0_10", "r_aa_0_10_2", "v_errors"]
    read = campaign.observables.values()
    assert_array_equal(campaign.design, DESIGN[:, ::-1])
    assert_array_equal(np.hstack([p.value for p in read]), value)
    assert_array_equal(np.hstack([p.error for p in read]), error)
    assert_array_equal(
        np.hstack([[p.bins.x_low, p.bins.x, p.bins.x_high] for p in read]), [low, x, high]
    )
    assert all(p.data is None for p in read)
    with pytest.raises(InputError, match="already holds"):
        export_tables(tmp_path / "out", **design, **arrays)


def example(name, data, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples" / name / "study.yaml", tmp_path)
    (tmp_path / "data").symlink_to(data)
    return load_inputs(load_study(tmp_path / "study.yaml"))


def test_the_2022_example(reference_data, tmp_path):
    inputs = example("qhat-2022", reference_data / "campaigns/qhat-2022", tmp_path)
    observables = inputs.origin.observables
    assert (inputs.origin.design.shape, len(inputs.data)) == ((200, 6), 52)
    central = [name for name in observables if name.endswith(("_0to5", "_5to10", "_0to10"))]
    assert sum(len(data.x) for data in inputs.selected_data(central)) == 120
    missing = [np.flatnonzero(np.isnan(p.value[:, 0])).tolist() for p in observables.values()]
    assert [missing.count(points) for points in ([], [103], [13, 15, 103])] == [36, 13, 3]
    name = "alice_PbPb5020exponential_hadron_pt_ch_10to20"
    columns = np.loadtxt(tmp_path / f"data/Prediction_{name}_errors.dat").T
    assert_array_equal(observables[name].error[104], columns[101])


def test_the_bulk_example(reference_data, tmp_path):
    inputs = example("bulk", reference_data / "campaigns/bulk-PbPb2760", tmp_path)
    assert inputs.origin.design.shape == (485, 17)
    assert sum(len(data.x) for data in inputs.data.values()) == 110
    yields = inputs.origin.observables["dNch_deta"]
    assert (yields.data.value[0], yields.data.sources[0].shift[0]) == (1601, 60)
    assert_allclose([yields.value[0, 1], yields.bins.x[1]], [1301.879222, 7.5])


@pytest.mark.parametrize("name", ["run", "Design Point", "point_id"])
def test_a_named_column_of_points_outranks_row_numbers(csv_folder, name):
    (csv_folder / "errors.csv").unlink()
    (csv_folder / "design.csv").write_text(f",{name},A+C,b\n0,r0,0.1,5\n1,r1,0.4,7\n2,r2,0.9,6\n")
    predictions = f",{name},raa[0 2],raa[2 6]\n0,r2,5,6\n1,r0,1,2\n2,r1,3,4\n"
    (csv_folder / "predictions.csv").write_text(predictions)
    assert_array_equal(load(csv_folder).observables["raa"].value, VALUE)


def test_a_design_that_counts_from_one_is_not_shifted(csv_folder):
    (csv_folder / "errors.csv").unlink()
    (csv_folder / "design.csv").write_text(",A+C,b\n1,0.1,5\n2,0.4,7\n3,0.9,6\n")
    (csv_folder / "predictions.csv").write_text(",raa[0 2],raa[2 6]\n0,1,2\n1,3,4\n2,5,6\n")
    with pytest.raises(InputError, match="counts from 1 to 3"):
        load(csv_folder)


def test_a_comment_of_the_data_may_state_a_global_uncertainty(csv_folder):
    text = "# Global uncertainty: 10%\n,raa[0 2],raa[2 6]\nmean,2,3\nstat,1,1\n"
    (csv_folder / "data.csv").write_text(text)
    assert_allclose(load(csv_folder).observables["raa"].data.sources[-1].shift, [0.2, 0.3])
