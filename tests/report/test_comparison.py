import csv

import numpy as np
import pytest

from scanengine.errors import InputError
from scanengine.report.comparison import findings, read
from scanengine.report.page import compared, write
from scanstore import open_group


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def said(models):
    return " ".join(finding.text for finding in findings(models))


def test_the_bayes_factor_is_the_ratio_of_the_evidences(store, rival, comparison):
    good, bad = (open_group(path, "evidence") for path in (store, rival))
    best, other = rows(comparison / "tables/evidence.csv")
    assert (best["log Bayes factor"], other["against"]) == ("0.0", "line")
    difference = float(bad["log_evidence"] - good["log_evidence"])
    assert float(other["log Bayes factor"]) == pytest.approx(difference)
    assert float(other["its error"]) > np.hypot(good["emulator_error"], bad["emulator_error"]) > 0
    assert "The data favour line over rival" in (comparison / "index.html").read_text("utf-8")


def test_equal_models_are_not_told_apart_and_go_by_their_paths(store, altered):
    models = read([store, copy := altered()])
    assert list(models) == [str(store), str(copy)]
    assert "the same model" in said(models)


def test_a_model_is_never_favoured_over_itself_but_may_be_over_another_prior(store, altered):
    evidence = open_group(store, "evidence").load()
    evidence["log_evidence"] += 50
    models = read([store, altered(groups={"evidence": evidence})])
    parameters = models[str(store)].study["parameters"]
    parameters["a"]["prior"] = {"range": [0.01, 1]}
    assert "the same model" in said(models) and "data favour" not in said(models)
    parameters["a"]["prior"] = {"range": [0.5, 1]}
    assert "The data favour" in said(models)


@pytest.mark.parametrize("variable, other", [("value", 0.91), ("fitted", False)])
def test_other_data_give_no_bayes_factor(store, rival, altered, variable, other):
    data = open_group(store, "measurements").load()
    data[variable][0] = other
    models = read([altered(groups={"measurements": data}), rival])
    (table,) = compared(models)["Evidence"]
    assert [row[-1] for row in table.rows] == ["no equal data"] * 2
    assert "No Bayes factor for line, rival" in said(models) and "favour" not in said(models)


def test_posteriors_and_predictions_are_matched_by_name(comparison):
    drawn = {
        (r["panel"], r["series"]) for r in rows(comparison / "figures/posterior-marginals.csv")
    }
    assert drawn == {("a", "line"), ("a", "rival"), ("b", "line"), ("total", "line")}
    drawn = rows(comparison / "figures/predictions-posterior.csv")
    assert {"line, 90%", "rival, 90%"} <= {row["series"] for row in drawn if row["panel"] == "line"}


def test_bands_at_other_fixed_values_get_their_own_panel(store, altered):
    models = read([store, altered()])
    assert len(next(compared(models)["Bands"]).panels) == 1
    models[str(store)]["bands/ray"].attrs["at"] = "s = 2"
    assert [panel.title for panel in next(compared(models)["Bands"]).panels] == [
        "$s$ = 2",
        "$s$ = 1",
    ]


def test_an_unfinished_store_is_named_and_the_rest_compared(rival, altered, tmp_path):
    page = write([altered(stages=1), rival], tmp_path / "out").read_text("utf-8")
    assert "no posterior to compare" in page and "figures/posterior-marginals.png" in page


def test_a_store_cannot_be_compared_with_itself(store):
    with pytest.raises(InputError, match="twice"):
        read([store, store])
