import numpy as np
import pytest
from pydantic import ValidationError

from scanengine.errors import RunError
from scanengine.jets.medium.lookup import brick, vacuum
from scanengine.jets.partons import evolve as module
from scanengine.jets.partons.evolve import evolve
from scanengine.jets.partons.settings import VACUUM_KEYS, TransportSettings
from validation import parton_checks as checks
from validation.parton_checks import ABCD, EQ_13, MEDIA, gun, mixed_events, per_event

FLOW = MEDIA["flow"][0]
MODELS = [
    {},
    {"stages": "matter", "qhat": "htl", "c1": 2, "c2": 50},
    {"stages": "lbt", "recoil_energy": 0, **ABCD},
    {"medium_term": "qhat", "share_virtuality": True, "Q_s": 4, **EQ_13},
    {"medium_term": "incoherent", "restart_clock": False, "first_virtuality": 1, "alpha_s": 0.1},
]


def same(one, two):
    return all(np.array_equal(a, b) for a, b in zip(one, two, strict=True))


@pytest.mark.parametrize("settings", MODELS)
@pytest.mark.parametrize("medium", ["brick", "flow"])
def test_each_shower_conserves_momentum_and_flavour_and_ends_on_shell(medium, settings):
    pid, hard, final = mixed_events(500, MEDIA[medium][0], **settings)
    assert checks.imbalance(final) < 1e-8 < 1 < checks.imbalance(final, holes=0)
    assert checks.flavour_imbalance(pid, final) == 0 < checks.flavour_imbalance(pid, final, 0)
    assert np.array_equal(final.initial[:, 0], hard[:, 0])
    assert np.allclose(np.cross(final.initial[:, 1:], hard[:, 1:]), 0, atol=1e-6)
    off_shell = checks.square(final.momentum) - checks.masses(final.pid) ** 2
    assert (abs(off_shell) < 1e-11 * np.maximum(hard[final.origin, 0], 100) ** 2).all()
    assert (final.momentum[:, 0] > 0).all()
    assert np.array_equal(final.momentum[final.pid == 22], hard[pid == 22])


def test_events_keep_their_partons_and_vertices():
    hot_within = FLOW._replace(radius=45.0)
    p, vertices = np.tile([50.0, 50, 0, 0], (6, 1)), [[0, 0], [0, 0], [60, 0], [0, 0]]
    rng, settings = np.random.default_rng(0), TransportSettings()
    final = evolve([0, 2, 2, 5, 6], [21] * 6, p, vertices, hot_within, settings, rng)
    events = np.split(np.arange(len(final.pid)), final.offsets[1:-1])
    assert [set(final.origin[rows]) for rows in events] == [{0, 1}, set(), {2, 3, 4}, {5}]
    assert [final.status[rows].any() for rows in events] == [True, False, False, True]


@pytest.mark.parametrize("conventions", ["papers", "jetscape"])
def test_a_shower_that_waited_is_like_one_made_in_one_go(conventions):
    """The control is the shower whose soft partons still wait."""
    size, settings, rng = 1500, TransportSettings(conventions=conventions), np.random.default_rng(1)
    p, medium = np.tile([40.0, 40, 0, 0], (size, 1)), brick(0.25, 3, 0.6)
    hard = module.hard_partons(np.arange(size + 1), [21] * size, p, np.zeros((size, 2)))
    whole = module.develop(hard, medium, settings, rng)[0]
    begun = module.develop(hard, medium, settings, rng, 0.2 * np.hypot(hard["px"], hard["py"]))[0]
    resumed = module.develop(begun, medium, settings, rng)[0]

    def distances(partons):
        """In the numbers of shower partons, holes and hard partons, in standard errors."""
        counts = [
            [
                np.bincount(r["origin"], kind, size)
                for kind in (r["status"] == 0, r["status"] < 0, r["E"] > 10)
            ]
            for r in (whole, partons)
        ]
        return abs(np.diff(np.mean(counts, 2), axis=0)) / np.sqrt(np.var(counts, 2).sum(0) / size)

    assert distances(resumed).max() < 3 < distances(begun).max()


