"""Groups that we encode are read alike by zarr, and those that zarr wrote are read alike by us."""

import json

import numpy as np
import pytest
import xarray as xr

from scanstore.encoding import decode
from scanstore.integrity import StoreDamaged
from scanstore.reading import load_groups
from scanstore.writer import writing


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    variables = {
        "wide": (("point", "bin"), rng.random((7, 40_000))[::-1]),
        "cube": (("a", "b", "c"), rng.random((3, 500, 301)).astype(">f4")),
        "gaps": ("point", [np.nan, 1, np.inf, 2, 3, 4, 5], {"units": "GeV", "at": np.int8(2)}),
        "flags": ("point", np.arange(7) > 3),
        "small": ("point", np.arange(7, dtype=np.uint8)),
        "complex": ("a", [1j, 2, 3]),
        "scalar": 2.5,
        "word": "é",
        "same": ("point", ["grid"] * 7),
        "empty": (("none", "a"), np.empty((0, 3))),
    }
    coords = {
        "point": np.arange(7),
        "a": ["x", "", "π long"],
        "day": ("a", np.array(["2020-01-01", "2021-05-03", "2022-01-01"], "datetime64[ns]")),
        "lag": ("a", np.array([1, 2, 30], "timedelta64[s]")),
        "apart": ("own", [1.0, 2.0]),
    }
    return xr.Dataset(variables, coords, {"sizes": [1, 2], "name": "all kinds"})


@pytest.mark.parametrize("group", ["design", "a/b"])
def test_zarr_reads_what_we_write(tmp_path, data, group):
    with writing(store := tmp_path / "s.zarr") as writer:
        writer.commit({group: data})
    assert len(list((store / group).glob("*/c.*"))) > len(data.variables) + 2, "some are split"
    theirs = xr.open_dataset(store, engine="zarr", group=group, consolidated=False).load()
    xr.testing.assert_identical(theirs, data)
    xr.testing.assert_identical(load_groups(store, [group])[group], theirs)
    (store / group / "gaps/c.0").unlink()
    with pytest.raises(StoreDamaged):
        load_groups(store, [group])


def test_we_read_what_zarr_writes(tmp_path, data):
    data = (
        data.drop_vars(["word", "same"])
        .assign_coords(a=[1, 2, 3])
        .assign(unwritten=("b", np.zeros(500)))
    )
    data["unwritten"] *= np.nan
    keys = {
        name: {"chunk_key_encoding": {"name": "default", "separator": "."}}
        for name in data.variables
    }
    data.to_zarr(tmp_path / "g", zarr_format=3, consolidated=False, encoding=keys)
    files = {
        str(f.relative_to(tmp_path)): f.read_bytes() for f in tmp_path.rglob("*") if f.is_file()
    }
    nodes = {k.rpartition("/")[0]: json.loads(v) for k, v in files.items() if k.endswith(".json")}
    xr.testing.assert_identical(decode(nodes, "g", nodes.keys() - {"g"}, files.get), data)
