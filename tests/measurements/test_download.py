import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest

import scanengine
import scanstore
from scanengine.errors import InputError
from scanengine.formats.hepdata import request
from scanengine.formats.hepdata.common import choose_table
from scanengine.inputs import load_inputs
from scanengine.measurements import labels, sources
from scanengine.pipeline.pins import pinned_versions

TABLE = """\
independent_variables: [{header: {name: PT}, values: [{value: 10}]}]
dependent_variables: [{header: {name: RAA}, values: [{value: %d, errors: [{symerror: 0.1}]}]}]
"""
NAMES = ["Table 1", "Table 11", "Table 1 1", "Figure 2a", "Figure 2A", "Figure 3", "Figure 3/2"]
NAMES += ["Figure 3_2", "../a+b?c#d", r"$R_{AA}$ vs $p_\mathrm{T}$", "Cut", "Global"]
WANTED = {"hepdata": "ins123", "table": "Table 1"}


class HEPData(BaseHTTPRequestHandler):
    """HEPData's URLs. A table's value is 100 times its version, plus its place in NAMES."""

    def do_GET(self):
        server, path = self.server, unquote(self.path)
        if path.startswith("/record/ins123?format=json"):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"record": {"data_abstract": server.comment}}).encode())
            return
        name, version, form = re.fullmatch(r".*?ins123/(.*?)(?:/(\d+))?/(\w+)", path).groups()
        version = int(version or server.latest)
        server.asked.append(path)
        self.send_response(server.statuses.pop(0) if server.statuses else 200)
        self.send_header("Retry-After", server.retry_after)
        body = "<html><title>Converter error</title></html>"
        if name in NAMES and version <= server.latest:
            body = TABLE % (100 * version + NAMES.index(name))
            if form == "csv":
                body = "#: description: RAA." + " A global error is 5%." * (name == "Global")
            if server.states_version:
                file = f"HEPData-ins123-v{version}-Table.{form}"
                self.send_header("Content-Disposition", f"attachment; filename={file}")
        self.send_header("Content-Length", str(len(body) + 50 * (name == "Cut")))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), HEPData) as server:
        server.asked, server.cache, server.statuses = [], tmp_path / "the cache", []
        server.latest, server.states_version, server.retry_after = 3, True, ""
        server.comment = "The RAA is 0.30 +- 0.01 (stat) +- 0.02 (syst) +- 0.03 (global)."
        monkeypatch.setenv("SCAN_HEPDATA_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("SCAN_HEPDATA_CACHE", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(request, "PAUSES_SECONDS", (0, 0, 0))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def study(tmp_path, study_of):
    """A campaign whose observables 'one' and 'two' have the given tables of the record."""
    (tmp_path / "design.csv").write_text("a\n0.1\n0.9\n")
    (tmp_path / "predictions.csv").write_text("one,two\n1,1\n2,2\n")
    return lambda **tables: study_of({k: {"data": WANTED | v} for k, v in tables.items()})


def values(study):
    return [data.value[0] for data in load_inputs(study).data.values()]


def test_a_version_is_fetched_once(load, server):
    loaded = load(data=WANTED)
    assert (loaded.value, loaded.origin) == (300, "HEPData ins123 v3, Table 1")
    server.asked.clear()
    assert load(data={**WANTED, "version": 3}).value == 300
    assert server.asked == []


@pytest.mark.parametrize("version", [None, 2])
def test_names_that_are_nearly_alike_stay_apart(load, server, version):
    for number, name in [*enumerate(NAMES[:10])] * 2:
        data = load(data={**WANTED, "table": name, "version": version})
        assert data.value == 100 * (version or 3) + number
    assert [path.name for path in server.cache.iterdir()] == ["ins123"]


def test_the_comment_of_a_record_comes_with_its_tables(load, server):
    server.comment = "RHIC. A normalisation uncertainty of 4% is not included in the tables."
    with pytest.raises(InputError, match="may not apply to this column"):
        load(data=WANTED)
    assert load(data=WANTED, errors={"global (record)": "full"}).sources[-1].shift == 12


def test_a_file_of_several_tables_keeps_their_names_apart(tmp_path):
    tables = dict(zip(NAMES, NAMES, strict=True))
    assert [choose_table(tmp_path, tables, name) for name in NAMES] == NAMES
    assert choose_table(tmp_path, tables, "table11") == "Table 11"
    with pytest.raises(InputError, match="has no 'Table 1 1'"):
        choose_table(tmp_path, {"Table 11": None}, "Table 1 1")


def test_a_record_has_one_version_whatever_the_cache_holds(study):
    assert values(study(one={"version": 1}, two={"table": "Table 11"})) == [100, 101]
    assert values(study(one={}, two={"table": "Figure 3/2"})) == [300, 306]
    with pytest.raises(InputError, match="have the versions 1, 2"):
        values(study(one={"version": 1}, two={"version": 2}))


def test_a_store_keeps_its_version_and_takes_up_a_new_covariance(
    study, server, tmp_path, monkeypatch
):
    def submit(until="simulate", **tables):
        store = scanengine.submit(study(**tables), until=until, workers=1, quiet=True).store
        return until == "simulate" and scanstore.open_group(store, "measurements").load()

    submit("design", one={})
    server.latest = 4
    monkeypatch.setenv("SCAN_HEPDATA_CACHE", str(tmp_path / "another cache"))
    assert submit(one={}, two={"table": "Table 11"})["value"].values.tolist() == [300, 301]
    assert submit(one={"version": 4})["treatment"] == "uncorrelated"
    # Only the rules change here, as they do in a new release.
    monkeypatch.setattr(sources, "kind_of", lambda _: labels.kind_of("global"))
    stored = submit(one={"version": 4})
    assert (stored["value"][0], stored["treatment"]) == (400, "full")

    index = tmp_path / "test.zarr/zarr.json"
    old = json.loads(index.read_text())
    old["attributes"]["study"]["observables"]["one"]["data"]["version"] = None  # as in 0.1.0
    index.write_text(json.dumps(old))
    assert pinned_versions(index.parent) == {"ins123": {4}}


def test_the_description_comes_with_the_table(load):
    data = load(data={**WANTED, "table": "Global"})
    assert data.sources[-1].shift == pytest.approx(0.05 * 311)


def test_a_version_that_the_server_does_not_state_is_not_made_up(load, server):
    server.states_version = False
    assert "version not stated" in load(data=WANTED).origin


def test_a_busy_server_is_asked_again_but_not_without_end(load, server, monkeypatch):
    server.statuses = [429, 503, 500]
    assert load(data={**WANTED, "version": 1}).value == 100
    monkeypatch.setattr(request, "LONGEST_PAUSE_SECONDS", 0.01)
    server.asked, server.statuses, server.retry_after = [], [503] * 10, "86400"
    with pytest.raises(InputError, match=r"Error 503.*offline"):
        load(data={**WANTED, "version": 2})
    assert len(server.asked) == 4


def test_offline_the_last_latest_version_serves_but_no_other_studys(load, server, caplog):
    load(data={**WANTED, "version": 1})
    server.statuses = [503] * 4
    with pytest.raises(InputError, match="download failed"):
        load(data=WANTED)
    load(data=WANTED)
    server.statuses = [503] * 4
    assert load(data=WANTED).value == 300
    assert "version 3 of ins123 is used" in caplog.text


def test_a_file_saved_by_hand_serves_offline(load, server):
    server.cache.mkdir()
    (server.cache / "HEPData-ins123-v7-Table_1.yaml").write_text(TABLE % 7)
    assert load(data={**WANTED, "table": "Table1", "version": 7}).value == 7
    assert server.asked == []
    server.statuses = [503] * 4
    assert load(data=WANTED).value == 7


@pytest.mark.parametrize(
    ("table", "message"), [("Unknown", "not a HEPData table"), ("Cut", "broke off")]
)
def test_a_failed_download_leaves_nothing_in_the_cache(load, server, table, message):
    with pytest.raises(InputError, match=message):
        load(data={**WANTED, "table": table})
    assert list(server.cache.glob("*")) == []


@pytest.mark.parametrize(
    "data", [{"hepdata": "ins123"}, {**WANTED, "hepdata": "123"}, {**WANTED, "file": "a.yaml"}]
)
def test_an_incomplete_reference_is_refused_before_any_request(load, server, data):
    with pytest.raises(InputError, match=r"observables\.raa\.data"):
        load(data=data)
    assert server.asked == []
