import numpy as np
import pytest

from scanengine.jets.medium.beams import find_beams, scaled_beams
from scanengine.jets.medium.collisions import collide
from scanengine.jets.medium.media import Media
from scanengine.jets.medium.settings import MediumSettings
from validation import medium_checks as checks


@pytest.mark.parametrize(("name", "sqrt_s"), [("AuAu", 200), ("PbPb", 2760), ("PbPb", 5020)])
def test_the_scaling_passes_through_the_measured_beams(name, sqrt_s):
    measured = find_beams(f"{name}{sqrt_s}")
    scaled = scaled_beams(measured.nuclei, sqrt_s)
    assert scaled.multiplicity == pytest.approx(measured.multiplicity, rel=0.05)  # PHENIX's error
    assert scaled.cross_section == pytest.approx(measured.cross_section, rel=0.01)


@pytest.mark.parametrize(("name", "value", "error"), [("XeXe5440", 1187, 36), ("OO5360", 135, 4)])
def test_the_scaling_predicts_what_cms_measured_in_lighter_nuclei(name, value, error):
    assert abs(find_beams(name).multiplicity - value) < 2 * error


def test_unlike_nuclei_keep_their_sizes():
    beams, rng = find_beams("OPb5020"), np.random.default_rng(1)
    event = collide(beams, "glauber", 0.0, rng)
    assert len(event.left) <= 16 < len(event.right) < 104


def test_central_oxygen_collisions_have_their_multiplicity_and_a_short_life():
    charged = checks.charged(next(iter(checks.SETUPS)), "OO5360", 0, 5, 3, step=0.5)
    assert charged == pytest.approx(find_beams("OO5360").multiplicity, rel=0.1)
    media = Media(MediumSettings(step=0.5), "OO", "OO5360", (0, 5))
    arrays = media.prepare(0, np.random.default_rng(1))
    medium = media.load(lambda _: arrays, 0)
    assert 0.2 < medium.hottest < 0.7
    assert 2 < medium.end < 7
