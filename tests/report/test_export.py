import numpy as np
import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.formats.jetscape import read_covariance
from scanengine.measurements.covariance import combine
from scanengine.report.export import write
from scanengine.simulators.tables import Tables
from scanstore import open_group


def test_exported_tables_read_back_as_the_same_campaign(store, tmp_path):
    write(store, tmp_path)
    parameters = {name: {"range": [0, 1]} for name in "abc"}
    settings = {"name": "again", "seed": 1, "parameters": parameters}
    # The first study had to answer the same question about its constant global error.
    answer = {"errors": {"TAA": "full"}}
    settings["observables"] = dict.fromkeys(("line", "SUM_1", "aside"), answer)
    simulator = {"kind": "tables", "path": "."}
    campaign = Tables(scanengine.make_study(settings | {"simulator": simulator}, tmp_path)).load()
    predictions, data = open_group(store, "predictions"), open_group(store, "measurements")
    np.testing.assert_array_equal(campaign.design, open_group(store, "design")["value"])
    read = [campaign.observables[name] for name in ("line", "SUM_1", "aside", "lone")]
    for key in ("value", "error"):
        np.testing.assert_array_equal(np.hstack([getattr(p, key) for p in read]), predictions[key])
    measured = combine([prediction.data for prediction in read[:2]])
    np.testing.assert_array_equal(measured.value, data["value"][:8])
    np.testing.assert_allclose(measured.covariance, data["covariance"][:8, :8])
    matrix = read_covariance(tmp_path / "Covariance_line.dat")
    np.testing.assert_array_equal(matrix, data["covariance"][:4, :4])


@pytest.mark.parametrize("name", ["Design.dat", "Data_line.dat", "Covariance_line.dat"])
def test_export_overwrites_nothing(store, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write(store, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_export_needs_predictions(altered, tmp_path):
    with pytest.raises(InputError, match="no predictions yet"):
        write(altered(stages=1), tmp_path / "out")
