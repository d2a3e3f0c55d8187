import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.jets.events import extra
from scanengine.jets.events.systems import setups

HADRONS = {"system": "PbPb5020 0-10%", "bins": [5, 10], "measure": {"species": "charged", "eta": 1}}


def planned(folder=".", **observables):
    settings = {
        "name": "s",
        "parameters": {"a": {"range": [0, 1]}},
        "simulator": {"kind": "events"},
    }
    return setups(scanengine.make_study(settings | {"observables": observables}, folder))


@pytest.mark.parametrize(
    ("stated", "agrees"),
    [("PbPb5023", True), ("pp5020", True), ("PbPb2760", False), ("XeXe5020", False)],
)
def test_a_table_of_another_system_is_not_fitted(tmp_path, stated, agrees):
    table = f"# System {stated}\n# Label xmin xmax y stat,low stat,high\n5 10 0.5 0.1 0.1\n"
    (tmp_path / "t.dat").write_text(table)
    observable = {key: HADRONS[key] for key in ("system", "measure")} | {"data": "t.dat"}
    assert planned(tmp_path, a=observable | {"fit": agrees})[1].name == "PbPb5020_0-10"
    if not agrees:
        with pytest.raises(InputError, match=f"measured in {stated}, and not in PbPb5020"):
            planned(tmp_path, a=observable)


def test_systems_have_one_order_however_they_are_written():
    written = {
        "a": "Pb-Pb 5.02 TeV, 30-50%",
        "b": "AuAu200 0to10",
        "c": "PbPb5020_0-10",
        "d": "pbpb 5020 GeV 0 - 10 %",
    }
    for order in (written, reversed(written)):
        found = planned(**{name: HADRONS | {"system": written[name]} for name in order})
        assert [(s.name, s.reference, list(s.histograms)) for s in found] == [
            ("pp200", None, ["b"]),
            ("pp5020", None, ["a", "c", "d"]),
            ("AuAu200_0-10", "pp200", ["b"]),
            ("PbPb5020_0-10", "pp5020", ["c", "d"]),
            ("PbPb5020_30-50", "pp5020", ["a"]),
        ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"system": "PbPb5020"}, "no complete collision system"),
        ({"system": "PbPb 5.02 0-10%"}, "no complete collision system"),
        ({"system": None}, "names no collision system"),
        ({"system": "pp5020"}, "only as a reference"),
        ({"bins": None}, "has no bins"),
        ({"measure": None}, "no `measure`"),
        ({"measure": {"species": "jet", "eta": 1}}, "Did you mean 'jets'"),
        ({"measure": {"species": "jets", "eta": 1}}, "need a `radius`"),
        ({"measure": {"species": "pi0"}}, "either `eta` or `y`"),
        ({"measure": {"species": "pi0", "eta": [-1, 1]}}, "absolute value"),
        ({"measure": {"species": "pi0", "y": 1, "radius": 0.4}}, "for jets only"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(InputError, match=message):
        planned(raa=HADRONS | change)


def test_a_missing_library_gets_one_line(monkeypatch):
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"^fastjet: .*pip install .*'scanengine\[jets\]'$"):
        planned(raa=HADRONS | {"measure": {"species": "jets", "y": 1, "radius": 0.4}})


def test_points_without_edges_take_them_from_the_study(tmp_path):
    (tmp_path / "raa.csv").write_text("x,y,stat\n9.25,0.2,0.01\n13,0.3,0.01\n")
    with pytest.raises(InputError, match="without bin edges"):
        planned(tmp_path, raa=HADRONS | {"data": "raa.csv", "bins": None})
    found = planned(tmp_path, raa=HADRONS | {"data": "raa.csv", "bins": [9, 9.5, 12, 14]})
    wanted = found[0].histograms["raa"]
    assert (wanted.low.tolist(), wanted.high.tolist()) == ([9, 12], [9.5, 14])


def test_a_hepdata_table_brings_its_bins_and_system(reference_data):
    (table,) = (reference_data / "hepdata").glob("*1496050*/Table14.yaml")
    setup = planned(raa={"data": str(table), "measure": HADRONS["measure"]})[1]
    assert (setup.name, setup.histograms["raa"].high[-1]) == ("PbPb5020_0-10", 400)
