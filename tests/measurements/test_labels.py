"""The rules on labels and sizes, against covariances that are written out by hand."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scanengine.errors import InputError
from scanengine.measurements.labels import kind_of
from tests.measurements.by_hand import (
    FORMATS,
    STAT,
    Y,
    as_csv,
    as_yaml,
    full,
    readings,
    smooth,
)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        (
            {"Sys. A": 0.02, "Sys. B": 0.03, "Sys. C": "5%", "scale": "4%"},
            4e-4 * np.eye(3) + smooth(0.03) + full(0.05 * Y) + full(0.04 * Y),
        ),
        ({"syslo": 0.04, "syshi": 0.06}, smooth(0.05)),
        ({"Upper sys. error": 0.06, "Lower sys. error": 0.04}, smooth(0.05)),
        ({"sys (low)": 0.04, "sys (high)": 0.06}, smooth(0.05)),
        ({"TAAUp": "6%", "TAADown": "4%"}, full(0.05 * Y)),
        ({"type C +": "6%", "type C -": "4%"}, full(0.05 * Y)),
        ({"sys low pT": 0.03, "sys high pT": 0.04}, smooth(0.05)),
        ({"sys. [%]": 10}, smooth(0.1 * Y)),
        ({"sys_low (%)": 8, "sys_high (%)": 12}, smooth(0.1 * Y)),
        ({"sys. [%]": "10%"}, smooth(0.1 * Y)),
        ({"sys 68% CL": 0.05}, smooth(0.05)),
        ({"x_err": 5, "sys": 0.05}, smooth(0.05)),
        ({"sys": 0.05, "sys,JES": 0.03, "sys,unfolding": 0.04}, smooth(0.05)),
        ({"total": 0.005}, smooth(0.005)),
        ({"total sys": "2%", "lumi": "4%"}, smooth(0.02 * Y) + full(0.04 * Y)),
        ({"total sys (excl. lumi)": "5%", "lumi": "4%"}, smooth(0.05 * Y) + full(0.04 * Y)),
        ({"total sys (incl. lumi)": "5%", "lumi": "4%"}, smooth(0.03 * Y) + full(0.04 * Y)),
        ({"sys,trigger normalisation": "5%"}, full(0.05 * Y)),
        ({"total sys": 0.05, "sys,uncorr": 0.03}, smooth(0.04) + 9e-4 * np.eye(3)),
    ],
    ids=lambda case: "|".join(case) if type(case) is dict else "",
)
def test_one_rule_set_serves_every_format(measure, name, errors, expected):
    text = FORMATS[name]({"stat": 0.01} | errors)
    assert_allclose(measure(text, name=name).covariance, STAT + expected, atol=1e-15)


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("statistical", r"A|sysA|errA|Type-A|syst. (A)|$\sigma_A$|sys,point-to-point|stat+type A"),
        ("statistical", "sys,not correlated|sys,MC stat|stat + uncorr. sys.|staterr"),
        (
            "normalisation",
            "C|sysC|typec|sys,C|Scale|scaling uncert.|overall|sys,BR|100% correlated",
        ),
        ("other", "sys,B feed-down|sys B|type B+C|sys,JES_Stat|sys,QCD scale|sys excl. lumi"),
        ("other", "point-to-point correlated|sys,c jets|sys,pile-up"),
        ("total", r"stat+sys|stat. $\oplus$ syst.|Total error"),
    ],
)
def test_types_however_spelt(kind, labels):
    assert {label: kind_of(label) for label in labels.split("|")} == dict.fromkeys(
        labels.split("|"), kind
    )


def test_a_column_that_was_pasted_under_two_labels(covariance, measure):
    sizes = np.array([0.01, 0.03, 0.02])
    errors = dict.fromkeys(("stat", "sys"), sizes.tolist())
    found = readings(lambda own: covariance(errors, own))
    assert_allclose(found, [np.diag(sizes**2), smooth(sizes), np.diag(sizes**2) + smooth(sizes)])
    assert_allclose(measure(as_csv(errors)).covariance, found[2])


def test_a_scale_of_the_statistical_errors_size_is_another_error(covariance):
    sizes = np.array([0.01, 0.03, 0.02])
    found = covariance(dict.fromkeys(("stat", "TAA"), sizes.tolist()))
    assert_allclose(found, np.diag(sizes**2) + np.outer(sizes, sizes))


def test_an_error_that_may_be_listed_twice(covariance):
    sizes = [0.01, 0.02, 0.03]
    found = readings(lambda own: covariance({"stat": sizes, "sys. (uncorr.)": sizes}, own))
    assert_allclose(found, [np.diag(np.square(sizes)) * count for count in (1, 1, 2)])


def test_a_global_box_around_one_is_not_dropped(measure):
    table = json.loads(as_yaml({"stat": 0.01}))
    for other in (as_yaml({"stat": 0.1}), as_yaml({"global": 0.1}, "Global uncert (TAA)", [1] * 3)):
        table["dependent_variables"] += json.loads(other)["dependent_variables"]
    settings = {"name": "t.yaml", "data": {"file": "t.yaml", "column": 1}}
    found = readings(lambda own: measure(json.dumps(table), errors=own, **settings).covariance)
    assert_allclose([found[0], found[-1]], [STAT, STAT + full(0.1 * Y)])


@pytest.mark.parametrize("label", ["TAA", "sys,global", "lumi"])
@pytest.mark.parametrize("values", [[0.6, 1.0, 1.8], [0.44, 0.5, 0.56]])
def test_a_scale_that_is_one_number_may_be_a_fraction(covariance, label, values):
    found = readings(lambda own: covariance({label: 0.034}, own, values=values))
    sizes = 0.034, 0.034 * np.array(values), 3.4e-4 * np.array(values)
    assert_allclose(found, [STAT + full(size) for size in sizes])


def test_one_number_may_be_a_rounded_share_of_the_values(covariance):
    assert_allclose(covariance({"lumi": 0.01}, values=[0.52, 0.55, 0.57]), STAT + full(0.01))


def test_a_minor_error_of_taa_that_is_one_number_is_a_fraction_with_a_warning(load):
    text = as_yaml({"stat": 0.002, "sys": 0.012, "sys TAA": 0.0087})
    data = load(text, name="t.yaml")
    assert_allclose(data.sources[-1].shift, 0.0087 * Y)
    assert "taken as a fraction" in data.warnings[0]
    data = load(text, name="t.yaml", errors={"sys TAA": {"given_as": "absolute"}})
    assert_allclose(data.sources[-1].shift, 0.0087)
    assert not data.warnings


@pytest.mark.parametrize("name", ["t.yaml", "plain.csv"])
@pytest.mark.parametrize("label", ["sys_old", "sys_v2", "sys (prelim.)", "sysNew", "sys_2018"])
def test_two_versions_of_an_error_are_not_added(measure, name, label):
    text = FORMATS[name]({"stat": 0.01, "sys": 0.03, label: 0.04})
    found = readings(lambda own: measure(text, name=name, errors=own).covariance)
    assert_allclose(found, [STAT + smooth(size) for size in (0.03, 0.04, 0.05)])


def test_labels_that_say_more_than_is_needed(covariance, measure):
    sizes = np.array([0.01, 0.05, 0.09])
    assert_allclose(covariance({"fully correlated": sizes.tolist()}), STAT + full(sizes))
    assert_allclose(covariance({"sys,muon scale": sizes.tolist()}), STAT + smooth(sizes))
    assert_allclose(covariance({"sys": 0.03, "sys,ZYAM": 0.04}), STAT + smooth(0.05))
    assert_allclose(measure(as_yaml({"stat (kaons)": 0.01}), name="t.yaml").covariance, STAT)


def test_bounds_may_stand_for_an_error(measure):
    text = as_csv({"y_low": [0.4, 0.5, 0.7], "y_high": [0.8, 0.9, 1.1]})
    bounds = measure(text, errors={"y": {"given_as": "bounds"}})
    assert_allclose(bounds.covariance, 0.04 * np.eye(3))


def test_errors_in_columns_of_their_own_are_not_dropped(measure):
    table = json.loads(as_yaml({"stat": 0.01}))
    table["dependent_variables"] += json.loads(as_yaml({}, "sys. error", [0.05] * 3))[
        "dependent_variables"
    ]
    result = measure(json.dumps(table), name="t.yaml", data={"file": "t.yaml", "column": 1})
    assert_allclose(result.covariance, STAT + smooth(0.05))


def test_a_result_compatible_with_zero_is_no_question(load):
    rng, asked = np.random.default_rng(1), 0
    for values in rng.normal(0, 0.01, (100, 6)):
        try:
            load(as_yaml({"stat": 0.01, "sys": 0.008}, values=values, x=range(6)), name="t.yaml")
        except InputError:
            asked += 1
    assert asked == 0
    with pytest.raises(InputError, match="'stat' dwarfs"):
        load(as_yaml({"stat": 4, "sys": 8}), name="t.yaml")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("label", ["stat+sys", "Stat. and syst. error", "total (stat + sys)"])
def test_a_sum_that_holds_the_statistics_is_uncorrelated(measure, name, label):
    assert_allclose(measure(FORMATS[name]({label: 0.01}), name=name).covariance, STAT)


def test_a_lone_error_with_an_unknown_label(measure):
    def ask(label, own):
        return measure(as_yaml({label: 0.01}), name="t.yaml", errors=own).covariance

    assert_allclose(readings(lambda own: ask("fit", own)), [STAT, smooth(0.01)])
    assert_allclose(ask("sys", {}), smooth(0.01))


def test_two_sides_that_are_each_asymmetric(measure):
    table = json.loads(as_yaml({"stat": 0.01, "fit max": 0.03}))
    for row in table["dependent_variables"][0]["values"]:
        row["errors"].append({"label": "fit min", "asymerror": {"plus": 0.05, "minus": -0.03}})
    found = readings(lambda own: measure(json.dumps(table), name="t.yaml", errors=own).covariance)
    assert_allclose(found, [STAT + smooth(0.04), STAT + smooth(0.05)])


@pytest.mark.parametrize(
    "errors",
    [
        {"sys,beta": "5%"},
        {"sys": 0.01, "sys,everything": [0.05, 0.02, 0.09]},
        {"global": [0.01, 0.05, 0.09]},
        {"lumi uncorr": "5%"},
        {"sys,background normalisation": [0.04, 0.02, 0.03]},
        {"stat,smoothed": 0.02},
        {"error": 0.02},
        {"sys,fit": 0.02, "sys,tracking": 0.02, "sys,method": 0.03},
    ],
    ids="|".join,
)
def test_a_label_is_asked_about_unless_words_and_numbers_agree(covariance, errors):
    with pytest.raises(InputError, match=f"'{list(errors)[-1]}' .*Paste the line"):
        covariance(errors)


def test_a_systematic_error_of_unknown_cause_needs_no_question_if_its_numbers_tell(covariance):
    sizes = np.array([0.05, 0.02, 0.09])
    assert_allclose(covariance({"sys,beta": sizes.tolist()}), STAT + smooth(sizes))


@pytest.mark.parametrize(
    ("part", "whole"),
    [
        ("syst. (signal)", "syst. (signal+model)"),
        ("sys", "sys incl. unfolding"),
        ("sys,tracking", "sys,unfolding and tracking"),
        ("sys (AA)", "sys of AA and pp in quadrature"),
        ("sys,tracking", "total detector sys"),
    ],
)
def test_an_error_that_may_hold_another_is_asked_about(covariance, part, whole):
    found = readings(lambda own: covariance({part: 0.03, whole: 0.05}, own))
    assert_allclose(found, [STAT + smooth(0.05), STAT + smooth(0.03) + smooth(0.05)])


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ({"sys": 0.02, "sys,TAA+lumi": "5%"}, smooth(0.02) + full(0.05 * Y)),
        ({"sys (signal)": 0.04, "sys (signal+model)": 0.03}, smooth(0.05)),
        ({"total correlated": 0.05}, smooth(0.05)),
        ({"sys (p+p)": 0.03, "sys (p+Pb)": 0.04}, smooth(0.05)),
    ],
)
def test_a_sum_of_other_things_is_a_further_error(covariance, errors, expected):
    assert_allclose(covariance(errors), STAT + expected)


def test_one_of_several_unknown_errors_may_hold_the_statistics(measure):
    text = as_yaml({"fit": 0.01, "unfolding": 0.03})
    with pytest.raises(InputError, match=r"(?s)'fit' may hold the stat.*'unfolding' may hold"):
        measure(text, name="t.yaml")
    found = measure(text, name="t.yaml", errors={"fit": "uncorrelated"}).covariance
    assert_allclose(found, STAT + smooth(0.03))


def test_labels_that_seem_swapped_are_asked_about(measure):
    growing, steady = np.array([1e-4, 3e-3, 0.1]), 0.1 * Y
    meant = np.diag(growing**2) + smooth(steady)
    text = as_yaml({"corr. err": growing.tolist(), "uncorr. err": steady.tolist()})
    found = readings(lambda own: measure(text, name="t.yaml", errors=own).covariance)
    assert_allclose(found, [meant, np.diag(steady**2) + smooth(growing)])
    text = as_yaml({"uncorr. err": growing.tolist(), "corr. err": steady.tolist()})
    assert_allclose(measure(text, name="t.yaml").covariance, meant)
