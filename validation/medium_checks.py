"""Published figures and exact solutions, and how far the medium is from them."""

from itertools import islice

import numpy as np
from numba import njit
from scipy.integrate import solve_ivp
from scipy.special import ive

from scanengine.jets.medium import lookup, stencils, streaming
from scanengine.jets.medium.beams import BEAMS, find_beams
from scanengine.jets.medium.centrality import CentralityClass
from scanengine.jets.medium.eos import ROOT_STEP, from_pressure, hotqcd_pressure, lattice
from scanengine.jets.medium.evolution import Evolution, Simulated, final_entropy, normalisation
from scanengine.jets.medium.hydro import Fluid, FluidState, Viscosity
from scanengine.jets.medium.settings import MediumSettings
from scanengine.jets.qhat import HBARC

CONFORMAL = from_pressure(lambda t: np.full_like(t, 95 * np.pi**2 / 180))  # e = 3 p
SETUPS = {
    "Delta paper": {},
    "q-hat paper": {
        "initial": "glauber",
        "averaged": True,
        "free_streaming": 0,
        "eos": "s95p-pce",
        "stop_temperature": 0.165,
    },
    "Glauber events": {"initial": "glauber", "free_streaming": 0},
}
# N_part and N_coll; the latter is T_AA x sigma at the LHC. docs/medium.md gives the sources.
GEOMETRY = {
    ("AuAu200", 0, 10): (325.2, 955.4),
    ("AuAu200", 20, 30): (166.6, 373.8),
    ("AuAu200", 40, 50): (74.4, 120.3),
    ("PbPb2760", 0, 5): (382.8, 26.4 * 64),
    ("PbPb2760", 20, 30): (186.4, 8.7 * 64),
    ("PbPb2760", 40, 50): (85.0, 2.68 * 64),
    ("PbPb5020", 0, 10): (357.4, 23.09 * 70),
    ("PbPb5020", 10, 30): (224.9, 11.57 * 70),
    ("PbPb5020", 30, 50): (108.8, 3.939 * 70),
}
# Of the participants about the reaction plane, in AuAu at 200 GeV.
ECCENTRICITY = {(10, 15): 0.140, (20, 25): 0.224, (30, 35): 0.287, (40, 45): 0.337}
CHARGED = {
    "AuAu200": {(0, 5): 687.4, (20, 25): 302.5, (40, 45): 123.5},
    "PbPb2760": {(0, 5): 1601, (20, 30): 649, (40, 50): 261},
    "PbPb5020": {(0, 5): 1943, (20, 30): 786, (40, 50): 318},
}
# Rows of e, p, s and T from Huovinen's tables of s95p-PCE165-v0. Above 165 MeV, T = (e + p) / s.
S95P = np.array(
    [
        (0.101, 0.0147267, 0.876464, 0.100996),
        (0.201, 0.0300968, 1.596474, 0.123607),
        (3.001, 0.5108081, 16.57270, 0.211903),
        (5.001, 0.9945475, 25.51009, 0.235026),
        (7.001, 1.5308449, 33.69592, 0.253201),
    ]
)


def against_s95p(eos):
    energy, *published = S95P.T
    found = eos.pressure(energy), eos.entropy(energy), eos.temperature(energy)
    return abs(np.array(found) / published - 1).max()


def energy_at_temperature(eos, temperature):
    roots = ROOT_STEP * np.arange(len(eos.table))
    return np.interp(temperature, eos.table[:, 0], roots) ** 4


def events(beams, initial, low, high, count):
    drawn = CentralityClass(find_beams(beams), initial, low, high).events(np.random.default_rng(1))
    return list(islice(drawn, count))


def counts(sample):
    return np.mean([(len(e.left) + len(e.right), len(e.binary)) for e in sample], axis=0)


def eccentricity(sample):
    """Of Glauber's participants or TRENTo's profile, with the impact parameter along x."""
    if sample[0].initial == "glauber":
        x, y = np.array([np.var(np.vstack((e.left, e.right))[:, :2], axis=0) for e in sample]).T
    else:
        axis = np.arange(-12.0, 13)
        profiles = np.array([event.centred().profile(axis) for event in sample])
        x, y = profiles.sum(axis=2) @ axis**2, profiles.sum(axis=1) @ axis**2
    return np.mean((y - x) / (y + x))


