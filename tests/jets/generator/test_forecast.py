"""A forecast changes how fast a jet spectrum converges, and never what it converges to."""

from functools import cache

import numpy as np
import pytest

from scanengine.jets.events.counting import EventCounter
from scanengine.jets.generator import forecast, importance, whole_events
from scanengine.study.schema import make_study
from validation.generator_direct import Direct

PP, AA = 0, 1
BRICK = {"kind": "brick", "length": 2.0, "temperature": 0.25}
JETS = {"species": "jets", "radius": 0.4, "eta": 2.0}


def spectra(system, events, batches=1, bins=(60, 70, 80, 100), measure=JETS, **settings):
    """Return values and variances as (batch, bin), and the cost of one batch."""
    study = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
    study["simulator"] = {"kind": "jets", "medium": BRICK, "pt_hat": [70, 90]} | settings
    observable = {"system": "PbPb5020 0-10%", "measure": measure, "bins": list(bins)}
    direct = Direct(make_study(study | {"observables": {"jets": observable}}))
    params = {"alpha_s": 0.25} if system == AA else {}
    runs = [direct.batch(system, 0, events, params, number=n) for n in range(batches)]
    sums, squares = (
        np.array([vars(s)[part]["jets"] for s in runs]) for part in ("sums", "squares")
    )
    weight = np.array([[s.weight] for s in runs])
    return sums / weight, (squares - sums**2 / events) / weight**2, runs[0].cost * events


@cache
def plain(system, **settings):
    return spectra(system, 2500, preselect=False, **settings)


def pulls(found, expected):
    return ((found[0] - expected[0]) / np.sqrt(found[1] + expected[1]))[0]


@pytest.mark.parametrize(
    ("system", "settings"),
    [(PP, {}), (AA, {}), (AA, {"conventions": "jetscape", "mpi": False})],
    ids=["pp", "papers", "jetscape"],
)
def test_means_equal_those_of_plain_events(system, settings):
    found, expected = spectra(system, 2500, **settings), plain(system, **settings)
    assert abs(pulls(found, expected)).max() < 3
    assert (np.sqrt(found[1] + expected[1]) < 0.1 * expected[0]).all()


def test_finished_events_correct_a_forecast_that_is_wrong(monkeypatch):
    wrong = forecast.RESPONSES["vacuum"]._replace(loss=2.0)
    monkeypatch.setitem(forecast.RESPONSES, "vacuum", wrong)
    assert abs(pulls(spectra(PP, 2500), plain(PP))).max() < 3

    # The control finishes no event.
    monkeypatch.setattr(whole_events, "split", lambda weight, *_: (np.zeros(0, int), weight[:0]))
    assert abs(pulls(spectra(PP, 2500), plain(PP))).max() > 5


def test_forecasts_save_work(monkeypatch):
    def work():
        value, variance, cost = spectra(AA, 1500, conventions="jetscape", mpi=False)
        return cost * np.mean(variance / value**2)

    with_forecasts = work()
    monkeypatch.setattr(importance, "can_be_forecast", lambda *_: False)
    assert with_forecasts < work()


def test_errors_equal_the_scatter_between_batches():
    value, variance, _ = spectra(AA, 40, batches=80)
    assert np.sqrt(np.mean(value.var(axis=0, ddof=1) / variance.mean(axis=0))) == pytest.approx(
        1, abs=0.2
    )


@pytest.mark.parametrize("preselect", [True, False])
def test_errors_hold_the_noise_of_the_weights_sum(monkeypatch, preselect):
    """The weights of one wide bin of pT-hat differ a lot, and its hardest jets have the least."""

    def scatter():
        wide = {"bins": [200, 1000], "pt_hat": [100, 400], "measure": JETS | {"eta": 4.0}}
        value, variance, _ = spectra(PP, 60, 100, preselect=preselect, isr=False, **wide)
        return value.std(ddof=1) / variance.mean() ** 0.5

    assert scatter() == pytest.approx(1, abs=0.2)

    # The control takes the sum of the weights for a constant.
    add = EventCounter.add_weighted
    monkeypatch.setattr(
        EventCounter, "add_weighted", lambda self, counts, _: add(self, counts, None)
    )
    assert scatter() > 1.2
