import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose, assert_array_equal

from scanengine.errors import InputError
from scanengine.measurements.covariance import combine


def table(*points, qualifiers=""):
    bins = ", ".join(f"{{low: {i}, high: {i + 1}}}" for i in range(len(points)))
    return (
        f"independent_variables: [{{header: {{name: PT, units: GeV}}, values: [{bins}]}}]\n"
        f"dependent_variables:\n- header: {{name: RAA}}\n  qualifiers: [{qualifiers}]\n  values:\n"
        + "".join(f"  - {{value: {value}, errors: [{errors}]}}\n" for value, errors in points)
    )


@pytest.fixture
def covariance(measure):
    return lambda *points, **more: measure(table(*points, **more), name="t.yaml").covariance


@pytest.mark.parametrize(
    "down",
    ["symerror: -0.1", "asymerror: {plus: -0.1, minus: 0.1}", "asymerror: {plus: '', minus: 0.2}"],
)
def test_shifts_keep_their_sign(covariance, down):
    stat = "{label: stat, symerror: 1}"
    up = "asymerror: {plus: 0.1, minus: -0.1}"
    result = covariance(*((1, f"{stat}, {{label: global, {shift}}}") for shift in (up, down)))
    assert result[0, 1] == pytest.approx(-0.01)


@pytest.mark.parametrize(
    ("errors", "std"),
    [
        ("{symerror: 5%}", 0.1),
        ("{symerror: 1e-3}", 0.001),
        ("{asymerror: {plus: 0.4, minus: ''}}", 0.2),
        ("{asymerror: {plus: 0.4, minus: null}}", 0.2),
        ("{asymerror: {plus: 10%, minus: -20%}}", 0.3),
        ("{asymerror: {plus: 0.1, minus: 0.3}}", 0.2),
        ("{symerror: 3}, {symerror: 4}", 5),
        ("{label: sys, symerror: 3}, {label: sys, symerror: 4}", 5),
        ("{label: stat, symerror: 3}, {label: sys, symerror: 4}, {label: total, symerror: 5}", 5),
    ],
)
def test_forms_of_error(covariance, errors, std):
    assert_allclose(covariance((2, errors)), [[std**2]])


def test_of_two_unlabelled_errors_the_first_is_statistical(measure):
    result = measure(table(*[(1, "{symerror: 3}, {symerror: 4}")] * 2), name="t.yaml")
    assert list(result.treatment) == ["uncorrelated", "length"]


@pytest.mark.parametrize(("size", "shift"), [("3 %", 0.06), ("'-4 +6%'", 0.1), ("'+-3%'", 0.06)])
def test_a_global_uncertainty_among_the_qualifiers(covariance, size, shift):
    qualifier = f"{{name: GLOBAL UNCERTAINTY, value: {size}}}"
    result = covariance(*[(2, "{symerror: 1}")] * 2, qualifiers=qualifier)
    assert result[0, 1] == pytest.approx(shift**2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table((1, "{symerror: about 3}")), "line 6: 'about 3' is not an uncertainty"),
        (table((1, "{symerr: 3}")), r"line 6: the keys here are \['symerr'\]"),
        (table((1, "{symerror: 3}")).replace("errors", "error"), "line 6: the keys here"),
        (table((1, "{symerror: 3, symerror: 4}")), "line 6: duplicate key 'symerror'"),
        (table((1, ""), (2, "")).rsplit("  - ", 1)[0], "1 values, but 'PT .GeV.' has 2"),
        (table(("<3", "")), "cannot be a measurement: its values include text, such as '<3'"),
        (table((1, ""))[:-4], "invalid YAML"),
        ("just: words", "no HEPData table"),
        ("[" * 33 + "1" + "]" * 33, "over 32 levels deep"),
        ("[" * 100_000, "nesting"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "aliases expanded",
        ),
    ],
    ids=range(11),
)
def test_faulty_yaml(load, text, message):
    with pytest.raises(InputError, match=f"t.yaml.*{message}"):
        load(text, name="t.yaml")


@pytest.mark.parametrize("size", [0, 300, 5000])
def test_a_damaged_root_file_is_refused(load, reference_data, size):
    whole = next(reference_data.glob("hepdata/*/*Table_19.root")).read_bytes()
    with pytest.raises(InputError, match="not a readable ROOT file"):
        load(whole[:size], name="t.root")


@pytest.fixture
def published(load, reference_data):
    def published(pattern, **more):
        return load(data={"file": str(next(reference_data.glob(pattern))), **more})

    return published


