import numpy as np
import pytest

from scanengine.simulators.protocol import Sums
from scanengine.spectra.allocation import allocate
from scanengine.spectra.columns import Columns
from scanengine.spectra.merge import merge, ratio

SIGMA, RATE, EVENTS = np.array([5.0, 0.5]), np.array([0.2, 3.0]), 50


def batches(rng, count, columns):
    """Each event puts a Poisson number into bin 0, and twice that into bin 1."""
    rows = np.empty((2, count, len(columns.labels)))
    for stratum, number in np.ndindex(2, count):
        found = rng.poisson(RATE[stratum], EVENTS)[:, None] * [1, 2]
        sums = Sums(EVENTS, {"h": found.sum(0)}, {"h": (found**2).sum(0)}, None, SIGMA[stratum])
        rows[stratum, number] = columns.pack(sums)
    return rows


@pytest.mark.parametrize("squares", [True, False])
def test_value_and_covariance_match_the_closed_form(squares):
    columns = Columns({"h": 2}, squares)
    rows = batches(np.random.default_rng(1), 800, columns)
    rows[1, 400:] = np.nan  # not run: must not count as empty
    spectrum = merge(rows, columns, covariance=True)
    variance = np.sum(SIGMA**2 * RATE / (EVENTS * np.array([800, 400])))
    assert spectrum.events == 1200 * EVENTS
    np.testing.assert_allclose(spectrum.covariance, variance * np.outer([1, 2], [1, 2]), rtol=0.12)
    assert abs(spectrum.value[0] - SIGMA @ RATE) < 4 * variance**0.5
    assert abs(spectrum.value[0] - SIGMA @ (RATE * [1, 0.5])) > 20 * variance**0.5


def test_sums_are_merged_before_they_are_divided():
    columns = Columns({"h": 1}, False)
    parts = [Sums(10, {"h": [4]}, None, 2.0, 3.0), Sums(30, {"h": [1]}, None, 8.0, 7.0)]
    spectrum = merge(np.array([[columns.pack(part) for part in parts]]), columns)
    assert spectrum.value == pytest.approx((10 * 3 + 30 * 7) / 40 * 5 / 10)


def test_what_is_unknown_is_nan():
    columns = Columns({"h": 2}, False)
    rows = batches(np.random.default_rng(1), 1, columns)
    assert np.isnan(merge(rows, columns).variance).all()
    rows[0] = np.nan
    assert np.isnan(merge(rows, columns).value).all()
    value, error = ratio(np.array([1.0, 1.0]), np.array([4.0, 4.0]), np.array([4.0, 0.0]))
    np.testing.assert_array_equal([value, error], [[0.25, np.nan], [0.5, np.nan]])


def test_allocation_comes_close_to_the_least_variance_per_cost():
    variance, cost = np.array([[100.0, 0], [1, 8], [0, 0.5], [0, 0]]), np.array([1.0, 4, 9, 1])
    events = allocate(variance, cost, 1000)

    def figure(n):
        return (variance.sum(axis=1) / n).sum() * (cost @ n)

    best = np.sqrt(variance.sum(axis=1) * cost).sum() ** 2  # Cauchy-Schwarz
    assert events.sum() == 4000 and events.min() > 0
    assert best <= figure(events) < 1.15 * best < figure(np.full(4, 1000)) / 3


@pytest.mark.parametrize(("squares", "count"), [(True, 5), (True, 20), (False, 20)])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_noise_of_a_cross_section_counts_once(squares, count, weighted):
    """It is stated with 30% noise of its own, or it is the mean weight and cancels."""
    columns, rng, found = Columns({"h": 2}, squares), np.random.default_rng(2), []
    for _ in range(400):
        weight = rng.exponential(size=(count, EVENTS)) if weighted else np.ones((count, EVENTS))
        counts = weight[..., None] * rng.poisson(3, (count, EVENTS, 2))
        sigma = weight.mean(axis=1) if weighted else rng.normal(1, 0.3, count)
        head = [np.full(count, EVENTS), weight.sum(axis=1), sigma, np.ones(count)]
        rows = np.column_stack([*head, counts.sum(axis=1), *[(counts**2).sum(axis=1)] * squares])
        found.append(merge(rows[None], columns, covariance=True))
    actual = np.cov([each.value for each in found], rowvar=False)
    stated = np.mean([each.covariance for each in found], axis=0)
    np.testing.assert_allclose(np.diag(stated), np.diag(actual), rtol=0.25)  # 3.5 standard errors
    if not weighted:
        assert stated[0, 1] == pytest.approx(actual[0, 1], rel=0.25)
        assert actual[0, 0] > 5 * 3 / (count * EVENTS)  # The counts alone explain little of it.


def test_a_spectrum_per_event_gains_no_noise_from_a_roulette():
    """A tenth of the events have an entry, and of the others one in fifty goes on."""
    rng, found = np.random.default_rng(3), {True: [], False: []}
    for _ in range(400):
        has_entry = rng.random(1000) < 0.1
        d = np.where(has_entry, 1.0, 50.0 * (rng.random(1000) < 0.02))
        n = has_entry * d
        rows = np.array([[[1000, 1000, 2, 1, n.sum(), n @ n, d.sum(), d @ d, n @ d]]])
        for per_event, own in found.items():
            spectrum = merge(rows, Columns({"h": 1}, True, ("h",), per_event=("h",) * per_event))
            own.append((spectrum.value[0], spectrum.variance[0]))
    (value, variance), binomial = np.transpose(found[True]), np.sqrt(0.1 * 0.9 / 1000)
    assert value.mean() == pytest.approx(0.1, abs=3 * binomial / 20)
    assert value.std() == pytest.approx(binomial, rel=0.11)
    assert np.sqrt(variance.mean()) == pytest.approx(binomial, rel=0.01)
    assert np.transpose(found[False])[0].std() > 2 * binomial
