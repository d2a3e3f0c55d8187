"""Plain tables as people type them: read rightly without a question, or else asked about."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scanengine.errors import InputError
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
    ],
)
def test_a_comment_on_where_the_errors_came_from_needs_no_answer(typed, comment):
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
    table = "x,y,stat,global\n1,0.0004,0.003,0.002\n2,0.0008,0.003,0.002\n3,0.006,0.003,0.002"
    with pytest.raises(InputError, match="Paste the line") as first:
        load(table)
    assert "Two answers" not in str(first.value)
    with pytest.raises(InputError, match="Two answers on one label join"):
        load(table, errors={"global": {"given_as": "absolute"}})
    load(table, errors={"global": {"given_as": "absolute", "treatment": "full"}})
