import importlib.util
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from scanengine.errors import InputError
from scanengine.jets.generator.batch import media_of_events
from scanengine.jets.generator.simulator import Jets
from scanengine.simulators.protocol import Batch
from scanengine.spectra.columns import Columns
from scanengine.study.schema import make_study

HADRONS = {"bins": [8, 15, 30], "measure": {"species": "charged", "eta": 1.0}}
JETS = {"bins": [30, 50, 80], "measure": {"species": "jets", "radius": 0.4, "eta": 2.0}}
BRICK, PP, AA = {"kind": "brick"}, 0, 1


def simulator(parameters=("alpha_s",), derived=None, hadrons=HADRONS, design=None, **settings):
    ranges = {"alpha_s": [0.1, 0.5], "Q_s": [0.5, 4], "t0": [0.4, 1]}
    return Jets(
        make_study(
            {
                "name": "test",
                "parameters": {name: {"range": ranges.get(name, [1, 2])} for name in parameters},
                "derived": derived or {},
                "design": design,
                "simulator": {"kind": "jets", "medium": BRICK, **settings},
                "observables": {
                    "*": {"system": "PbPb5020 0-10%"},
                    "hadrons": hadrons,
                    "jets": JETS,
                },
            }
        )
    )


def run(jets, system, events, stratum=0, number=0, **params):
    return jets.run(Batch(1, system, 0, stratum, number, events, params), None)


def spectrum(sums):
    value, squares = (np.concatenate(list(part.values())) for part in (sums.sums, sums.squares))
    return np.array([value, np.sqrt(squares)]) * sums.cross_section / sums.weight


def digest(sums):
    return spectrum(sums).tobytes(), sums.weight, sums.cost, sums.cross_section, sums.events


def test_without_a_medium_raa_is_one_and_with_one_it_is_not():
    off, on = (simulator(medium=m, pt_hat=[32, 64]) for m in ({"kind": "vacuum"}, BRICK))
    pp = run(off, PP, 2000)
    vacuum, quenched = run(off, AA, 2000, alpha_s=0.3), run(on, AA, 2000, alpha_s=0.3)
    assert pp.cross_section == vacuum.cross_section == quenched.cross_section

    def pulls(sums):
        (value, error), (reference, reference_error) = spectrum(sums), spectrum(pp)
        return (value - reference) / np.hypot(error, reference_error)

    assert 0 < abs(pulls(vacuum)).max() < 3
    assert pulls(quenched).max() < 0
    assert pulls(quenched).min() < -4


FRESH = """
import pickle, sys
jets, batch = pickle.load(open(sys.argv[1], "rb"))
pickle.dump(jets.run(batch, None), open(sys.argv[1], "wb"))
"""


def test_a_batch_is_the_same_whatever_ran_before(tmp_path):
    jets = simulator(pt_hat=[16, 32, 64], mpi=True, nuclear_pdf=True)
    batch, file = Batch(1, AA, 0, 1, 0, 60, {"alpha_s": 0.3}), tmp_path / "batch"
    file.write_bytes(pickle.dumps((jets, batch)))
    subprocess.run([sys.executable, "-c", FRESH, file], check=True, capture_output=True)
    run(jets, PP, 30, stratum=1)
    run(jets, AA, 30, stratum=0, alpha_s=0.5)
    other = run(jets, AA, 60, stratum=1, number=1, alpha_s=0.3)
    assert digest(jets.run(batch, None)) == digest(pickle.loads(file.read_bytes())) != digest(other)