def charged(setup, beams, low, high, count, **changes):
    """The class's mean dN_ch/deta after the whole evolution."""
    settings = MediumSettings(**SETUPS[setup], **changes)
    evolution = Evolution(settings, find_beams(beams))
    if settings.averaged:
        members = CentralityClass(find_beams(beams), settings.initial, low, high)
        profiles = [members.average(evolution.axis, np.random.default_rng(1))[0]]
    else:  # the middle one of each 40, by size
        sample = sorted(events(beams, settings.initial, low, high, 40 * count), key=_size)
        profiles = [event.centred().profile(evolution.axis) for event in sample[20::40]]
    norm = normalisation(evolution)
    return np.mean([evolution.charged(evolution.deposit(each, norm)) for each in profiles])


def _size(event):
    return event.size()


def plane(half, step):
    axis = step * np.arange(-round(half / step), round(half / step) + 1)
    return np.meshgrid(axis, axis, indexing="ij")


def gaussian_streaming(step, tau=1.2, exact_tau=1.2, width=1.5):
    """The largest errors of e (relative), of v and of the radial shear over e + p."""
    x, y = plane(12, step)
    r = np.hypot(x, y) + 1e-12
    deposit = 100 * np.exp(-(r**2) / (2 * width**2))
    state = streaming.match(streaming.stream(deposit, step, tau), CONFORMAL)
    a, ring = r * exact_tau / width**2, np.exp(-((r - exact_tau) ** 2) / (2 * width**2))
    tt, tr, second = (100 / exact_tau * ring * ive(order, a) for order in range(3))
    rr = (tt + second) / 2
    v = 2 * tr / (tt + rr + np.sqrt((tt + rr) ** 2 - 4 * tr**2))
    e = tt - tr * v
    shear = (rr - tr * v - e / 3) / (4 * e / 3)
    radial = (state.pxx * x * x + 2 * state.pxy * x * y + state.pyy * y * y) / r**2
    speed = (state.ux * x + state.uy * y) / r / np.sqrt(1 + state.ux**2 + state.uy**2)
    dense = (e > 0.1) & (r > step / 2)
    return [abs(error[dense]).max() for error in (state.energy / e - 1, speed - v, radial - shear)]


def bjorken(step, viscosity, exact_viscosity, hottest=0.5):
    """The largest relative error of T, from 0.6 to 10 fm/c with the lattice equation of state."""

    def pressure(t):
        return hotqcd_pressure(t) * t**4 / HBARC**3

    def change(tau, values):
        t, longitudinal, bulk = values
        low, middle, high = pressure(t + np.array([-1e-4, 0, 1e-4]))
        entropy, heat = (high - low) / 2e-4, t * (high - 2 * middle + low) / 1e-8
        ratio = exact_viscosity.least + exact_viscosity.slope * max(t - 0.154, 0)
        cooling, shearing, swelling = -(t * entropy + longitudinal + bulk) / tau / heat, 0, 0
        if ratio:
            navier_stokes = -4 * ratio * entropy * HBARC / (3 * tau)
            shearing = (navier_stokes - longitudinal) * t / (5 * ratio * HBARC)
            shearing -= 4 * longitudinal / (3 * tau)
        if peak:
            zeta = entropy * HBARC * peak / (1 + ((t - centre) / width) ** 2)
            time = zeta / (15 * (1 / 3 - entropy / heat) ** 2 * t * entropy)
            swelling = -(zeta / tau + bulk) / time - 2 * bulk / (3 * tau)
        return cooling, shearing, swelling

    peak, centre, width = exact_viscosity[2:]
    times = np.linspace(1, 10, 10)
    exact = solve_ivp(change, (0.6, 10), (hottest, 0, 0), t_eval=times, rtol=1e-8).y[0]
    energy = energy_at_temperature(lattice(), np.full((3, 3), hottest))
    fluid, errors = Fluid(FluidState(energy), 0.6, step, lattice(), viscosity), []
    for tau, expected in zip(times, exact, strict=True):
        fluid.evolve(tau)
        errors.append(abs(fluid.temperature / expected - 1).max())
    return max(errors)


