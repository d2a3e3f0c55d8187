import numpy as np

from scanengine.analysis import predictive
from scanengine.inference.assembly import CommonError
from scanengine.inference.quantities import PROBABILITIES


def test_bands_that_are_made_a_few_bins_at_a_time_are_those_of_all(linear, monkeypatch):
    monkeypatch.setattr(predictive, "_BINS_AT_ONCE", 5)
    unit = linear.fit().unit
    size, is_absolute = np.linspace(0, 0.2, 12), np.arange(12) % 3 == 1
    reference = CommonError(size * ~is_absolute, size * is_absolute)
    found = predictive.predictive_bands(linear.emulator, reference, unit, np.random.default_rng(0))
    value, std = linear.emulator.predict(unit)
    np.testing.assert_allclose(found["parameter_quantiles"].T, np.quantile(value, PROBABILITIES, 0))
    width = np.diff(found["quantiles"][:, np.isin(PROBABILITIES, [0.16, 0.84])])[:, 0] / 2
    common = size**2 * np.where(is_absolute, 1, np.mean(value**2, axis=0))
    variance = value.var(axis=0) + std[0] ** 2 + common
    np.testing.assert_allclose(width, np.sqrt(variance), rtol=0.05)
