import json
import os
import threading
import time

import numpy as np
import pytest
import xarray as xr

import scanstore
from scanstore import lock
from scanstore.batches import BatchTable
from scanstore.checked import CheckedStore
from scanstore.layout import StoreBusy, run_folder, write_note
from scanstore.writer import writing


@pytest.fixture
def store(tmp_path):
    return tmp_path / "a.zarr"


def table(writer, shape, columns=5):
    if not writer.has("batches"):
        writer.commit({"batches": xr.Dataset(attrs={"system": "model"})})
    return BatchTable(writer, "batches", shape, columns)


def test_a_batch_counts_once_and_one_not_run_is_nan(store):
    with writing(store) as writer:
        batches = table(writer, (3, 1, 4))
        for _ in range(2):
            batches.put((1, 0, 2), np.zeros(5))
            batches.flush()
        table(writer, (4, 1, 600))
    sums = xr.open_datatree(store, engine="zarr")["batches/sums"].to_numpy()
    assert sums.shape == (4, 1, 600, 5)
    assert (sums[1, 0, 2] == 0).all() and np.isfinite(sums).sum() == 5


@pytest.mark.parametrize("shape", [(50, 1, 2000), (10_000, 1, 10), (500, 20, 10), (7, 3, 5000)])
@pytest.mark.parametrize("columns", [5, 10_000])
def test_a_file_holds_over_a_hundred_batches(store, shape, columns):
    with writing(store) as writer:
        assert len(list(table(writer, shape, columns).regions())) <= np.prod(shape) / 105


def test_a_chunk_of_a_million_bins_stays_small(store):
    with writing(store) as writer:
        assert np.prod(table(writer, (10, 1, 2), 1_000_000).chunks) <= 4


def test_one_point_of_a_million_batches_reads_only_its_chunks(store, monkeypatch):
    with writing(store) as writer:
        batches = table(writer, (500, 1, 2000))
        batches.put((7, 0, 1999), np.ones(5))
        batches.flush()
    read, get = [], CheckedStore.read
    monkeypatch.setattr(CheckedStore, "read", lambda s, key: read.append(key) or get(s, key))
    assert scanstore.point_batches(store, 7).sum() == 5
    assert sorted(key for key in read if "sums/c" in key) == [
        f"batches/sums/c.7.0.{i}.0" for i in range(4)
    ]


def test_an_open_reader_outlives_growth_and_withdrawal(store):
    def design(points):
        return xr.Dataset(
            {"value": (("point", "parameter"), np.arange(points * 2.0).reshape(-1, 2))}
        )

    with writing(store) as writer:
        writer.commit(
            {"design": design(3), "a/b": xr.Dataset({"x": ("n", [1.0])}), "ab": design(1)}
        )
        reader = xr.open_datatree(store, engine="zarr")
        writer.commit({"design": design(300)})
        writer.withdraw(["a"])
    np.testing.assert_array_equal(reader["design/value"], design(3)["value"])
    assert reader["a/b/x"].isnull().all()
    assert sorted(scanstore.open_tree(store).groups) == ["/", "/ab", "/design"]


def test_other_folders_and_newer_formats_are_refused_untouched(store):
    store.mkdir()
    (store / "thesis.tex").touch()
    with pytest.raises(scanstore.StoreError, match="not a scanengine store"), writing(store):
        pass
    assert not run_folder(store).exists()
    (store / "zarr.json").write_text(json.dumps({"attributes": {"format_version": 99}}))
    with pytest.raises(scanstore.StoreError, match=r"format 99.*Upgrade"):
        scanstore.open_tree(store)


def test_a_driver_on_another_node_holds_the_store_only_while_it_lives(store, monkeypatch):
    """No flock is held here, as on a file system that keeps locks to one node."""
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 2.0)
    run_folder(store).mkdir()
    write_note(store, "lease", {"host": "node17", "pid": 4, "token": "theirs"})
    dead = threading.Event()

    def beat():
        while not dead.wait(0.05):
            os.utime(run_folder(store) / "lease.json")

    threading.Thread(target=beat, daemon=True).start()
    with pytest.raises(StoreBusy, match="process 4 on node17"), writing(store):
        pass
    dead.set()
    time.sleep(0.1)
    with writing(store) as writer:
        assert lock.holder(store)["pid"] == os.getpid()
        write_note(store, "lease", {"host": "node18", "pid": 5, "token": "later"})
        with pytest.raises(StoreBusy, match="node18"):
            writer.commit(note="from a driver that was taken for dead")