def _gubser(tau, x, y, eta, q=0.25, central=2.0):
    """T and the state of Gubser flow, from Israel and Stewart's equations in de Sitter time."""

    def change(rho, values):
        t, shear = values
        slope = np.tanh(rho)
        drive = 4 / 15 * slope - 4 / 3 * shear**2 * slope - shear * t / (5 * eta) if eta else 0
        return t * slope * (shear - 2) / 3, drive

    r = np.hypot(x, y) + 1e-12
    rho = np.arcsinh((q * q * (tau**2 - r**2) - 1) / (2 * q * tau))
    start = (central * np.cosh(6) ** (-2 / 3), 0.0)
    solution = solve_ivp(change, (-6, 3), start, dense_output=True, rtol=1e-9, atol=1e-12).sol
    t, shear = solution(rho.ravel()).reshape(2, *r.shape)
    u = np.sinh(np.arctanh(2 * q * q * tau * r / (1 + q * q * (tau**2 + r**2))))
    temperature = t * HBARC / tau
    energy = energy_at_temperature(CONFORMAL, temperature)
    return temperature, FluidState(energy, u * x / r, u * y / r, -shear / 2, 0.0, -shear / 2)


def gubser(step, eta, exact_eta):
    """The largest errors of T (relative) and of v within 7 fm, from 1 to 4 fm/c."""
    x, y = plane(12, step)
    fluid = Fluid(_gubser(1.0, x, y, exact_eta)[1], 1.0, step, CONFORMAL, Viscosity(eta))
    inner, errors = np.hypot(x, y) < 7, []
    for tau in (2.0, 3.0, 4.0):
        fluid.evolve(tau)
        temperature, exact = _gubser(tau, x, y, exact_eta)
        velocity = np.array((exact.ux, exact.uy)) / np.sqrt(1 + exact.ux**2 + exact.uy**2)
        slip = np.hypot(*(fluid.velocity - velocity))
        errors.append((abs(fluid.temperature / temperature - 1)[inner].max(), slip[inner].max()))
    return np.max(errors, axis=0)


def entropy_gain(setup, **changes):
    """Of a central PbPb event, from the start of the hydrodynamics to its end."""
    evolution = Evolution(MediumSettings(**SETUPS[setup], **changes), BEAMS["PbPb5020"])
    event = events("PbPb5020", evolution.settings.initial, 0, 10, 1)[0]
    norm = 20 if evolution.settings.free_streaming else 36
    fluid = evolution.fluid(evolution.deposit(event.centred().profile(evolution.axis), norm))
    before = fluid.entropy()[0]
    return final_entropy(fluid) / before - 1


@njit
def temperatures(medium, points):
    found = np.empty(len(points))
    for i in range(len(points)):
        found[i] = lookup.fluid(medium, points[i, 0], points[i, 1], points[i, 2], 0.0)[0]
    return found


def halving(setup, index=0, centrality=(0, 10), step=None):
    """The largest and the r.m.s. relative change of T as jets look it up, wherever it is hot."""
    rng, found = np.random.default_rng(2), []
    points = rng.uniform((0.6, -12, -12), (15, 12, 12), (400_000, 3))
    points[::2, 0] = rng.uniform(0.6, 2, 200_000)  # where the changes are fastest
    for _ in range(2):
        settings = MediumSettings(**SETUPS[setup], step=step)
        source = Simulated(settings, BEAMS["PbPb5020"], centrality)
        arrays = source.make(index, np.random.default_rng(index))
        medium = lookup.history(arrays, source.coords, 0.6, settings.stop_temperature)
        found.append(temperatures(medium, points))
        step = source.evolution.step / 2
    hot = np.min(found, axis=0) > 0
    change = found[0][hot] / found[1][hot] - 1
    return abs(change).max(), np.sqrt(np.mean(change**2))


