"""A row that lacks the systematic error which the other rows have."""

import json
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scanengine.errors import InputError
from scanengine.formats import yaml_loader
from scanengine.formats.measurement import read_series
from scanengine.measurements.covariance import combine
from scanengine.measurements.entry import ObservableEntry
from scanengine.measurements.load import to_dataset
from tests.measurements.by_hand import FORMATS, STAT, Y, as_yaml, readings, smooth

ASKED = "no systematic error in row 1 "
WITHOUT = STAT + smooth(np.array([0.05, 0, 0.05]))


def absent(errors):
    """A YAML table that does not list the errors which are None."""
    table = json.loads(as_yaml(errors))
    for row in table["dependent_variables"][0]["values"]:
        row["errors"] = [error for error in row["errors"] if error["symerror"] is not None]
    return json.dumps(table)


TABLES = [(name, write, cell) for name, write in FORMATS.items() for cell in ("", "-")]
TABLES.append(("t.yaml", absent, None))


@pytest.mark.parametrize(("name", "write", "cell"), TABLES)
def test_a_blank_is_asked_about_and_each_answer_works(load, measure, name, write, cell):
    text = write({"stat": 0.01, "sys": [0.05, cell, 0.05]})
    with pytest.raises(InputError, match=ASKED) as refusal:
        load(text, name=name, errors={"remarks": "ignore"})
    assert_allclose(
        readings(lambda own: measure(text, name=name, errors=own).covariance), [WITHOUT]
    )
    line = re.search(r"data_rows: .*", str(refusal.value))[0]
    assert_allclose(load(text, name=name, **yaml_loader.load(line)).value, Y[[0, 2]])
    assert not load(text, name=name, x_range=[30, 40]).warnings
    assert ASKED in load(text, name=name, fit=False).warnings[0]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("zero", [0, "0%"])
def test_a_written_zero_is_believed(measure, name, zero):
    text = FORMATS[name]({"stat": 0.01, "sys": [0.05, zero, 0.05]})
    assert_allclose(measure(text, name=name).covariance, WITHOUT)


def test_only_some_sources_may_be_absent(measure):
    errors = {"stat": 0.01, "sys,fit": [0.05, None, 0.05], "sys,tracking": 0.02}
    assert_allclose(measure(absent(errors), name="t.yaml").covariance, WITHOUT + smooth(0.02))
    with pytest.raises(InputError, match=ASKED):
        measure(absent(errors | {"sys,tracking": [0.02, None, 0.02]}), name="t.yaml")
    with pytest.raises(InputError, match=ASKED):
        measure(absent(errors), name="t.yaml", errors={"sys,tracking": "ignore"})


def test_the_rows_to_keep_are_among_those_kept_already(load):
    with pytest.raises(InputError, match=r'data_rows: \["2:3"\]'):
        load(absent({"stat": 0.01, "sys": [0.05, None, 0.05]}), name="t.yaml", data_rows="1:")


def test_a_root_file_cannot_tell_a_blank_from_zero(study_of, tmp_path):
    # uproot cannot write HEPData's graphs, so the numbers of a histogram come from YAML.
    (tmp_path / "t.yaml").write_text(as_yaml({"stat": 0.01, "sys": [0.05, 0, 0.05]}))
    (series,) = read_series(tmp_path / "t.yaml")

    def ask(own):
        entry = ObservableEntry.of(study_of({"raa": {"data": "t.root", "errors": own}}), "raa")
        return combine([to_dataset(entry, series, tmp_path / "t.root", "t.root")]).covariance

    assert_allclose(readings(ask), [WITHOUT])
