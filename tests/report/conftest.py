import json
import shutil

import numpy as np
import pytest

import scanengine
from scanengine.report.page import write
from scanstore.writer import writing

MODEL = """
import numpy as np

def simulate(params, events, rng):
    if params["a"] > 0.94:
        raise RuntimeError("<b>too steep</b>")
    x = np.arange(1, 5)
    line = params["a"] + params["b"] * x + rng.normal(size=4) / events**0.5
    return {"line": line, "=SUM(1)": params["a"] * x + 0.01 * rng.normal(size=4), "lone": line[:1],
            "aside": line / 2}
"""

DATA = {"line": [0.9, 1.4, 1.9, 2.4], "slope": [0.4, 0.8, 1.2, 1.6]}
FULL = {"errors": {"TAA": "full"}}  # It is one number, and not one fraction of the values.

STUDY = {
    "name": "line",
    "seed": 3,
    "parameters": {
        "a": {"range": [0, 1], "label": "<script>document.title='run'</script> & 5% \\input{x}"},
        "b": {"range": [0.1, 1], "scale": "log", "label": "$\\frac{b$"},
        "c": {"range": [0, 1], "prior": {"fixed": 0.5}, "label": "=1+1"},
    },
    "derived": {"total": "a + b"},
    "design": {"points": 17, "verify": True},
    "simulator": {"kind": "python", "function": "model.py:simulate"},
    "sampling": {"batches": 4, "events": 2500},
    "observables": {
        "line": {"data": "line.csv", "group": "first", **FULL},
        "=SUM(1)": {"data": "slope.csv", "group": "second", **FULL},
        "aside": {"data": "slope.csv", "fit": False, **FULL},
    },
    "closure": {
        "kernels": ["rbf+white"],
        "n_pc": [2, 3],
        "replicas": 2,
        "groups": "all",
        "fractions": 0.5,
        "noise": 0.05,
    },
    "analyses": {
        "variants": {"lengths": 0},
        "bands": {
            "ray": {
                "formula": "a + b * t * s",
                "x": "t",
                "range": [1, 9],
                "points": 5,
                "at": {"s": 1},
                "published": [{"label": "@them", "x": 2, "y": 1.5, "error": 0.2}],
            }
        },
    },
    "posterior": {"chains": 2, "ess": 500},
}


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A finished study with awkward names, a failed point and an observable without data."""
    folder = tmp_path_factory.mktemp("line")
    (folder / "model.py").write_text(MODEL)
    for name, values in DATA.items():
        rows = [f"{x},{y},0.1,0.05,0.02" for x, y in enumerate(values, 1)]
        (folder / f"{name}.csv").write_text("\n".join(["x,y,stat,sys,TAA", *rows]))
    (folder / "study.yaml").write_text(json.dumps(STUDY))
    scanengine.submit(folder / "study.yaml", workers=1, quiet=True)
    return folder / "line.zarr"


@pytest.fixture(scope="session")
def rival(tmp_path_factory):
    """One parameter, fitted to the same data from arrays, with a discrepancy term."""
    folder, a, x = tmp_path_factory.mktemp("rival"), np.linspace(0, 1, 12)[:, None], np.arange(1, 5)
    predictions = {
        name: {"value": a * x, "x": x, "data": DATA[file], "data_error": np.full(4, 0.1)}
        for name, file in (("line", "line"), ("=SUM(1)", "slope"))
    }
    settings = {
        "name": "rival",
        "seed": 1,
        "parameters": {"a": {"range": [0, 1]}},
        "simulator": {"kind": "arrays", "design": a, "predictions": predictions},
        "closure": {"kernels": "rbf+white", "n_pc": 1, "replicas": 0},
        "posterior": STUDY["posterior"],
        "discrepancy": True,
    }
    scanengine.submit(scanengine.make_study(settings, folder), workers=1, quiet=True)
    return folder / "rival.zarr"


@pytest.fixture(scope="session")
def comparison(store, rival, tmp_path_factory):
    return write([store, rival], tmp_path_factory.mktemp("comparison")).parent


@pytest.fixture(scope="session")
def report(store, tmp_path_factory):
    return write([store], tmp_path_factory.mktemp("report")).parent


@pytest.fixture
def altered(store, tmp_path):
    """Makes a copy of the store with only its first stages, or with some groups replaced."""

    def alter(stages=None, groups=None, without=()):
        copy = shutil.copytree(store, tmp_path / "copy.zarr")
        with writing(copy) as writer:
            records = writer.attributes["stages"]
            kept = dict(list(records.items())[:stages])
            gone = [group for stage in records.keys() - kept for group in records[stage]["groups"]]
            writer.withdraw([*gone, *without, *(groups or {})], stages=kept)
            writer.commit(groups)
        return copy

    return alter