def shear_residual(eta, assumed):
    """What is left of the covariant Israel-Stewart equation in a vortex, over its largest term."""
    step, dtau = 0.05, 0.002
    x, y = plane(3, step)
    bump = np.exp(-(x * x + y * y) / 4)
    state = FluidState(
        5 + 5 * bump, 0.8 - y * bump, 1.5 * x * bump, 0.15 * bump, 0.1 * bump, -0.05 * bump
    )
    fluid, flows, tensors = Fluid(state, 2.0, step, lattice(), Viscosity(eta)), [], []
    for tau in 2.1 + dtau * np.arange(-50, 2):
        fluid.evolve(tau)
    for tau in fluid.tau + dtau * np.arange(3):
        fluid.evolve(tau)
        names = ("GAMMA", "UX", "UY", "PXX", "PXY", "PYY", "DENSITY")
        gamma, ux, uy, pxx, pxy, pyy, e = (fluid.field(getattr(stencils, n)).copy() for n in names)
        k = 1 / (1 + gamma)
        axes = np.array([[ux, 1 + k * ux * ux, k * ux * uy], [uy, k * ux * uy, 1 + k * uy * uy]])
        rest = np.array([[pxx, pxy], [pxy, pyy]]) * (e + lattice().pressure(e))
        flows.append((gamma, ux, uy))
        tensors.append(np.einsum("am...,ab...,bn...->mn...", axes, rest, axes))
        if len(flows) == 2:
            viscosity = assumed * HBARC * lattice().entropy(e)
            time, now = 5 * assumed * HBARC / lattice().temperature(e), tau

    def derivatives(series):
        series = np.array(series)
        space = np.gradient(series[1], step, axis=(-2, -1))
        return np.array(((series[2] - series[0]) / (2 * dtau), *space))

    u, pi, du = np.array(flows[1]), tensors[1], derivatives(flows)
    metric = np.diag([-1.0, 1, 1])[..., None, None]
    upper = metric + u[:, None] * u
    mixed = np.einsum("ma...,an...->mn...", upper, metric)
    theta = np.einsum("mm...", du) + u[0] / now
    gradient = np.einsum("ma...,an...->mn...", upper, du)
    sigma = (gradient + gradient.swapaxes(0, 1)) / 2 - upper * theta / 3
    moving = np.einsum("l...,lab...->ab...", u, derivatives(tensors))
    moving = np.einsum("ma...,ab...,nb...->mn...", mixed, moving, mixed)
    residual = time * (moving + 4 / 3 * theta * pi) + pi + 2 * viscosity * sigma
    inner = np.hypot(x, y) < 2
    return abs(residual[..., inner]).max() / abs((2 * viscosity * sigma)[..., inner]).max()


def bulk_residual(peak, assumed):
    """What is left of the equations for the bulk pressure and the energy in a transverse flow.

    Each residual is taken over its equation's largest viscous term, and the greater is returned.
    """
    step, dtau, eos = 0.05, 0.002, lattice()
    x, y = plane(3, step)
    bump = np.exp(-(x * x + y * y) / 4)
    state = FluidState(0.8 + bump, 0.8 + 0.5 * (x - y) * bump, 0.7 * x * bump, bulk=-0.03 * bump)
    fluid, frames = Fluid(state, 2.0, step, eos, Viscosity(peak=peak)), []
    for tau in 2.1 + dtau * np.arange(-50, 2):
        fluid.evolve(tau)
        names = ("GAMMA", "UX", "UY", "DENSITY", "BULK")
        *u, e, share = (fluid.field(getattr(stencils, name)).copy() for name in names)
        frames.append((*u, e, share * (e + eos.pressure(e))))
    before, now, after = np.array(frames[-3:])
    slopes = np.array(((after - before) / (2 * dtau), *np.gradient(now, step, axis=(-2, -1))))
    u, (e, bulk), inner = now[:3], now[3:], np.hypot(x, y) < 2
    theta = np.einsum("mm...", slopes[:, :3]) + u[0] / 2.1
    of_energy, of_bulk = np.einsum("m...,mf...->f...", u, slopes[:, 3:])
    sound = (eos.pressure(1.01 * e) - eos.pressure(0.99 * e)) / (0.02 * e)
    zeta = assumed * HBARC * eos.entropy(e) / (1 + ((eos.temperature(e) - 0.183) / 0.022) ** 2)
    time = zeta / (15 * (1 / 3 - sound) ** 2 * (e + eos.pressure(e)))
    residuals = (
        (time * (of_bulk + 2 / 3 * theta * bulk) + bulk + zeta * theta, zeta * theta),
        (of_energy + (e + eos.pressure(e) + bulk) * theta, bulk * theta),
    )
    return max(abs(left[inner]).max() / abs(term[inner]).max() for left, term in residuals)
