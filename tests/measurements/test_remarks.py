"""What titles, qualifiers and descriptions say about uncertainties, and the questions on it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scanengine.errors import InputError
from tests.measurements.by_hand import (
    STAT,
    Y,
    as_csv,
    as_hepdata_csv,
    as_yaml,
    full,
    readings,
    smooth,
)


@pytest.mark.parametrize(
    ("words", "percent"),
    [
        ({"title": "RAA (global err. 12%)"}, 12),
        ({"title": r"$R_{AA}$ 0-10%, global uncertainty $\pm 12\%$"}, 12),
        ({"title": "RAA 0-10%"}, 0),
        ({"qualifiers": {"Global scale uncertainty": "12 PCT"}}, 12),
        ({"qualifiers": {"Centrality": "0-10% (global sys. 12%)"}}, 12),
        ({"qualifiers": {"LUMINOSITY": "5 pb-1", "CL": "95%"}}, 0),
        ({"description": "RAA in 0-10% centrality. There is a global sys. error of 12%."}, 12),
        ({"description": "The luminosity uncertainty is 2.3%. It is not included."}, 2.3),
        ({"description": "A normalisation uncertainty of $^{+4}_{-6}$% is not shown."}, 5),
        ({"description": "The errors include a 12% normalisation uncertainty."}, 0),
        ({"description": "The 10% most central events, with their uncertainties."}, 0),
        ({"description": "The luminosity uncertainty is 3%."}, 3),
        ({"description": "The branching ratio is 3.9%."}, 0),
        ({"title": "RAA (global err. 12%)", "description": "A global error of 12%."}, 12),
    ],
    ids=str,
)
def test_a_global_percentage_in_words(covariance, words, percent):
    assert_allclose(covariance({}, **words), STAT + full(percent / 100 * Y), atol=1e-15)


def test_a_stated_percentage_is_never_counted_twice(covariance):
    words, once = {"description": "There is a global uncertainty of 12%."}, STAT + full(0.12 * Y)
    assert_allclose(covariance({"type C": [0.06, 0.072, 0.1]}, **words), once, rtol=0.1)
    assert_allclose(covariance({"sys": "12%"}, **words), once)
    assert_allclose(covariance({}, {"normalisation": {"size": "12%"}}, **words), once)


def test_the_description_is_found_wherever_it_stands(measure, tmp_path):
    words = "Yields, in bins.\nA global uncertainty of 12% is not included."
    entry = {"name": "T", "data_file": "t.yaml", "description": words}
    (tmp_path / "submission.yaml").write_text(json.dumps(entry))
    for name, text in {
        "t.yaml": as_yaml({"stat": 0.01}),
        "h.csv": f"#: description: {words}\n" + as_hepdata_csv({"stat": 0.01}),
        "p.csv": "# global uncertainty: 12%\n" + as_csv({"stat": 0.01}),
    }.items():
        assert_allclose(measure(text, name=name).covariance, STAT + full(0.12 * Y))


@pytest.mark.parametrize(
    ("errors", "words", "expected"),
    [
        ({"sys": 10}, {}, [smooth(0.1 * Y), smooth(10), 0]),
        ({"global": 0.9}, {}, [full(0.9), full(0.9 * Y), full(0.009 * Y)]),
        ({"sys (%)": 0.2}, {}, [smooth(0.002 * Y), smooth(0.2)]),
        ({"sys (%)": 10}, {"title": "v2 (%)"}, [smooth(0.1 * Y), smooth(10)]),
        ({"rel. sys.": 0.1}, {}, [smooth(0.1 * Y), smooth(0.001 * Y), smooth(0.1)]),
        ({"$p_T$ error": 0.1}, {}, [0, 0.01 * np.eye(3), smooth(0.1), full(0.1)]),
        (
            {"total sys": "5%", "lumi": "4%"},
            {},
            [smooth(size * Y) + full(0.04 * Y) for size in (0.03, 0.05)],
        ),
        (
            {"sys high": 0.06, "tracking low": 0.04},
            {},
            [
                smooth(0.05),
                *(c + smooth(0.04) for c in (0.0036 * np.eye(3), smooth(0.06), full(0.06))),
            ],
        ),
        (
            {"sys": 0.1},
            {"description": "The luminosity uncertainty is 3%."},
            [smooth(0.1) + full(0.03 * Y), smooth(0.1)],
        ),
        (
            {},
            {"description": "The global errors are 3% for pions and 4% for kaons."},
            [full(0.03 * Y), full(0.04 * Y), full(0.05 * Y), 0],
        ),
        (
            {"sys": 0.2},
            {"description": "The error (sys) represents a global error of 3%."},
            [smooth(0.2) + full(0.03 * Y), smooth(0.2)],
        ),
        (
            {},
            {"description": "A shift uncertainty of 7x10$^{-3}$ is not included."},
            [full(7e-5 * Y), full(7e-3 * Y), full(7e-3), 0],
        ),
        (
            {"sys": 0.1},
            {"description": "The systematic errors are fully correlated."},
            [smooth(0.1), 0.01 * np.eye(3), full(0.1)],
        ),
        ({"sys,tot": 0.03, "unfolding": 0.04}, {}, [smooth(0.04), smooth(0.05)]),
    ],
    ids=range(14),
)
def test_each_offered_line_gives_its_reading(covariance, errors, words, expected):
    found = readings(lambda settings: covariance(errors, settings, **words))
    assert_allclose(found, [STAT + each for each in expected], atol=1e-15)


def test_a_description_may_say_that_the_errors_are_relative(covariance):
    found = readings(lambda own: covariance({}, own, description="Uncertainties are given in %."))
    assert_allclose(found, [STAT, np.diag((1e-4 * Y) ** 2), np.diag((0.01 * Y) ** 2)])


def test_a_source_that_the_study_adds_accounts_for_a_remark(covariance):
    words = "The luminosity uncertainty is not included."
    with pytest.raises(InputError, match="add one that it lacks"):
        covariance({}, description=words)
    found = covariance({}, {"lumi": {"size": "2%"}}, description=words)
    assert_allclose(found, STAT + full(0.02 * Y))


@pytest.mark.parametrize(
    ("errors", "description", "expected"),
    [
        ({"sys": "7%"}, "The band shows the normalisation error of 7%.", full(0.07 * Y)),
        ({"sys": 0.05}, "The systematic uncertainty is about 8%.", smooth(0.05)),
        ({"sys": 0.05}, "Small systems, at 20% of the full energy.", smooth(0.05)),
        ({"sys": 0.05}, "Bars (boxes) show statistical (systematic) errors.", smooth(0.05)),
        ({"sys": 0.05}, "The band is the uncertainty of the NLO calculation.", smooth(0.05)),
        ({"sys": 0.05}, "The errors on the kaon yields are stat. and syst.", smooth(0.05)),
        ({"sys": 0.05}, "The sys. error includes that of the luminosity.", smooth(0.05)),
        ({"lumi": "5%"}, "The luminosity uncertainty is fully correlated.", full(0.05 * Y)),
        ({"sys,FD": 0.05}, "The bars show all errors except for feed-down.", smooth(0.05)),
        ({"sys": 0.05}, "The sys. error includes the statistical error of the MC.", smooth(0.05)),
        ({"sys": 0.05}, "Rows without errors are 90% CL upper limits.", smooth(0.05)),
        ({"sys": 0.05, "total": [0.051, 0.051, 0.053]}, "", smooth(0.05)),
        ({"sys,beam energy": 0.05}, "", full(0.05)),
        ({"systh": 0.06, "systl": 0.04}, "", smooth(0.05)),
        ({"sys^2": 0.0025}, "", smooth(0.05)),
        ({"sys": "\u00b10.05"}, "", smooth(0.05)),
    ],
    ids=range(16),
)
def test_words_that_need_no_question(measure, errors, description, expected):
    text = f"# {description}\n" + as_csv({"stat": 0.01} | errors)
    assert_allclose(measure(text).covariance, STAT + expected, atol=1e-15)


def any_treatment(shift):
    return [STAT + each for each in (np.diag(shift**2), smooth(shift), full(shift), 0)]


@pytest.mark.parametrize(
    ("errors", "description", "expected"),
    [
        ({}, "Uncertainty of the reference: 6%.", any_treatment(0.06 * Y)),
        ({}, "The systematic uncertainty is 2%.", any_treatment(0.02 * Y)),
        ({"uncorr. There is an additional 6% error": 0}, "", any_treatment(0.06 * Y)),
        ({"sys. A": 0.02}, "Sys. A contains the statistical error.", [5 * STAT, 4 * STAT]),
        ({"ref": "6%"}, "", any_treatment(0.06 * Y)),
        ({"QE": 0.04}, "", any_treatment(np.full(3, 0.04))),
        ({}, "The errors are 95% confidence intervals.", [STAT, STAT * 0.5102**2]),
        ({"sys (2 sigma)": 0.1}, "", [STAT + smooth(0.05), STAT + smooth(0.1)]),
        ({"sys (x10^-2)": 5}, "", [STAT + smooth(size) for size in (0.05, 500, 5)]),
        ({"sys x10^-5": 0.1}, "", [STAT + smooth(size) for size in (1e-6, 1e4, 0.1)]),
    ],
    ids=range(10),
)
def test_words_that_are_not_understood_are_asked_about(covariance, errors, description, expected):
    found = readings(lambda own: covariance(errors, own, description=description))
    assert_allclose(found, expected, atol=1e-15)


@pytest.mark.parametrize(
    "words",
    [
        "The box shows the error of TAA.",
        "The box at unity shows the pp uncertainty.",
        "The error of Npart has not been included.",
        "There is also a systematic uncertainty from the trigger.",
        "The systematic errors move all points together.",
        "The systematic uncertainty is the same for all points.",
        "Boxes show the point-to-point systematic uncertainties.",
        "The statistical errors are correlated between bins.",
        "The statistical error is included in the systematic one.",
        "The second error is the total uncertainty.",
        "The errors must be doubled.",
        "Errors are in per mille.",
        "The covariance matrix is given in Table 5.",
        "The last point is an upper limit.",
        "Errors (%) are listed.",
        "The systematic uncertainty of the subtraction is listed in a separate table.",
        "A second systematic uncertainty comes from the extrapolation.",
        "The systematic errors are obtained by doubling those listed.",
        "The luminosity uncertainty does not cancel in the ratio.",
        "The efficiency uncertainty cancels and the normalisation uncertainty is shown as a box.",
        "The boxes show uncorrelated systematic uncertainties and the band the correlated ones.",
        "The 2% global uncertainty is part of the systematic error.",
        "The 2% global uncertainty has been added in quadrature to the systematic errors.",
        "The theory curve has a 10% normalisation uncertainty.",
        "The global uncertainty is at most 12%.",
        "An uncertainty of 5% accounts for the luminosity.",
    ],
)
def test_a_remark_that_the_labels_do_not_account_for_is_asked_about(covariance, words):
    found = readings(lambda own: covariance({"sys": 0.05}, own, description=words))
    assert any(np.allclose(each, STAT + smooth(0.05)) for each in found)


@pytest.mark.parametrize(
    "words",
    [
        "Statistical errors are often hidden by the symbols.",
        "The systematic errors were estimated by varying the cuts and repeating the analysis.",
        "The ratio is consistent with unity within uncertainties.",
        "A systematic study of binary scaling.",
        "The luminosity uncertainty cancels in the ratio.",
        "Yield divided by TAA, with statistical and systematic errors.",
        "The statistical errors are uncorrelated between bins.",
        "The systematic errors are partially correlated between bins.",
        "Bars show uncorrelated errors, and boxes correlated ones.",
        "Bars show statistical, and boxes point-to-point correlated systematic errors.",
        "The errors correspond to one standard deviation.",
        "The systematic uncertainty of about 8% includes tracking.",
    ],
)
def test_a_remark_that_changes_nothing_is_accepted(covariance, words):
    assert_allclose(covariance({"sys": 0.05}, description=words), STAT + smooth(0.05))


GLOBAL = {"sys": 0.05, "global": "4%"}


@pytest.mark.parametrize(
    "words",
    [
        "Global errors stem from the count of sampled events and from the luminosity.",
        "The global error, not included in the point-to-point ones, comprises the branching ratio.",
        "The global uncertainty consists of the complete pp statistical and systematic errors.",
        "The global uncertainty affects the scale of the points.",
        "Bars sketch the statistical errors, and pale boxes portray the systematic ones.",
        "The statistical error is negligible.",
    ],
)
def test_a_remark_on_a_listed_sort_is_accepted_and_else_asked_about(measure, covariance, words):
    assert_allclose(covariance(GLOBAL, description=words), STAT + smooth(0.05) + full(0.04 * Y))
    if "negligible" not in words:
        with pytest.raises(InputError, match="the table says"):
            covariance({}, description=words)


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        (GLOBAL, "The global error comprises TAA, but not the luminosity."),
        (GLOBAL, "The luminosity error is not included in the global error."),
        (GLOBAL, "A further global error stems from the luminosity."),
        (GLOBAL, "The global error stems from TAA and is included in the systematic errors."),
        (GLOBAL, "The global error stems from TAA and amounts to 9%."),
        (GLOBAL, "The global error includes the systematic errors."),
        (GLOBAL, "The systematic errors affect the scale of the data."),
        (GLOBAL, "The systematic errors absorb the statistical ones."),
        (GLOBAL, "The systematic error of the tracking has to be added."),
        (GLOBAL, "The band shows the Npart systematic error."),
        (GLOBAL | {"lumi": "2%"}, "The global error includes the luminosity."),
        ({"sys,uncorr": 0.05}, "The systematic errors are uncorrelated between spectrometers."),
        (GLOBAL, "The systematic errors tilt the spectrum."),
        ({"sys": 0.05}, "The box around 1 shows the systematic error of the geometry."),
        ({}, "The cumulative yield above each threshold."),
        ({}, "The STAR points have a 10% normalisation error."),
        ({"sys": 0.01}, "The 12% global error is part of the systematic one."),
        ({}, "A partially correlated error of 6% is not included."),
        ({}, "An uncorrelated error of 6% is not included."),
        ({}, "A correlated error of up to 6% is not included."),
        ({}, "The errors that are not included are 50% correlated."),
        ({}, "The error from the scale dependence of the extrapolation is 10%."),
    ],
    ids=range(22),
)
def test_a_remark_that_could_change_the_covariance_is_asked_about(covariance, errors, words):
    with pytest.raises(InputError, match="the table says"):
        covariance(errors, description=words)


@pytest.mark.parametrize(
    "words",
    [
        "A correlated error of 6% from the pp baseline is not listed.",
        "A 6% correlated error is not included.",
        "An additional error of 6% is drawn as a box at unity.",
        "The global error of 6% is not included in the point-to-point errors.",
    ],
)
def test_one_correlated_percentage_that_is_left_out_is_global(covariance, words):
    found = covariance({"sys": 0.05}, description=words)
    assert_allclose(found, STAT + smooth(0.05) + full(0.06 * Y))


def test_words_tell_two_errors_of_one_name_apart(covariance):
    both = {"sys": 0.05, "sys_2": 0.03}
    words = "The first systematic error is {} and the second one is {}."
    found = covariance(both, description=words.format("100% correlated", "uncorrelated"))
    assert_allclose(found, STAT + full(0.05) + 9 * STAT)
    words = words.format("uncorrelated", "correlated")
    assert_allclose(covariance(both, description=words), 26 * STAT + smooth(0.03))
    found = covariance(both, {"sys": "full"}, description=words)
    assert_allclose(found, STAT + full(0.05) + smooth(0.03))
    for other in (words.replace("systematic ", ""), words.replace(" and", " in rapidity and")):
        with pytest.raises(InputError, match="the table says"):
            covariance(both, description=other)


def test_a_lone_published_error_that_is_called_systematic_is_asked_about(measure):
    words = "The errors are systematic, and the statistical errors are small."
    with pytest.raises(InputError, match="the table says"):
        measure(as_yaml({"": 0.01}, description=words), name="t.yaml")


def test_a_collision_system_is_no_systematic_error(covariance):
    assert_allclose(covariance({}, qualifiers={"Coll. syst.": "Xe+Xe"}), STAT)


def test_a_misspelt_term_is_read_but_another_word_is_not(covariance):
    assert_allclose(covariance({"sys,normalistion": "4%"}), STAT + full(0.04 * Y))
    assert_allclose(covariance({"sys,uncorrected": 0.05}), STAT + smooth(0.05))


def test_a_label_that_ends_in_its_downward_side_is_one_source(measure):
    table = json.loads(as_yaml({"stat": 0.01, "sys": 0.04}))
    for row, side in zip(table["dependent_variables"][0]["values"], (2, 4, 6), strict=True):
        row["errors"][1]["label"] = f"sys,-0.0{side}"
    found = measure(json.dumps(table), name="t.yaml").covariance
    assert_allclose(found, STAT + smooth(np.array([0.03, 0.04, 0.05])))


def test_two_rows_for_one_bin_do_not_pass_in_silence(load):
    stacked = as_yaml({"stat": 0.01}, x=[15, 25, 15])
    with pytest.raises(InputError, match="rows 0 and 2 have the same x"):
        load(stacked, name="t.yaml")
    assert not load(stacked, name="t.yaml", data_rows=[0, 1]).warnings
    assert "same x" in load(stacked, name="t.yaml", errors={"remarks": "ignore"}).warnings[0]
    assert "same x" in load("x,y,stat\n1,2,0.1\n1,3,0.1").warnings[0]


def test_each_global_cause_takes_its_own_size(covariance):
    words = "The uncertainties of the luminosity (2.3%) and of TAA (5%) are not included."
    assert_allclose(covariance({}, description=words), STAT + full(0.023 * Y) + full(0.05 * Y))
    words = "The global uncertainty of 12% includes those of TAA and the luminosity."
    assert_allclose(covariance({}, description=words), STAT + full(0.12 * Y))


@pytest.mark.parametrize(
    "words",
    [
        "The normalisation is known to 5%.",
        "The points can be shifted by 5%.",
        "The trigger efficiency has an uncertainty of 5%.",
        "The global uncertainty for kaons is 5%.",
    ],
)
def test_a_size_in_unknown_words_is_neither_added_nor_dropped(covariance, words):
    found = readings(lambda own: covariance({"sys": 0.03}, own, description=words))
    assert_allclose(found[-2:], STAT + smooth(0.03) + np.array([full(0.05 * Y), full(0)]))


def test_the_comment_of_a_record_is_searched_for_a_global_uncertainty(measure, tmp_path):
    def ask(comment, own):
        entry = {"name": "T", "data_file": "t.yaml"}
        documents = map(json.dumps, ({"comment": comment}, entry))
        (tmp_path / "submission.yaml").write_text("\n---\n".join(documents))
        return measure(as_yaml({"stat": 0.01}), name="t.yaml", errors=own).covariance

    assert_allclose(ask("Within uncertainties, v2 is 0.1 +- 0.01 (stat) or 5%.", {}), STAT)
    found = readings(lambda own: ask("All data have a 4% normalisation error.", own))
    assert_allclose(found, [STAT + full(0.04 * Y), STAT])


@pytest.mark.parametrize("cause", ["T_pPb", "T_pA", "T_AB", "T_pAu", "T_XeXe", "overlap function"])
def test_the_nuclear_overlap_is_global_however_spelt(covariance, cause):
    assert_allclose(covariance({cause: "4%"}), STAT + full(0.04 * Y))
    words = f"A 4% uncertainty from the Glauber calculation of {cause} is not included."
    assert_allclose(covariance({}, description=words), STAT + full(0.04 * Y))
    for other in (words.replace("A 4%", "An uncorrelated 4%"), words.replace("Glauber", "NLO")):
        with pytest.raises(InputError, match="Paste the line"):
            covariance({}, description=other)


@pytest.mark.parametrize("cause", ["non-flow", "Non flow", "occ.", "occupancy"])
def test_causes_of_a_systematic_error_in_heavy_ion_tables(covariance, cause):
    assert_allclose(covariance({cause: 0.03}), STAT + smooth(0.03))
    with pytest.raises(InputError, match="Paste the line"):
        covariance({"sys": 0.03}, description=f"The {cause} uncertainty is not included.")


@pytest.mark.parametrize(
    "words",
    [
        "The first systematic error is not fully correlated between bins.",
        "The second systematic error is a global error, fully correlated across all bins.",
    ],
)
def test_a_remark_on_the_first_or_second_error_must_agree_with_its_label(covariance, words):
    found = covariance({"sys": 0.03, "norm": "4%"}, description=words)
    assert_allclose(found, STAT + smooth(0.03) + full(0.04 * Y))
    for errors in ({"norm": "4%", "sys": 0.03}, {"sys": 0.03}):
        with pytest.raises(InputError, match="do not account for"):
            covariance(errors, description=words)
    with pytest.raises(InputError, match="do not account for"):
        covariance({"sys": 0.03, "norm": "4%"}, description=f"{words[:-1]}, and is not listed.")


def test_a_remark_may_explain_a_label(measure, covariance):
    words = (
        "The label 'uncorr' denotes the point-to-point error, which includes statistical errors."
    )
    found = measure(as_yaml({"uncorr": 0.01}, description=words), name="t.yaml").covariance
    assert_allclose(found, STAT)
    with pytest.raises(InputError, match="do not account for"):
        covariance({"uncorr": 0.03}, description=words)
