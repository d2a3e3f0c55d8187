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


def _there_and_back(folder, observables):
    """Export a study of two tables, and return its covariance and a study of the export."""
    (folder / "d.csv").write_text("x,y,stat,sys,JES up\n1,2,.1,.2,.1\n2,3,.1,.3,.2\n4,5,.2,.1,.4")
    np.savetxt(folder / "matrix.dat", 0.01 + 0.03 * np.eye(3))
    a = np.linspace(0, 1, 8)[:, None]
    predictions = {name: {"value": a * [1, 2, 4], "x": [1, 2, 4]} for name in observables}
    settings = {"name": "s", "seed": 1, "parameters": {"a": {"range": [0, 1]}}}
    first = {
        "simulator": {"kind": "arrays", "design": a, "predictions": predictions},
        "observables": {name: {"data": "d.csv", **own} for name, own in observables.items()},
    }
    study = scanengine.make_study(settings | first, folder)
    scanengine.submit(study, until="simulate", workers=1, quiet=True)
    write(folder / "s.zarr", folder / "out")

    def again(**more):
        study = settings | {"simulator": {"kind": "tables", "path": "out"}, "observables": more}
        read = Tables(scanengine.make_study(study, folder)).load().observables
        return combine([read[name].data for name in observables]).covariance

    return open_group(folder / "s.zarr", "measurements")["covariance"].values, again


def test_treatments_survive_the_export(tmp_path):
    jes = {"JES up": {"shared": "jes", "length": 0.7}}
    errors = [{"sys": "uncorrelated", **jes}, {"sys": {"length": 0.5, "exponent": 1}, **jes}]
    stored, again = _there_and_back(
        tmp_path, {"p": {"errors": errors[0]}, "q": {"errors": errors[1]}}
    )
    assert stored[0, 3] > 0
    np.testing.assert_allclose(again(), stored)
    changed = again(p={"errors": {"sy*": "full"}})
    assert changed[0, 1] - stored[0, 1] == pytest.approx(0.2 * 0.3)
    table = tmp_path / "out/Data_q.dat"
    table.write_text(table.read_text().replace("exponent 1.0", "exponent 3"))
    with pytest.raises(InputError, match="treatment cannot be read"):
        again()


def test_a_supplied_matrix_is_asked_for_after_the_export(tmp_path):
    own = {"covariance": "matrix.dat", "errors": {"JES up": "full"}}
    stored, again = _there_and_back(tmp_path, {"p": own})
    with pytest.raises(InputError, match=r"Covariance_p\.dat"):
        again()
    np.testing.assert_allclose(again(p={"covariance": "out/Covariance_p.dat"}), stored)


@pytest.mark.parametrize("name", ["Design.dat", "Data_line.dat", "Covariance_line.dat"])
def test_export_overwrites_nothing(store, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write(store, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_export_needs_predictions(altered, tmp_path):
    with pytest.raises(InputError, match="no predictions yet"):
        write(altered(stages=1), tmp_path / "out")
