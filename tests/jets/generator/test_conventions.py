"""`conventions: jetscape`, against its equations and against JETSCAPE's own events."""

import csv

import numpy as np
import pytest
from scipy.stats import chi2

from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.separation import separate
from scanengine.jets.medium.lookup import brick
from scanengine.jets.partons.settings import TransportSettings
from validation import jetscape_events as real
from validation import parton_checks as checks
from validation.lbt_rules import gluons_per_step, scatterings_per_step

ON_SHELL = {"conventions": "jetscape", "first_virtuality": 0}


@pytest.fixture
def record(reference_data):
    return real.read_record(reference_data / "jetscape")


def test_the_shift_moves_the_first_parton_once_and_later_ones_again():
    pz = [0.5, 0.1, 0.2, 0.9, -0.3, -0.4, 0.5]
    spatial = np.c_[[1, 1, 1, 1, 5, 5, 1], np.zeros(7), pz]
    moved = separate(np.array([0, 6, 7]), spatial)
    assert moved[:, 2] == pytest.approx([1.3, 0.1, 1.0, 2.5, -0.3, -1.2, 0.5])
    assert np.array_equal(moved[:, :2], spatial[:, :2])


def test_from_its_partons_our_hadrons_hold_the_pt_of_its_hadrons(record, reference_data):
    partons, hadrons = real.read_matter(reference_data / "jetscape")
    with_lbt = record.partons, record.hadrons, real.hard_partons(record)[1]
    for sample in (with_lbt, (partons, hadrons, real.leading(real.coloured(partons)))):
        theirs, ours, error = real.cone_comparison(*sample, Hadroniser(jetscape=True))
        assert abs(ours - theirs) < 2 * error
    theirs, unshifted, error = real.cone_comparison(*with_lbt, Hadroniser(), repeats=1)
    assert unshifted - theirs > 5 * error


def test_showers_in_the_brick_are_those_of_jetscape(record):
    theirs, ours, error = real.brick_comparison(record)
    assert (abs(ours - theirs) < 2 * error)[:3].all()
    theirs, ours, error = real.brick_comparison(record, TransportSettings())
    assert (abs(ours - theirs) > 2 * error)[:3].any()


def test_showers_in_vacuum_are_those_of_jetscape(reference_data):
    with (reference_data / "jetscape/gun_summary.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["config"] in ("vac_Q1", "vac_Q2")]
    assert len(rows) == 6
    for row in rows:
        theirs, ours, error = real.gun_comparison(row, 3000)
        assert (abs(ours - theirs) < 3 * error)[:2].all(), row


@pytest.mark.parametrize(
    "setup", [("quark", "vac_Q1"), ("gluon", "vac_Q1"), ("quark", "brick_run_Q1")], ids="-".join
)
def test_energy_fractions_are_those_of_jetscape_only_with_its_coarse_draw(setup, reference_data):
    histogram = real.read_fractions(reference_data / "jetscape")[setup]
    limit = chi2.isf(0.001, len(histogram))
    assert real.fraction_comparison(*setup, histogram)[0] < limit
    assert real.fraction_comparison(*setup, histogram, exact=True)[0] > limit


def test_a_parametrised_qhat_takes_its_medium_term_and_the_printed_lbt():
    def first_virtualities(**settings):
        settings |= {"stages": "matter", "elastic": False, "first_virtuality": 0.02, **checks.ABCD}
        final = checks.gun(1, 40, 20_000, brick(0.4, 5, 0.6), **settings)
        return checks.square(final.initial) < 4

    # Below 16 GeV^2 a quark's kernel and coupling are the printed ones; above, 8% more coupling.
    found = first_virtualities(conventions="jetscape").mean()
    assert found == pytest.approx(first_virtualities(medium_term="incoherent").mean(), abs=0.02)
    assert found < first_virtualities(medium_term="qhat").mean() - 0.1
    assert checks.radiation(1, 100_000, conventions="jetscape", **checks.ABCD).agrees()


@pytest.mark.parametrize(("pid", "E", "alpha_s"), [(21, 2.5, 0.3), (21, 31, 0.2), (1, 9, 0.4)])
def test_a_parton_radiates_as_often_as_the_rules_say(pid, E, alpha_s):
    count, T = 20_000, 0.3
    settings = TransportSettings(alpha_s=alpha_s, elastic=False, **ON_SHELL)
    momentum = np.tile([E, E, 0.0, 0.0], (count, 1))
    final = real.shower(np.full(count, pid), momentum, brick(T, 0.8), settings)
    untouched = (np.diff(final.offsets) == 1).mean()
    mean = sum(gluons_per_step(pid, E, T, alpha_s, 0.1 * step) for step in range(1, 9))
    error = np.sqrt(untouched * (1 - untouched) / count)
    assert abs(untouched - np.exp(-mean)) < 3 * error < abs(untouched - np.exp(-1.15 * mean))


@pytest.mark.parametrize(("pid", "E", "alpha_s"), [(21, 1.5, 0.3), (1, 12, 0.2)])
def test_a_parton_scatters_as_often_as_the_rules_say(pid, E, alpha_s):
    count, settings = 20_000, TransportSettings(alpha_s=alpha_s, radiation=False, **ON_SHELL)
    momentum = np.tile([E, E, 0.0, 0.0], (count, 1))
    final = real.shower(np.full(count, pid), momentum, brick(0.3, 1.0), settings)
    untouched = (np.diff(final.offsets) == 1).mean()
    mean = 10 * scatterings_per_step(pid, E, 0.3, alpha_s)
    error = np.sqrt(untouched * (1 - untouched) / count)
    assert abs(untouched - np.exp(-mean)) < 3 * error < abs(untouched - np.exp(-1.15 * mean))


@pytest.mark.parametrize(("pid", "mass"), [(21, 0), (2, 0), (4, 1.5), (5, 4.8)])
def test_lbt_conserves_momentum_and_keeps_partons_on_shell(pid, mass):
    momentum = np.tile([np.hypot(25, mass), 20, 0, 15], (200, 1))
    final = real.shower(np.full(200, pid), momentum, brick(0.35, 5), TransportSettings(**ON_SHELL))
    assert len(final.pid) > 20 * 200
    signed = np.where(final.status[:, None] < 0, -final.momentum, final.momentum)
    assert np.allclose(np.add.reduceat(signed, final.offsets[:-1]), momentum, atol=1e-8)
    squared = final.momentum**2 @ [1, -1, -1, -1]
    assert np.allclose(squared, mass**2 * (final.pid == pid), atol=1e-6)
    assert (final.momentum[:, 0] > 0).all()
