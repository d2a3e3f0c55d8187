"""A store reads the same from a zip file or a URL, and converts to netCDF whole."""

import io
import json
import pickle
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray as xr

import scanengine
import scanstore
from scanengine import InputError
from scanstore.writer import writing

FIXTURE = Path(__file__).parent / "fixtures/format-1.zip"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    shutil.unpack_archive(FIXTURE, folder)
    return folder / "old.zarr"


@pytest.fixture(params=["zip", "flat zip", "chained", "memory", "zip in memory", "http", "file"])
def address(request, store, tmp_path):
    memory = fsspec.filesystem("memory")
    if request.param == "http":
        handler = partial(SimpleHTTPRequestHandler, directory=store.parent)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}/old.zarr/"
            server.shutdown()
    elif "memory" in request.param:
        source, name = (FIXTURE, "old.zip") if "zip" in request.param else (store, "old.zarr")
        memory.put(str(source), f"/remote/{name}", recursive=True)
        yield f"memory://remote/{name}"
        memory.rm("/remote", recursive=True)
    elif request.param == "file":
        yield Path(shutil.copy(FIXTURE, tmp_path / "my paper [1].zip")).as_uri()
    elif request.param == "flat zip":
        yield shutil.make_archive(tmp_path / "run [1]", "zip", store)
    else:
        yield FIXTURE if request.param == "zip" else f"zip://old.zarr::{FIXTURE}"


def test_it_reads_as_the_folder_does(store, address):
    remote = pickle.loads(pickle.dumps(scanstore.open_group(address, "posterior")))
    xr.testing.assert_identical(remote, scanstore.open_group(store, "posterior"))
    assert scanstore.open_tree(address).groups == scanstore.open_tree(store).groups
    both = store, address
    xr.testing.assert_identical(*(scanstore.point_batches(each, 5, "AA") for each in both))
    np.testing.assert_equal(*(scanengine.load_emulator(each).predict([[0.5]]) for each in both))


def test_the_commands_take_a_zip(store, tmp_path):
    packed = shutil.copy(FIXTURE, tmp_path / "paper.zip")
    ours, theirs = scanengine.status(packed), scanengine.status(store)
    assert (ours.batches, ours.warnings) == (theirs.batches, theirs.warnings)
    assert scanengine.log_posterior(packed)([0.5]) == scanengine.log_posterior(store)([0.5])
    assert scanengine.write_report(packed) == tmp_path / "paper-report/index.html"
    for place in (packed, "memory://new.zarr"):
        with pytest.raises(InputError, match="can only be read"):
            scanengine.submit(store.parent / "study.yaml", place)


def test_a_lost_chunk_is_an_error_and_not_nan(tmp_path):
    with writing(tmp_path / "s.zarr") as writer:
        writer.commit({"group": xr.Dataset({"value": ("x", [1.0, 2.0])})})
    (tmp_path / "s.zarr/group/value/c.0").unlink()
    packed = shutil.make_archive(tmp_path / "s", "zip", tmp_path / "s.zarr")
    with pytest.raises(scanstore.StoreError, match="missing or damaged"):
        scanstore.open_group(packed, "group").load()


def test_a_zip_is_checked_by_its_table_of_contents(tmp_path):
    with writing(tmp_path / "s.zarr") as writer:
        writer.commit({"group": xr.Dataset(dict.fromkeys("ab", ("x", [1.0, 2.0])))})
    pack = partial(shutil.make_archive, tmp_path / "s", "zip", tmp_path, "s.zarr")
    assert scanstore.damaged(pack()) == []
    (tmp_path / "s.zarr/group/a/c.0").unlink()
    chunk = tmp_path / "s.zarr/group/b/c.0"
    chunk.write_bytes(chunk.read_bytes()[::-1])
    assert sorted(scanstore.damaged(pack())) == ["group/a/c.0", "group/b/c.0"]


def test_the_link_to_a_zip_may_have_a_query(store):
    class Ranges(SimpleHTTPRequestHandler):
        def send_head(self):
            content = FIXTURE.read_bytes()
            start, end = self.headers.get("Range", f"=0-{len(content)}").split("=")[1].split("-")
            part = content[int(start) : int(end) + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", len(part))
            self.end_headers()
            return io.BytesIO(part)

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{server.server_port}/old.zip?download=1"
        try:
            design = scanstore.open_group(link, "design").load()
        finally:
            server.shutdown()
    xr.testing.assert_identical(design, scanstore.open_group(store, "design"))


def test_what_is_not_one_store_is_named(store, tmp_path):
    (tmp_path / "text.zip").write_text("not a zip")
    for name in ("a.zarr", "b.zarr"):
        (tmp_path / "two" / name).mkdir(parents=True)
        shutil.copy(store / "zarr.json", tmp_path / "two" / name)
    for address, words in {
        tmp_path / "text.zip": "not a zip file",
        tmp_path / "none.zip": "no store here",
        shutil.make_archive(tmp_path / "two", "zip", tmp_path / "two"): "a.zarr and b.zarr",
        "memory://nothing.zarr": "not a scanengine store",
        "nonsense://x.zarr": "Protocol not known",
    }.items():
        with pytest.raises(InputError, match=words):
            scanengine.status(address)


def test_netcdf_holds_every_array_and_replaces_no_file(store, tmp_path):
    file, tree = scanengine.export(store, tmp_path / "old.nc"), scanstore.open_tree(store)
    with xr.open_datatree(file, engine="h5netcdf") as copy:
        assert set(copy.groups) == set(tree.groups)
        for node in tree.subtree:
            assert set(copy[node.path].coords) == set(node.coords)
            for name, variable in node.variables.items():
                np.testing.assert_equal(
                    copy[node.path][name].values.tolist(), variable.values.tolist()
                )
        assert json.loads(copy.attrs["study"]) == tree.attrs["study"]
    with pytest.raises(InputError, match="already exists"):
        scanengine.export(store, file)
    assert list(tmp_path.iterdir()) == [file]
    with pytest.raises(InputError, match="cannot be read as a store"):
        scanengine.status(file)