def test_odd_input():
    def run(pid, p):
        rng = np.random.default_rng(0)
        return evolve([0, len(pid)], pid, p, [0, 0], FLOW, TransportSettings(), rng)

    assert run([], []).offsets.tolist() == [0, 0]
    along_beam_or_at_rest = [[900, 0, 0, 900], [5, 0, 0, -4.77], [1.5, 0, 0, 0], [4.9, 1, 0, 0]]
    final = run([21, 4, 4, 5], along_beam_or_at_rest)
    assert checks.imbalance(final) < 1e-8
    with pytest.raises(RunError, match="not finite"):
        run([21], [[np.nan, 1, 0, 0]])


def test_a_seed_decides_everything_whatever_ran_before(monkeypatch):
    first = mixed_events(300, FLOW, **ABCD)[2]
    mixed_events(50, brick(0.5, 3), seed=7, **EQ_13, alpha_s=0.2)
    assert same(first, mixed_events(300, FLOW, **ABCD)[2])
    monkeypatch.setattr(module, "_ROWS", 4)
    assert same(first, mixed_events(300, FLOW, **ABCD)[2])
    assert not same(first, mixed_events(300, FLOW, seed=2, **ABCD)[2])
    assert len(module._kernel.signatures) == 1


def test_a_runaway_shower_stops_with_a_message(monkeypatch):
    monkeypatch.setattr(module, "_MOST_ROWS", 2**14)
    with pytest.raises(RunError, match="too large"):
        gun(21, 1e5, 1, brick(0.5, 1000), recoil_energy=0)


def test_in_vacuum_only_the_vacuum_keys_matter():
    plain = mixed_events(300, vacuum())[2]
    assert not plain.status.any()
    for settings in MODELS[1:4]:
        assert same(plain, mixed_events(300, vacuum(), **settings)[2])
    for key in VACUUM_KEYS:
        changed = {key: 1.2 * getattr(TransportSettings(), key)}
        assert not same(plain, mixed_events(300, vacuum(), **changed)[2])


@pytest.mark.parametrize("stages", ["matter", "lbt", "matter+lbt"])
def test_without_qhat_the_medium_changes_nothing(stages):
    def figures(medium, **settings):
        final = gun(21, 100, 20_000, medium, stages=stages, **settings)
        return np.array([per_event(final, final.status == 0), checks.leading(final)])

    alone = figures(vacuum(), seed=2).mean(axis=1)
    assert checks.compare(figures(FLOW, qhat="abcd"), alone).agrees()
    assert not checks.compare(figures(FLOW, **ABCD), alone).agrees()


def test_transport_does_not_depend_on_rapidity():
    def figures(rapidity, medium=FLOW):
        final = gun(1, 50, 10_000, medium, rapidity, seed=1 + rapidity, first_virtuality=0)
        pt = np.hypot(*final.momentum[:, 1:3].T)
        return np.array([per_event(final, final.status < 0), per_event(final, pt**2)])

    assert checks.compare(figures(3), figures(0).mean(axis=1)).agrees(0.02)
    hot = MEDIA["brick"][0]
    assert not checks.compare(figures(3, hot), figures(0, hot).mean(axis=1)).agrees(0.02)


def test_recoils_rescatter_above_their_threshold_only():
    counts = [len(gun(21, 100, 2000, FLOW, recoil_energy=E).pid) for E in (0, 3, np.inf)]
    assert counts[0] > 1.04 * counts[1] > 1.08 * counts[2]


@pytest.mark.parametrize(
    "bad",
    [
        {"alpha_s": 0},
        {"alpha_s": float("nan")},
        {"Q_s": 0.5},
        {"Q_min": 0.3, "t0": 0.04},
        {"qhat": "abcd", "A": 1, "B": 0},
        {"A": 0.2},
        {"stages": "both"},
    ],
)
def test_settings_outside_the_model_are_refused(bad):
    with pytest.raises(ValidationError):
        TransportSettings(**bad)
