import pytest

from scanengine.measurements.covariance import combine
from scanengine.measurements.load import load_dataset
from scanengine.study.schema import make_study
from tests.measurements.by_hand import as_yaml


@pytest.fixture
def study_of(tmp_path):
    """A study in tmp_path with these observables."""

    def make(observables):
        settings = {
            "name": "test",
            "parameters": {"a": {"range": [0, 1]}},
            "simulator": {"kind": "tables"},
            "observables": observables,
        }
        return make_study(settings, tmp_path)

    return make


@pytest.fixture
def load(tmp_path, study_of):
    """The data set of a file's text, or of the settings' own `data`."""

    def load(text=None, name="table.csv", **settings):
        if text is not None:
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(study_of({"raa": {"data": name, **settings}}), "raa")

    return load


@pytest.fixture
def covariance(measure):
    def covariance(errors, settings=None, **table):
        text = as_yaml({"stat": 0.01} | errors, **table)
        return measure(text, name="t.yaml", errors=settings or {}).covariance

    return covariance


@pytest.fixture
def measure(load):
    return lambda *text, **settings: combine([load(*text, **settings)])