@pytest.mark.parametrize(
    ("record", "yaml", "name", "column"),
    [("ins1496050", f"Table{n}.yaml", f"Table {n}", 1) for n in (8, 9, 11, 14)]
    + [("ins1673184", "Table19.yaml", "Table19", 1)]
    + [("ins1127262", "submission/fig11.yaml", "Figure 11", n) for n in range(1, 12)],
)
def test_yaml_and_root_agree(published, record, yaml, name, column):
    first = published(f"hepdata/{record}*/{yaml}", column=column)
    first = first.select(np.isfinite(first.value))
    second = published(f"hepdata/{record}*/*-root.root", table=name, column=column)
    for array in ("x_low", "x_high", "value"):
        assert_array_equal(getattr(first, array), getattr(second, array))
    assert_allclose(combine([first]).covariance, combine([second]).covariance, rtol=1e-12)


@pytest.mark.parametrize(
    ("record", "names"),
    [
        ("ins1669819*/*2015", [f"Table {n}" for n in range(25, 30)]),
        ("ins1755387*/*", ["Table 30", "Table 31"]),
        ("ins1848440*/*", [f"Figure 7-{n}" for n in range(1, 7)]),
        ("ins1360290*/*", ["Table 33", "Table 37"]),
    ],
)
def test_tables_found_only_as_root_keep_their_sources(published, record, names):
    for name in names:
        result = combine([published(f"hepdata/{record}.root", table=name, column=1)])
        assert {"uncorrelated", "length"} <= set(result.treatment)
        assert ((result.value > 0.1) & (result.value < 2)).all()


def test_jetscapes_copy_agrees_despite_its_swapped_sides(published):
    text = published("jetscape-tables/Data_ATLAS_PbPb5020_inclusive_jet_RAA_R04_0-10_2015.dat")
    yaml = published("hepdata/ins1673184*/Table19.yaml")
    assert_allclose(combine([text]).covariance, combine([yaml]).covariance, rtol=1e-12)


def test_tables_of_one_record_share_their_luminosity(published):
    sets = [published("hepdata/ins1496050*/*.root", table=f"Table {n}") for n in (14, 11)]
    lumi = [data.sources[-1].shift for data in sets]
    assert_allclose(combine(sets).covariance[:35, 35:], np.outer(*lumi))
    assert "hepdata.77101.v2" in sets[0].origin


def test_columns_by_number_and_by_qualifier(published):
    d0 = "hepdata/ins1616207*/Table1.yaml"
    for column in (2, "0-10%", {"centrality": "0 to 10"}):
        data = published(d0, column=column)
        assert (data.value[0], data.centrality, data.system) == (0.761, "0-10", "PbPb5020")
    assert_allclose(data.sources[-1].shift, data.value * 0.0395)
    with pytest.raises(InputError, match=r"has 2 columns.*1 is 'RAA', CENTRALITY"):
        published(d0)
    with pytest.raises(InputError, match="0 columns match '0-1'"):
        published(d0, column="0-1")
    pions = "hepdata/ins1127262*/submission/submission.yaml"
    assert published(pions, table="Figure 11", column={"centrality": "0-10%"}).value[0] == 0.18594
    blocks = published("hepdata-variety/cms-upsilon-v2-blocks.csv", column="30-50%")
    assert blocks.value[0] == 0.039


def test_the_independent_variable_can_be_chosen(published):
    file = "hepdata-variety/cms-bjet-raa-npart.yaml"
    assert_array_equal(published(file).x_high, [10, 30, 50, 100])
    assert_array_equal(published(file, x="Npart").x, [358, 234, 113, 33])


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        ("atlas-zz-no-x", "it has no x values"),
        ("phenix-upsilon-raa", "its x values are text"),
        ("phenix-meson-cross-sections", "its x values are text"),
    ],
)
@pytest.mark.parametrize("column", [None, 1])
def test_tables_that_cannot_be_measurements(published, file, reason, column):
    with pytest.raises(InputError, match=f"cannot be a measurement: {reason}"):
        published(f"hepdata-variety/{file}.yaml", column=column)


@pytest.mark.parametrize("lost", ["e1minus", "e4"])
def test_a_root_file_that_lost_a_source_is_refused(load, reference_data, tmp_path, lost):
    whole = next(reference_data.glob("hepdata/*/*Table_19.root")).read_bytes()
    assert len(load(whole, name="t.root").sources) == 4
    with uproot.update(tmp_path / "t.root") as file:
        del file["Table 19"][f"Hist1D_y1_{lost}"]
    with pytest.raises(InputError, match="do not add up"):
        load(name="t.root")
