"""Heavy quarks are drawn more often from the proton, and their weights undo that."""

import tempfile
from dataclasses import replace

import numpy as np
import pytest

from scanengine.jets.generator import hard
from scanengine.jets.generator.lists import kinematics

PLAIN = hard.Process(5020, 16, 32)
rng = np.random.default_rng


def partons(sample, code):
    """Return the hard partons of one kind per scattering, its error, and their number."""
    events = sample.events
    is_counted = (abs(events.pid) == code) & (kinematics(events.momentum)[0] > 12)
    each = np.bincount(events.owners(), is_counted, len(events)) * events.weight
    mean = each.sum() / (total := sample.exposure.sum())
    return mean, np.linalg.norm(each - mean * sample.exposure) / total, is_counted.sum()


@pytest.fixture(scope="module")
def plain():
    return hard.scatter(PLAIN, 15_000, rng(1))


def pull(sample, plain, code):
    (value, error, _), (expected, of_expected, _) = partons(sample, code), partons(plain, code)
    return (value - expected) / np.hypot(error, of_expected)


@pytest.mark.parametrize("flavours", [(4,), (4, 5)])
def test_every_kind_of_parton_keeps_its_spectrum(plain, flavours):
    sample = hard.scatter(replace(PLAIN, enriched=flavours), 15_000, rng(2))
    assert max(abs(pull(sample, plain, code)) for code in (1, 2, 3, 4, 5, 21)) < 3
    assert min(partons(sample, code)[2] / partons(plain, code)[2] for code in flavours) > 4


def test_the_weights_must_match_the_densities(monkeypatch, plain):
    monkeypatch.setattr(hard, "ENRICHMENT", hard.ENRICHMENT / 2)
    assert pull(hard.scatter(replace(PLAIN, enriched=(4,)), 5000, rng(2)), plain, 4) > 5


def test_the_temporary_folder_may_have_a_space_in_its_name(monkeypatch, tmp_path):
    (folder := tmp_path / "my scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    sample = hard.scatter(hard.Process(5020, 17, 32, enriched=(4,)), 200, rng(1))
    assert partons(sample, 4)[2] > 100
    assert not list(folder.iterdir())
