"""Stores of every released format must open whole. Never remake a fixture; add one.

Each zip holds a store, the made-up study that it came from, and `expected.json`, which the version
that wrote the store recorded with `contents`. Those of format 1 were written by release 0.1.0.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import scanengine
import scanstore

FIXTURES = Path(__file__).parent / "fixtures"


def contents(store):
    """Each array's shape, with its text or a sum that depends on the order of its numbers."""
    found = {}
    for node in scanstore.open_tree(store).subtree:
        for name, variable in node.to_dataset(inherit=False).variables.items():
            values = variable.to_numpy().ravel()
            if values.dtype.kind in "biuf":
                summary = np.nan_to_num(values, nan=-7, posinf=7) @ np.sqrt(
                    1 + np.arange(values.size)
                )
            else:
                summary = "|".join(values.tolist())
            found[f"{node.path}/{name} {variable.shape}"] = summary
    return found


def open_whole(fixture, folder):
    shutil.unpack_archive(FIXTURES / f"{fixture}.zip", folder)
    store, expected = folder / "old.zarr", json.loads((folder / "expected.json").read_text())
    assert contents(store) == pytest.approx(expected["contents"])
    emulator = scanengine.load_emulator(store)
    predicted = emulator.predict([[0.5] * emulator.n_features_in_], return_std=True)
    np.testing.assert_allclose(predicted, expected["at_one_half"], rtol=1e-6)
    assert "twice" in scanengine.write_report(store).read_text()
    return store, folder / "study.yaml"


@pytest.mark.parametrize("origin", ["campaign", "generator"])
def test_a_released_store_opens_reports_and_converts(origin, tmp_path):
    store, study = open_whole(f"format-1-{origin}", tmp_path)
    assert scanengine.status(store).state == "done"

    def simulated():
        kept = ("/design/value", "/predictions/value", "/batches", "/media")
        return {name: value for name, value in contents(store).items() if name.startswith(kept)}

    before = simulated()
    assert scanengine.submit(study, until="simulate", workers=1, quiet=True).state == "done"
    assert scanstore.attributes(store)["format_version"] == scanstore.FORMAT_VERSION
    assert len(before) >= 2 and simulated() == pytest.approx(before)


@pytest.mark.parametrize("version", range(1, scanstore.FORMAT_VERSION + 1))
def test_a_python_simulators_old_store_opens_reports_and_grows(version, tmp_path):
    store, study = open_whole(f"format-{version}", tmp_path)
    assert scanengine.status(store).batches == {"done": 107, "failed": 1, "left": 0, "total": 108}

    kept = scanstore.point_batches(store, 5, "AA").to_numpy()
    study.write_text(study.read_text().replace("batches: 4", "batches: 5"))
    assert scanengine.submit(study, until="simulate", workers=1, quiet=True).batches["done"] == 134
    np.testing.assert_array_equal(scanstore.point_batches(store, 5, "AA")[:, :4], kept)
