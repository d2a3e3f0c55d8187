import numpy as np
import pytest
import xarray as xr

from scanengine.figures.notation import equation, error_source, group, quantity, symbol
from scanengine.figures.results import Results
from scanengine.figures.titles import words_of
from scanengine.jets.events.labels import labels
from scanengine.jets.events.measures import MEASURES
from scanengine.report.drawing.text import escaped

PT, RAA = r"$p_\mathrm{T}$ (GeV)", r"$R_\mathrm{AA}$"


@pytest.mark.parametrize(
    "heading, label",
    [
        ("PT", PT),
        ("PT [GEV] [GeV]", PT),
        ("$p_{T}$ [GEV]", PT),
        ("pT [MeV]", r"$p_\mathrm{T}$ (MeV)"),
        ("$p_T [GeV/c]$", r"$p_\mathrm{T}$ (GeV/$c$)"),
        (r"$p_{T,jet}^{ch}$ $(\mathrm{GeV}/c)$", r"$p_\mathrm{T}^\mathrm{ch\,jet}$ (GeV/$c$)"),
        ("RAA", RAA),
        (r"$R_{\rm AA}(0-10\%)$", RAA),
        (r"$(d^2N/dpTd\eta (AuAu))/(TAA d^2\sigma/dpTd\eta (pp))$", RAA),
        ("DSIG/DPT [FB/GEV]", r"$d\sigma/dp_\mathrm{T}$ (fb/GeV)"),
        ("CENTRALITY [PCT]", "centrality (%)"),
        ("PT(TOP-JET) [GEV]", "PT(TOP-JET) (GeV)"),
        ("time [days]", "time (days)"),
        ("pT [keV]", r"$p_\mathrm{T}$ (keV)"),
        ("Yields (raw)", "Yields (raw)"),
    ],
)
def test_a_tables_heading_in_the_fields_notation(heading, label):
    assert quantity(heading) == label


def test_a_source_of_error_is_spelled_out_unless_it_is_unknown():
    names = ["syst", "sys,lumi+TAA", "sys_luminosity_uncertainty", "JES", "$E_T$ scale"]
    spelled = ["systematic", r"luminosity + $T_\mathrm{AA}$", "luminosity", "JES", "$E_T$ scale"]
    assert list(map(error_source, names)) == spelled
    assert error_source("sys,sys,global normalization") == "global normalization"


def test_colliders_are_capitalised_in_the_names_of_groups():
    assert list(map(group, ["rhic", "lhc_jets", "lhcb", "D"])) == ["RHIC", "LHC jets", "lhcb", "D"]


def test_only_names_that_spell_a_symbol_are_set_as_one():
    names = ["B", "Q0", "alpha_s", "T_eta", "a_low", "strength", "n_events_total"]
    assert list(map(symbol, names)) == [
        "$B$", "$Q_{0}$", r"$\alpha_{s}$", r"$T_{\eta}$", r"$a_{\mathrm{low}}$", *names[-2:]
    ]  # fmt: skip
    assert equation("$T$ (GeV)", "0.3") == "$T$ = 0.3 GeV"


def words(*names, system="", x="", y="", **attrs):
    table = {"system": system, "x_label": x, "y_label": y}
    return words_of(dict.fromkeys(names, table), attrs)


@pytest.mark.parametrize(
    "name, system, title",
    [
        ("ATLAS_PbPb2760_RAACharged_0to5_2015", "", "ATLAS Pb-Pb 2.76 TeV, 0-5%\ncharged hadrons"),
        ("phenix_AuAu200expo_hadron_pt_pi0_0to10", "", "PHENIX Au-Au 200 GeV, 0-10%\n$\\pi^0$"),
        ("alice_jets_R02", "PbPb5020_0-10", "ALICE Pb-Pb 5.02 TeV, 0-10%\njets, $R$ = 0.2"),
        ("cms_chjet_R1.0_tagged", "pp5020", "CMS pp 5.02 TeV\ncharged jets, $R$ = 1.0, tagged"),
        ("pi_day", "model", "pi_day"),
        ("raa", "model", ""),
    ],
)
def test_a_title_says_what_the_name_of_a_file_spells(name, system, title):
    assert words(name, system=system, y="RAA")[name].title.replace("\N{EN DASH}", "-") == title