def test_formulas_reach_the_transport_and_the_medium():
    common = {"pt_hat": [32, 64]}
    plain = simulator(medium=BRICK | {"length": 3.0}, **common)
    scanned = simulator(
        ["g", "L"], {"alpha_s": "g / 4"}, medium=BRICK | {"length": "2 * L"}, **common
    )
    expected = digest(run(plain, AA, 20, alpha_s=0.25))
    assert digest(run(scanned, AA, 20, g=1.0, L=1.5)) == expected
    assert digest(run(scanned, AA, 20, g=1.0, L=1.2)) != expected
    assert scanned.identity()["derived"] == {"alpha_s": "g / 4"}
    assert scanned.identity()["medium"]["length"] == "2 * L"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parameters": ["alphas"]}, "parameters.alphas.*never reaches"),
        ({"alpha_s": 0.3}, "parameters.alpha_s.*never reaches"),
        ({"parameters": ["alpha_s", "D"]}, "parameters.D.*qhat: htl_running"),
        ({"parameters": ["c1"], "stages": "lbt"}, "parameters.c1.*stages: lbt"),
        ({"parameters": ["Q_s"]}, "simulator.Q_s.*found 0.5"),
        ({"parameters": ["t0"]}, "would change the pp reference"),
        ({"medium": {"eta_over_s": "alpha_s / 2"}}, "would change the media"),
        ({"c1": "2 * alphas"}, "simulator.c1.*unknown name 'alphas'"),
        ({"conventions": "jetscape", "qhat": "abcd", "medium_term": "qhat"}, "decides 'medium_"),
        ({"conventions": "jetscape", "step": 0.1}, "simulator.step.*decides 'step' itself"),
        ({"c3": 2}, "simulator.c3.*virtuality_form: exponential"),
        (
            {"medium": {"start": "2 * alpha_s", "free_streaming": 0}},
            "would change the media",
        ),
        ({"hadronization": "strings"}, "hadronisation"),
        ({"pythia": ["PDF:pSett = 2"]}, "PYTHIA does not know"),
        ({"pythia": ["Random:seed = 2"]}, "generator itself decides"),
        ({"pt_hat": [0, 10]}, "not perturbative"),
        ({"hadrons": HADRONS | {"bins": [1, 8, 15]}}, r"x_range: \[6, .inf\]"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        simulator(**settings)


def test_the_end_of_a_range_must_be_sound_only_where_a_design_can_reach_it():
    brick = BRICK | {"start": 1.0, "length": "L"}
    simulator(["L"], design={"points": 2}, medium=brick)
    with pytest.raises(InputError, match="the brick ends before it starts"):
        simulator(["L"], design={"kind": "grid", "axes": {"L": 2}}, medium=brick)


def test_only_a_measure_per_event_is_divided_by_the_weight_of_all_events():
    hadrons = HADRONS | {"measure": HADRONS["measure"] | {"normalise": "event"}}
    assert Columns.declared(simulator(hadrons=hadrons).systems()[AA]).per_event == ("hadrons",)


def test_new_settings_at_their_defaults_leave_an_identity_as_it_was():
    assert not {"conventions", "virtuality_form", "c3"} & simulator().identity().keys()
    assert simulator(conventions="papers").identity() == simulator().identity()
    own_name = simulator(["c3"], alpha_s="c3 / 4").identity()
    assert "c3" not in own_name
    assert simulator(["c3"], virtuality_form="exponential").identity()["c3"] == "c3"


def test_jetscapes_conventions_change_defaults_but_not_what_the_user_wrote():
    identity = simulator(conventions="jetscape", medium={}).identity()
    assert (identity["mpi"], identity["medium"]["stop_temperature"]) == (True, 0.16)
    own = simulator(conventions="jetscape", mpi=False, medium={"stop_temperature": 0.15}).identity()
    assert (own["mpi"], own["medium"]["stop_temperature"]) == (False, 0.15)


def test_a_scanned_start_shares_one_history():
    """Any start gives the events that it gives as a fixed number in the same history."""

    def hydro(start, *parameters):
        medium = {"start": start, "count": 1}
        jets = simulator(["alpha_s", *parameters], medium=medium, preselect=False)
        return jets, jets.systems()[AA].shared.coords

    (scanned, coords), (fixed, fixed_coords) = hydro("2 * (L - 1)", "L"), hydro(0.1)
    assert coords["tau"][0] == 0.2
    assert np.array_equal(coords["tau"], fixed_coords["tau"])
    tau, x, y = np.meshgrid(*coords.values(), indexing="ij")
    hot = np.maximum(0.5 - 0.1 * tau - 0.01 * (x * x + y * y), 0)
    arrays = {"temperature": hot, "vx": 0 * hot, "vy": 0 * hot, "collisions": hot[0]}

    def sums(jets, **params):
        return jets.run(Batch(1, AA, 0, 1, 0, 20, {"alpha_s": 0.3, **params}), lambda _: arrays)

    early, late = sums(scanned, L=1.05), sums(scanned, L=2.0)
    assert digest(early) == digest(sums(fixed)) != digest(late)
    assert late.cost < 0.9 * early.cost


def test_without_the_extra_one_line_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pythia8mc", None)
    assert importlib.util.find_spec("pythia8mc") is None
    with pytest.raises(InputError, match=r"scanengine\[jets\]"):
        simulator()


def test_a_store_depends_only_on_the_revisions_of_the_code_that_it_uses():
    brick, hydro = simulator(), simulator(medium={"kind": "hydro"})
    assert brick.files() == hydro.files() == {}
    assert set(brick.revisions()) == {"generator", "counting", "jet finding", "spectrum"}
    assert set(hydro.revisions()) == {*brick.revisions(), "hydro media"}


@pytest.mark.parametrize(
    ("media", "events", "batches"), [(40, 500, 10), (400, 500, 100), (8, 3, 8)]
)
def test_events_are_spread_evenly_over_the_media(media, events, batches):
    used = [media_of_events(Batch(1, AA, 0, 2, n, events, {}), media) for n in range(batches)]
    counts = Counter(np.concatenate(used).tolist())
    assert len(counts) == media
    assert max(counts.values()) - min(counts.values()) <= 0.03 * min(counts.values())
    # One batch alone already spans the centrality class.
    assert abs(used[0].mean() / media - 0.5) < 0.2


def test_the_users_function_in_a_setting_counts_among_the_files(tmp_path):
    (tmp_path / "mine.py").write_text("def half(x):\n    return x / 2\n")
    settings = {
        "name": "test",
        "parameters": {"g": {"range": [0.2, 1]}},
        "functions": {"half": "mine.py:half"},
        "simulator": {"kind": "jets", "medium": BRICK, "alpha_s": "half(g)"},
        "observables": {"jets": JETS | {"system": "PbPb5020 0-10%"}},
    }
    assert tmp_path / "mine.py" in Jets(make_study(settings, tmp_path)).files().values()


def test_a_scanned_stop_temperature_finds_all_the_matter_that_a_fixed_one_does():
    """The control cuts its history at the middle of the range."""

    def hot_cells(stop, *parameters):
        medium = {"count": 1, "step": 0.4, "stop_temperature": stop}
        jets = simulator(("alpha_s", *parameters), medium=medium)
        return (jets.prepare(AA, 0, np.random.default_rng(1))["temperature"] >= 0.14).sum()

    fixed = hot_cells(0.14)
    assert hot_cells("0.08 + 0.06 * cut", "cut") == pytest.approx(fixed, rel=0.02)
    assert hot_cells(0.17) < 0.8 * fixed
