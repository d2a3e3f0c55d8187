"""The rows of a table that are fitted, and the lines around them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scanengine
from scancli.text import findings
from scanengine.errors import InputError
from scanengine.formats.measurement import read_series
from scanengine.measurements.covariance import combine
from tests.measurements.by_hand import STAT, X, Y, as_csv, as_yaml, smooth


def test_only_what_is_fitted_raises_a_question(load):
    text = as_yaml({"stat": 0.01, "sys": [0.05, 0.05, 50]})
    with pytest.raises(InputError, match="dwarfs"):
        load(text, name="t.yaml")
    for left_out in ({"data_rows": ":2"}, {"x_range": [0, 30]}):
        assert not load(text, name="t.yaml", **left_out).warnings
    assert "dwarfs" in load(text, name="t.yaml", fit=False).warnings[0]


@pytest.mark.parametrize(
    ("x", "value", "error", "warning"),
    [
        ("> 40", 0.6, 0.01, "the bin is open"),
        (r"$\geq$ 40", 0.6, 0.01, "the bin is open"),
        ({"low": 40, "high": ".inf"}, 0.6, 0.01, "the bin is open"),
        (45, "< 0.1", "-", "'< 0.1' is a limit"),
        (45, "3.3 (90% C.L.)", "-", "is a limit"),
        (45, "see text", 0.01, None),
        (45, 0.6, "large", None),
        (45, 0.6, 1e200, None),
        ("all", 0.6, 0.01, None),
    ],
)
def test_an_odd_row_spoils_only_itself(load, x, value, error, warning):
    text = as_yaml({"stat": [0.01] * 3 + [error]}, values=[*Y, value], x=[*X, x])
    rest = load(text, name="t.yaml", data_rows="0:3")
    assert_allclose(combine([rest]).covariance, STAT)
    assert not rest.warnings
    if x != "all":
        assert not load(text, name="t.yaml", x_range=[0, 40]).warnings
    if warning:
        data = load(text, name="t.yaml")
        assert_array_equal(data.value, [*Y, np.nan])
        assert warning in data.warnings[0]
    else:
        with pytest.raises(InputError, match=r"line 1: .*it is row 3"):
            load(text, name="t.yaml")


@pytest.mark.parametrize("row", ["45;<0.1", "45;0.6;", "45;0.6;1;2;3", "45;x;y"])
def test_a_plain_row_that_is_left_out_may_hold_anything(measure, row):
    text = as_csv({"stat": 0.01}) + "\n" + row
    assert_allclose(measure(text, data_rows=":3").covariance, STAT)


def test_a_header_that_is_commented_out(load):
    rows = "5\t0.45\t0.01\t-0.01\n15\t0.5\t0.02\t-0.02\n"
    text = "#: name: Table 1\n#PT\tRAA\tstat +\tstat -\n" + rows
    data = load(text)
    assert_array_equal(
        [data.x, data.value, data.sources[0].shift], [[5, 15], [0.45, 0.5], [0.01, 0.02]]
    )
    with pytest.raises(InputError, match="already has this source"):
        load(text, errors={"stat": {"size": "4%"}})
    with pytest.raises(InputError, match="line 2: no line names the columns"):
        load("#: name: Table 1\n" + rows)
    blocks = "#: name: T\n#: C,0-5\n# PT,v2,stat +,stat -\n# 1,2,3,-3\n"
    blocks += "#: C,5-10\n#: PT,v2,stat +,stat -\n"
    data = load(blocks + rows.replace("\t", "  "), data={"file": "table.csv", "column": "5-10"})
    assert_array_equal(data.value, [0.45, 0.5])
    assert load("# x y stat\n# 1 0.4 0.1\n2 0.5 0.1\n").value == 0.5


@pytest.mark.parametrize(
    ("line", "qualifier"),
    [
        ("#: RE,,,P P --> A, B", ("RE", "P P --> A, B")),
        ("#: cuts on y, pT,,,1, 2", ("cuts on y, pT", "1, 2")),
        ("#: M(p,K) [GeV],D0, D+", ("M(p,K) [GeV]", "D0, D+")),
        ('"#: a, b","c, d",,', ("a, b", "c, d")),
    ],
)
def test_qualifiers_with_commas(tmp_path, line, qualifier):
    (tmp_path / "t.csv").write_text(f"#: name: T\n{line}\nPT,RAA,stat +,stat -\n1,2,1,-1\n")
    assert read_series(tmp_path / "t.csv")[0].qualifiers == (qualifier,)


def test_check_prints_each_source(tmp_path, study_of):
    (tmp_path / "design.csv").write_text("a\n0.1\n0.9\n")
    (tmp_path / "predictions.csv").write_text("raa[15],raa[25],raa[35],v2\n1,1,1,1\n2,2,2,2\n")
    text = as_yaml({"stat": 0.01, "sys": "10%"}, "RAA (global err. 12%)", [0.5, 1, "<2"], name="T")
    (tmp_path / "t.yaml").write_text(text)
    assert findings(scanengine.check(study_of({"raa": {"data": "t.yaml"}}))).splitlines() == [
        "raa: 2 of 3 bins fitted, from t.yaml",
        "  stat            0.01          1% to 2%  uncorrelated",
        "  sys             0.05 to 0.1   10%       length 0.2",
        "  global (title)  0.06 to 0.12  12%       full",
        "Without data, and so not fitted: v2",
        "The study and its files are valid.",
        "warning: 'raa', t.yaml, line 1: '<2' is a limit, so it is not fitted.",
    ]


def test_a_line_of_units_may_say_percent(measure):
    header, rows = as_csv({"stat": 0.01, "sys": 0.4}).split("\n", 1)
    for units in ("GeV;;;%", "# [GeV];[1];[1];[%]"):
        assert_allclose(measure(f"{header}\n{units}\n{rows}").covariance, STAT + smooth(0.004 * Y))
    with pytest.raises(InputError, match="to which columns"):
        measure(f"{header}\nGeV %\n{rows}".replace(";", " "))


@pytest.mark.parametrize(
    ("value", "error", "is_fitted"),
    [
        (1e-10, 1e-10, False),
        (-999, -999, False),
        (0.3, "-", False),
        (0.3, 1e-20, False),
        (0, 1e-20, False),
        (0, 1e-4, True),
        (1, 1, True),
    ],
)
def test_a_row_that_only_fills_a_gap_is_not_fitted(load, value, error, is_fitted):
    title = "RAA (global err. 5%)"
    text = as_yaml({"stat": [0.01] * 3 + [error]}, title, values=[*Y, value], x=[*X, 45])
    data = load(text, name="t.yaml")
    assert_array_equal(data.value, [*Y, value if is_fitted else np.nan])
    assert bool(data.warnings) != is_fitted


def test_a_row_that_was_pasted_twice_is_refused(load):
    text = as_csv({"stat": 0.01}) + "\n15;0.5;0.01"
    with pytest.raises(InputError, match="line 5: this row repeats row 0"):
        load(text)
    assert_array_equal(load(text, data_rows=":3").value, Y)


def test_an_empty_side_of_an_error_is_not_taken_for_zero(load):
    with pytest.raises(InputError, match="of 'sys' is empty"):
        load("#: name: T\nPT,RAA,sys +,sys -\n1,2,0.1,\n2,2,0.1,\n")


def test_a_no_break_space_hides_no_description(measure, tmp_path):
    entry = "description:\xa0A global error is 5%.\ndata_file:\xa0t.yaml\n"
    (tmp_path / "submission.yaml").write_text(entry)
    covariance = measure(as_yaml({"stat": 0.01}), name="t.yaml").covariance
    assert covariance[0, 1] == pytest.approx(0.05**2 * Y[0] * Y[1])