def test_a_radius_is_no_axis_and_a_known_name_labels_its_own():
    assert words("jets", x="R=0.4", y="RAA")["jets"].x_label == r"$p_\mathrm{T}^\mathrm{jet}$ (GeV)"
    own = words("dN_dy_kaon", system="PbPb2760", y="dN_dy_kaon")["dN_dy_kaon"]
    assert (own.y_label, own.title.split("\n")[1]) == ("$dN/dy$", "kaons")


@pytest.mark.parametrize(
    "name, y_label, subject",
    [
        ("ALICE_PbPb5020_D0_RAA_0to10", RAA, ["$D^0$"]),
        ("ALICE_PbPb5020_Jpsi_R_AA_0to10", RAA, ["Jpsi"]),
        ("STAR_AuAu200_v2_20to40", "$v_{2}$", []),
        ("CMS_PbPb5020_jet_R0.4_30to50", "value", ["jets, $R$ = 0.4"]),
    ],
)
def test_without_a_heading_the_y_axis_has_what_the_title_leaves_of_a_name(name, y_label, subject):
    own = words(name)[name]
    assert (own.y_label, own.title.split("\n")[1:]) == (y_label, subject)


@pytest.mark.parametrize("first_edge, is_log", [(0, False), (2, True)])
def test_a_logarithmic_axis_does_not_cut_off_a_class_that_starts_at_zero(first_edge, is_log):
    edges = np.array([first_edge, 5.0, 10, 20, 40])
    bins = {"x": (edges[1:] + edges[:-1]) / 2, "x_low": edges[:-1], "x_high": edges[1:]}
    bins |= dict.fromkeys(("observable", "system", "x_label", "y_label"), ["yield"] * 4)
    table = xr.Dataset({key: ("bin", column) for key, column in bins.items()})
    assert Results(None, {}, {"predictions": table}).observables[0].x_axis.log == is_log


def test_observables_that_would_look_alike_keep_their_names():
    found = words("CMS_PbPb5020_ch_2017", "CMS_PbPb5020_ch_2021", y="RAA")
    assert all(name in own.title for name, own in found.items())


def test_numbers_in_names_are_sorted_as_numbers():
    found = words("zeta10", "other", "zeta2", y="count")
    assert sorted(found, key=lambda name: found[name].rank) == ["zeta2", "zeta10", "other"]


JETS = {"radius": 0.4, "y": 2.1, "pt": [126, 158]}
MEASURED = [
    ("spectrum", {"species": "D0", "y": 1}, True, PT, RAA),
    ("spectrum", {"species": [3122], "y": 1}, False, PT, r"$d\sigma/dp_\mathrm{T}$ (mb/GeV)"),
    ("fragmentation", JETS, False, "$z$", r"$(1/N_\mathrm{jet})\,dN/dz$"),
    (
        "soft_drop",
        JETS | {"variable": "z_g", "normalise": "area"},
        True,
        "$z_g$",
        r"$(1/N)\,dN/dz_g$, AA / pp",
    ),
    (
        "dijet",
        JETS | {"subleading_pt": 30, "normalise": "none"},
        False,
        r"$x_\mathrm{J}$",
        r"$d\sigma/dx_\mathrm{J}$ (mb)",
    ),
    (
        "photon_jet",
        JETS | {"photon_pt": 60, "photon_eta": 1},
        False,
        r"$x_{\mathrm{J}\gamma}$",
        r"$(1/N_\gamma)\,dN/dx_{\mathrm{J}\gamma}$",
    ),
    ("v2", {"species": "charged", "eta": [0.5, 1]}, False, PT, "$v_2$"),
]


@pytest.mark.parametrize("kind, keys, is_ratio, x, y", MEASURED)
def test_a_measure_names_its_axes(kind, keys, is_ratio, x, y):
    (measure,) = (each(**keys) for each in MEASURES if each.kind == kind)
    found = labels(measure, is_ratio)
    assert (found["x_label"], found["y_label"]) == (x, y)
    assert all(escaped(text) == text for text in found.values())
    described = words("mine", x="PT", y="RAA", descriptions={"mine": found})["mine"]
    assert (described.x_label, described.y_label, described.title) == (x, y, found["subject"])
