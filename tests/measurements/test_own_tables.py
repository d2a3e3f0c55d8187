"""Plain tables as people type them: read rightly without a question, or else asked about."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scanengine.errors import InputError
from scanengine.formats.jetscape import write_data
from tests.measurements.by_hand import STAT, X, Y, as_yaml, full, readings, smooth

SYS = np.array([0.03, 0.05, 0.04])
BOTH = STAT + smooth(SYS)


@pytest.fixture
def typed(measure):
    def typed(header, *columns, comment="", errors=None):
        rows = zip(X, Y, *(np.broadcast_to(each, 3) for each in columns), strict=True)
        text = "\n".join([f"# {comment}", header, *(",".join(map(str, row)) for row in rows)])
        x, y = header.split(",")[:2]
        data = {"file": "table.csv", "x": x, "column": y}
        return measure(text, data=data, errors=errors or {}).covariance

    return typed


@pytest.mark.parametrize(
    "header",
    [
        "x,y [mb],stat [mb],sys [mb]",
        "x,y,stat [GeV/c],sys [GeV/c]",
        "x,y (counts),stat (counts),sys (counts)",
        "pT,v2,v2_stat,v2_sys",
        "x,y,raa_stat,raa_sys",
        "pT,RAA,stat RAA,sys RAA",
    ],
)
def test_a_label_may_repeat_the_name_and_unit_of_the_value(typed, header):
    assert_allclose(typed(header, 0.01, SYS), BOTH)
    for key in ("sys", header.split(",")[-1]):
        assert_allclose(typed(header, 0.01, SYS, errors={key: "full"}), STAT + full(SYS))


@pytest.mark.parametrize(
    "comment",
    [
        "mock data with Gaussian errors",
        "errors copied by hand from arXiv:1611.01664",
        "0-10% centrality, stat and sys errors",
        "errors from the fit",
        "errors propagated from Fig.1",
        "luminosity 27 pb-1",
        "no global uncertainty",
        "without luminosity errors",
        "errors are absolute, not relative",
        "errors are not in percent",
        "sys does not include stat",
        "centrality in %",
        "relative yield of kaons",
    ],
)
def test_a_comment_on_what_changes_nothing_needs_no_answer(typed, comment):
    assert_allclose(typed("x,y,stat,sys", 0.01, SYS, comment=comment), BOTH)


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("errors have to be doubled", BOTH),
        ("errors in per mille", BOTH),
        ("errors from the paper, doubled", BOTH),
        ("errors are fractions of y", BOTH),
        ("errors x 100", BOTH),
        ("each error is a variance", BOTH),
        ("sys affects all points equally", BOTH),
        ("the systematic error is the same for all points", BOTH),
        ("the trigger error is not included", BOTH),
        ("lumi: 0.05", BOTH + full(0.05 * Y)),
        ("no correlations between bins", STAT + np.diag(SYS**2)),
        ("y and stat in mb, sys in nb", BOTH),
        *[
            (unit, np.diag((1e-4 * Y) ** 2) + smooth(SYS * Y / 100))
            for unit in (
                "errors (%)",
                "sys: %",
                "last two columns in percent",
                "units: GeV, 1, %, %",
                "[%]",
                "columns 3 and 4 are relative",
                "errors from the paper [%]",
            )
        ],
    ],
)
def test_a_comment_that_alters_the_errors_is_asked_about(typed, comment, expected):
    found = readings(lambda own: typed("x,y,stat,sys", 0.01, SYS, comment=comment, errors=own))
    assert any(np.allclose(each, expected) for each in found)


@pytest.mark.parametrize(
    ("header", "columns", "expected"),
    [
        ("x,y,stat,sys_low,sys_high", (0.01, Y - SYS, Y + SYS), BOTH),
        ("x,y,stat,sys/y", (0.01, SYS / Y), BOTH),
        ("pT,RAA,stat,sys/RAA", (0.01, SYS / Y), BOTH),
        ("x,y,stat,sys_ratio", (0.01, SYS / Y), BOTH),
        ("x,y,stat,sys_sq", (0.01, SYS**2), BOTH),
        ("x,y,err2", (1e-4,), STAT),
        ("x,y,err_95", (0.0196,), STAT),
        ("x,y [mb],stat [mb],sys [ub]", (0.01, 1000 * SYS), BOTH),
        ("x,y,stat,sys,sys.1", (0.01, 0.8 * SYS, 1.2 * SYS), BOTH),
        ("x,y,stat,sys,", (0.01, SYS, 0.02), BOTH),
        ("x,y,stat,sys,correction", (0.01, SYS, 0.1), BOTH),
        ("x,y,stat,sys,norm", (0.01, SYS, 0.9 * Y), BOTH),
        ("pT,RAA,stat,sys_pT", (0.01, SYS), BOTH),
    ],
)
def test_a_column_that_may_be_no_plain_error_is_asked_about(typed, header, columns, expected):
    found = readings(lambda own: typed(header, *columns, errors=own))
    assert any(np.allclose(each, expected, rtol=1e-3, atol=0) for each in found)


def test_the_error_of_another_column_is_not_taken_for_the_value(typed):
    def ask(own):
        header, own = "pT,v2,v2_stat,v3,v3_sys", own | {"v3": "ignore"}
        return typed(header, 0.01, Y / 3, SYS, errors=own)

    assert_allclose(readings(ask)[0], STAT)


def test_errors_of_three_four_and_five_percent_hold_no_total(typed):
    three, four, five = (size * Y for size in (0.03, 0.04, 0.05))
    stat = np.diag(three**2)
    assert_allclose(typed("x,y,stat,sys,lumi", three, five, four), stat + smooth(five) + full(four))
    found = typed("x,y,stat,sys1,sys2,sys3", 0.01, three, four, five)
    assert_allclose(found, STAT + smooth(three) + smooth(four) + smooth(five))


def test_shifts_that_cannot_be_read_are_no_column_of_words(typed):
    with pytest.raises(InputError, match="is not an uncertainty"):
        typed("x,y,stat,box", 0.01, "+0.03 -0.02")
    assert_allclose(typed("x,y,stat,rapidity", 0.01, "-0.5 to 0.5"), STAT)


@pytest.mark.parametrize("word", ["frac", "perc", "ppm", "sq"])
def test_a_shared_word_that_rescales_the_errors_is_no_name(typed, word):
    with pytest.raises(InputError, match="Paste the line"):
        typed(f"x,y,stat_{word},sys_{word}", 0.01, SYS)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,stat,sys\n1,5,1,2  # errors in %\n2,6,1,2",
        "x,y,stat,sys  # errors in %\n1,5,1,2\n2,6,1,2",
        "x y stat sys\n# all errors in %\n1 5 1 2\n2 6 1 2",
    ],
)
def test_a_unit_is_found_in_any_comment(measure, text):
    with pytest.raises(InputError, match="the errors are percentages"):
        measure(text)


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("x,y,stat,sys,total", (1.7 * Y,)),
        ("x,y,stat,sys,total", (Y + 0.01 + SYS,)),
        ("x,y,stat,sys,charm,beauty,total", (0.1 * Y, 0.02 * Y, 0.12 * Y)),
    ],
)
def test_a_total_that_is_no_error_is_asked_about(typed, header, columns):
    others = dict.fromkeys(header.split(",")[4:-1], "ignore")
    found = readings(lambda own: typed(header, 0.01, SYS, *columns, errors=own | others))
    assert_allclose(found[0], BOTH)


@pytest.mark.parametrize(("header", "size"), [("x,y,total", 2), ("x,y,total yield", 0.1)])
def test_a_total_yield_is_not_taken_for_the_only_error(typed, header, size):
    with pytest.raises(InputError, match="may or may not be an uncertainty"):
        typed(header, size * Y)


def test_a_total_that_its_parts_explain_may_be_large(typed):
    assert_allclose(typed("x,y,stat,total", 0.6, 0.65), 0.36 * np.eye(3) + smooth(0.25))


def test_an_unknown_word_on_similar_numbers_may_mark_a_revision(typed):
    found = readings(lambda own: typed("x,y,stat,sys,sys_anna", 0.01, SYS, 1.1 * SYS, errors=own))
    assert_allclose(found[:2], [BOTH, STAT + smooth(1.1 * SYS)])


@pytest.mark.parametrize("size", [0.03, 0.05 * Y])
def test_a_flat_error_of_unknown_cause_is_systematic(typed, size):
    assert_allclose(typed("x,y,stat,sys_foo", 0.01, size), STAT + smooth(size))
    assert_allclose(
        typed("x,y,stat,sys,sys_foo", 0.01, 0.02, size), STAT + smooth(0.02) + smooth(size)
    )


def test_a_constant_scale_error_is_absolute_unless_it_is_too_small(measure, tmp_path):
    values = np.array([0.2, 0.5, 0.9])
    write_data(tmp_path / "Data.dat", values, {"stat": 0.01, "TAA": 0.034}, x=X)
    assert_allclose(measure(name="Data.dat").covariance, STAT + full(0.034))
    copy = "# DOI 10.1/x\n" + (tmp_path / "Data.dat").read_text()
    assert_allclose(measure(copy, name="Data.dat").covariance, STAT + full(0.034 * values))
    rows = "x,y,stat,TAA\n1,{},0.01,0.034\n2,{},0.01,0.034\n3,{},0.01,0.034".format
    assert_allclose(measure(rows(*values)).covariance, STAT + full(0.034))
    assert_allclose(measure(rows(*values).replace("TAA", "TAA_foo")).covariance, STAT + full(0.034))
    found = readings(lambda own: measure(rows(*100 * values), errors=own).covariance)
    assert_allclose(found[1], STAT + full(3.4 * values))


def test_pt_err_is_an_error_of_x(typed):
    assert_allclose(typed("x,y,stat,pt_err", 0.01, 0.25), STAT)


@pytest.mark.parametrize("name", ["submission.YAML", "Submission.yml"])
def test_a_submission_is_found_however_its_name_is_cased(measure, tmp_path, name):
    words = "The total systematic error is determined by adding all relevant sources in quadrature."
    entry = {"name": "T", "data_file": "t.yaml", "description": f"{words} Global error 4%."}
    (tmp_path / name).write_text(json.dumps(entry))
    found = measure(as_yaml({"stat": 0.01, "sys": 0.03}), name="t.yaml").covariance
    assert_allclose(found, STAT + smooth(0.03) + full(0.04 * Y))


def test_a_second_question_on_a_label_says_how_to_keep_the_first_answer(load):
    table = as_yaml({"stat": 0.01, "global": [0.9, 0.1, 0.7]})
    with pytest.raises(InputError, match="Paste the line") as first:
        load(table, name="t.yaml")
    assert "Two answers" not in str(first.value)
    with pytest.raises(InputError, match="Two answers on one label join"):
        load(name="t.yaml", errors={"global": {"given_as": "absolute"}})
    load(name="t.yaml", errors={"global": {"given_as": "absolute", "treatment": "full"}})
