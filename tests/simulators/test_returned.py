"""What a function may return, and what must stay the same from point to point."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from scanengine.simulators.protocol import Exact, Sums
from scanengine.simulators.returned import observables
from scanengine.spectra.columns import HEAD, BadOutput, Columns


def packed(first, second):
    columns = Columns.of(Exact(1, observables(first, ["a"])))
    return columns.pack(Exact(1, observables(second, ["a"])))[len(HEAD) :].tolist()


def spectrum(pt=(1, 2), **coords):
    return xr.DataArray([3, 4], {"pt": list(pt)}, "pt").assign_coords(coords)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (2, [2]),
        (np.float32(0.5), [0.5]),
        (Fraction(1, 4), [0.25]),
        ((1, True), [1, 1]),
        (np.arange(6).reshape(2, 3).T, [0, 3, 1, 4, 2, 5]),
        ({"z": 1, "b": [2, 3]}, [2, 3, 1]),
        (xr.Dataset({"s": spectrum(), "n": 7}), [7, 3, 4]),
        (np.ma.masked_less([1, 2], 2), [np.nan, 2]),
        (-np.inf, [-np.inf]),
    ],
)
def test_results_that_are_stored(result, expected):
    np.testing.assert_array_equal(packed(result, result), expected)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned None"),
        ({"y": [1, None]}, r"returned \[1, None\]"),
        ("1.5", "returned '1.5'"),
        ([], r"returned \[\]"),
        (np.array([1j]), "is complex"),
        ({"y": {"z": 1}}, "for 'y'"),
        ({1: 2}, "the key 1"),
        (spectrum().rename(pt="a"), "also a parameter"),
    ],
)
def test_results_that_are_refused(result, message):
    with pytest.raises((TypeError, ValueError), match=message):
        observables(result, ["a"])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (np.ones((2, 3)), np.ones((3, 2)), r"shape \(3, 2\), and not \(2, 3\)"),
        (np.ones((2, 3)), 1.0, r"shape \(\)"),
        (np.ones(3), 1.0, r"shape \(\)"),
        (spectrum(), spectrum(pt=(1, 3)), "other coordinates"),
        (spectrum(t=1), spectrum(t=2), "other coordinates"),
        (spectrum().assign_attrs(units="mb"), spectrum().assign_attrs(units="nb"), "or units"),
        (pd.Series({"u": 1, "v": 2}), pd.Series({"v": 2, "u": 1}), "other coordinates"),
        (pd.DataFrame({"u": [1], "v": 2}), pd.DataFrame({"v": [2], "u": 1}), "other coordinates"),
        (spectrum(), spectrum().rename(pt="eta"), "the dimensions"),
    ],
)
def test_points_must_agree_on_shapes_and_coordinates(first, second, message):
    with pytest.raises(BadOutput, match=message):
        packed(first, second)


def test_a_coordinate_may_repeat_a_parameter():
    assert packed(spectrum(a=1), spectrum(a=2)) == [3, 4]


def test_a_batch_of_events_must_still_be_finite():
    sums = Sums(1, {"y": np.nan})
    with pytest.raises(BadOutput, match="returned nan"):
        Columns.of(sums).pack(sums)


def test_the_old_numbers_of_rows_are_no_labels():
    assert packed(pd.Series([1, 2], [7, 3]), pd.Series([3, 4], [0, 5])) == [3, 4]


def test_dates_are_refused_rather_than_stored_as_integers():
    with pytest.raises(TypeError, match="'index' of 'y' holds times"):
        observables(pd.Series([1, 2], pd.date_range("2020-01-01", periods=2)), ["a"])
