import numpy as np
import pytest

from scanengine.errors import RunError
from scanengine.jets.medium.beams import BEAMS
from scanengine.jets.medium.eos import hotqcd_pressure, lattice, s95p_pce
from scanengine.jets.medium.evolution import Evolution
from scanengine.jets.medium.hydro import Fluid, FluidState, Viscosity
from scanengine.jets.medium.settings import MediumSettings
from scanengine.jets.qhat import HBARC
from validation import medium_checks as checks


def test_equation_of_state_is_thermodynamically_consistent():
    eos, t = lattice(), np.linspace(0.12, 0.9, 60)
    energy = checks.energy_at_temperature(eos, t)
    low, pressure, high = (
        hotqcd_pressure(t + d) * (t + d) ** 4 / HBARC**3 for d in (-1e-5, 0, 1e-5)
    )
    np.testing.assert_allclose(eos.pressure(energy), pressure, rtol=1e-3)
    np.testing.assert_allclose(eos.entropy(energy), (high - low) / 2e-5, rtol=1e-3)
    np.testing.assert_allclose(eos.energy_at_entropy(eos.entropy(energy)), energy, rtol=1e-3)
    assert 0.1 < eos.table[:, 2].min() < eos.table[:, 2].max() < 1 / 3


def test_partial_chemical_equilibrium_has_the_published_table():
    assert checks.against_s95p(s95p_pce()) < 0.01
    assert checks.against_s95p(lattice()) > 0.1


def test_bjorken_flow_dilutes_the_entropy_through_the_chemical_freeze_out():
    (energy, _, entropy, _), (_, _, last, temperature) = checks.S95P[[-1, 1]]
    fluid = Fluid(FluidState(np.full((3, 3), energy)), 0.6, 0.25, s95p_pce(), Viscosity())
    before = fluid.entropy()[0]
    fluid.evolve(0.6 * entropy / last)
    assert fluid.temperature == pytest.approx(temperature, rel=0.01)
    assert fluid.entropy()[0] == pytest.approx(before, rel=0.01)


def test_free_streaming_of_a_gaussian():
    assert max(checks.gaussian_streaming(0.5)) < 1e-3
    assert min(checks.gaussian_streaming(0.5, tau=1.0)) > 0.01


@pytest.mark.parametrize("viscosity", [Viscosity(), Viscosity(0.08), Viscosity(0.08, 1.0)])
def test_bjorken_flow(viscosity):
    assert checks.bjorken(0.25, viscosity, viscosity) < 1e-3
    assert checks.bjorken(0.25, viscosity, viscosity._replace(least=viscosity.least + 0.08)) > 0.01


@pytest.mark.parametrize("viscosity", [Viscosity(peak=0.1), Viscosity(0.08, 1.0, 0.1, 0.2, 0.05)])
def test_bjorken_flow_through_the_peak_of_the_bulk_viscosity(viscosity):
    assert checks.bjorken(0.25, viscosity, viscosity, 0.3) < 1e-3
    assert checks.bjorken(0.25, viscosity, viscosity._replace(peak=0), 0.3) > 3e-3


def test_the_bulk_pressure_obeys_its_covariant_equation_in_a_transverse_flow():
    assert checks.bulk_residual(0.1, 0.1) < 0.03
    assert checks.bulk_residual(0.1, 0.08) > 0.06


@pytest.mark.parametrize(("eta", "other"), [(0, 0.2), (0.2, 0)])
def test_gubser_flow(eta, other):
    assert checks.gubser(0.4, eta, eta).max() < 0.01
    assert checks.gubser(0.4, other, eta).max() > 0.01


def test_shear_obeys_the_covariant_equation_without_any_symmetry():
    assert checks.shear_residual(0.2, 0.2) < 0.02
    assert checks.shear_residual(0.2, 0.15) > 0.05


def test_only_viscosity_makes_entropy():
    assert abs(checks.entropy_gain("Delta paper", eta_over_s=0)) < 0.01
    assert checks.entropy_gain("Delta paper", step=0.5) > 0.05


def test_halving_the_steps_moves_the_temperature_by_under_one_per_cent():
    assert checks.halving("Delta paper", centrality=(30, 40))[0] < 0.01
    assert checks.halving("Glauber events", centrality=(30, 40), step=0.5)[0] > 0.01


@pytest.mark.parametrize("setup", ["Delta paper", "q-hat paper"])
def test_multiplicity_is_the_measured_one(setup):
    for centrality, within in (((0, 5), 0.03), ((20, 30), 0.08)):
        found = checks.charged(setup, "PbPb5020", *centrality, 6, step=0.4)
        assert found == pytest.approx(checks.CHARGED["PbPb5020"][centrality], rel=within)


def test_a_medium_that_outgrows_its_grid_is_refused():
    evolution = Evolution(MediumSettings(step=0.5), BEAMS["PbPb5020"])
    with pytest.raises(RunError, match="outgrew"):
        evolution.history(np.full((len(evolution.axis),) * 2, 50.0))
