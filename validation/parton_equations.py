"""The papers' equations, integrated directly. Nothing here uses the Monte Carlo's code."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.stats import qmc

from scanengine.jets import qhat

HBARC = 0.19732698
MASS = {1: 0.0, 21: 0.0, 4: 1.5, 5: 4.8}


def gauss(low, high, nodes=64):
    """Nodes and weights on a new last axis."""
    x, w = np.polynomial.legendre.leggauss(nodes)
    low, high = np.asarray(low)[..., None], np.asarray(high)[..., None]
    return low + (high - low) * (x + 1) / 2, np.maximum(high - low, 0) * w / 2


def gluon_qhat(s, E, T, t=0.0):
    Q = np.sqrt(np.maximum(t, 1e-9))
    if s.qhat == "abcd":
        value = qhat.qhat_abcd(E, T, s.A, s.B, s.C, s.D, 3)
    elif s.qhat == "virtuality":
        value = qhat.qhat_virtuality(Q, E, T, s.Q_s, s.A, s.C, s.D, 3)
    else:
        value = {"htl": qhat.qhat_htl, "htl_running": qhat.qhat_htl_running}[s.qhat]
        value = value(E, T, s.alpha_s, 3)
    return np.maximum(value, 0) * T**3 * qhat.virtuality_factor(Q, s.Q_s, s.c1, s.c2)


def medium_integral(s, E, t, path):
    """In GeV^2. `path` is (start, end, function of time in fm -> T and p.u / E)."""
    start, end, fluid = path
    formation = 2 * E / t * HBARC
    reach = formation * (1.5 if s.medium_term == "qhat" else 1)
    time, weight = gauss(np.full_like(t, start), np.clip(reach, start, end))
    x, (T, flow) = time / formation[:, None], fluid(time)
    phase = 2 - 2 * np.cos(x) * (s.medium_term != "incoherent")
    if s.medium_term == "qhat":
        phase += 2 * x * (x * np.cos(x) - np.sin(x))
    local = gluon_qhat(s, E * flow, T, t[:, None]) * flow
    return np.maximum((weight * phase * local).sum(axis=-1) / HBARC, 0)


def splitting_density(s, pid, E, t, path=None, window=(0, 1)):
    """Splittings per ln t with z in `window`: eqs. 1 to 3 of either paper."""
    M2, cut = MASS[pid] ** 2, s.t0 / t
    integral = medium_integral(s, E, t, path)[:, None] if path else 0.0
    channels = [(lambda z: 4 / 3 * (1 + z * z) / (1 - z), cut + M2 / (M2 + t), 1 - cut)]
    if pid == 21:
        channels = [(lambda z: 3 * (z / (1 - z) + (1 - z) / z + z * (1 - z)), cut, 1 - cut)]
        for m2 in (0, 0, 0, 1.5**2, 4.8**2):
            edge = np.maximum(cut + m2 / t, 0.5 - np.sqrt(np.maximum(0.25 - m2 / t, 0)))
            channels.append((lambda z: (z * z + (1 - z) ** 2) / 2, edge, 1 - edge))
    total = 0.0
    for P, low, high in channels:
        ends = (np.clip(end, *np.clip(window, 1e-9, 1 - 1e-9)) for end in (low, high))
        logit, weight = gauss(*(np.log(end / (1 - end)) for end in ends))
        z = 1 / (1 + np.exp(-logit))
        scale = z * (1 - z) * t[:, None]
        medium = integral / scale
        if s.medium_term == "delta" and pid != 21:
            chi = (1 - z) ** 2 * M2 / (scale - (1 - z) ** 2 * M2)
            medium = medium * ((1 + z) / 2 * (1 + chi**2) - chi) / (1 + chi) ** 2
        total += (weight * z * (1 - z) * P(z) * (1 + medium)).sum(axis=-1)
    return total * 4 * np.pi / 9 / np.log(s.coupling_scale * t / 0.2**2) / (2 * np.pi)


def sudakov(s, pid, E, highest, t, path=None):
    """The chance of no splitting between `highest` and each `t`."""
    down = np.linspace(0, np.log(highest / min(t)), 1500)
    density = splitting_density(s, pid, E, highest * np.exp(-down), path)
    exponent = cumulative_trapezoid(density, down, initial=0)
    return np.exp(-np.interp(np.log(highest / np.asarray(t)), down, exponent))


def _light_amplitudes(pid, s, t, u):
    """Summed over the partners' states: on gluons, and on quarks."""
    qg = (s * s + u * u) / t**2 - 4 / 9 * (s * s + u * u) / (s * u)
    fusion = (t * t + u * u) * (1 / (6 * t * u) - 3 / (8 * s * s))
    if pid == 21:
        gg = 9 / 2 * (3 - t * u / s**2 - s * u / t**2 - s * t / u**2)
        return 16 * (gg / 2 + 3 * fusion), 36 * qg
    different = 4 / 9 * (s * s + u * u) / t**2
    same = different + 4 / 9 * (s * s + t * t) / u**2 - 8 / 27 * s * s / (t * u)
    new = 4 / 9 * (t * t + u * u) / s**2
    opposite = different + new - 8 / 27 * u * u / (s * t)
    gluons = 32 / 27 * (t * t + u * u) / (t * u) - 8 / 3 * (t * t + u * u) / s**2
    return 16 * qg, 6 * (4 * different + same / 2 + opposite + 2 * new + gluons / 2)


def _heavy_amplitudes(M2, s, t, u):
    """In the form of Combridge, Nucl. Phys. B 151 (1979) 429."""
    a, b = s - M2, M2 - u
    on_gluons = (
        2 * a * b / t**2
        + 4 / 9 * (a * b + 2 * M2 * (s + M2)) / a**2
        + 4 / 9 * (a * b + 2 * M2 * (M2 + u)) / b**2
        + M2 * (4 * M2 - t) / (9 * a * b)
        + (a * b + M2 * (s - u)) / (t * a)
        - (a * b - M2 * (s - u)) / (t * b)
    )
    return 16 * on_gluons, 36 * 4 / 9 * (a * a + b * b + 2 * M2 * t) / t**2


def elastic(pid, E, T, alpha_s):
    """The rate in 1/fm and q-hat in GeV^2/fm: q-hat paper, eqs. 6 and 7.

    Of two light products, the broadened one is that which goes forward in their rest frame.
    """
    M2, mu2 = MASS[pid] ** 2, 6 * np.pi * alpha_s * T * T
    r = qmc.Sobol(4, seed=1).random(2**18).T
    omega, cosine, p = -3 * T * np.log(r[0]), 2 * r[1] - 1, np.sqrt(E * E - M2)
    s = M2 + 2 * omega * (E - p * cosine)
    allowed = s - M2 > 2 * mu2
    omega, cosine, s, r = omega[allowed], cosine[allowed], s[allowed], r[:, allowed]
    widest = (s - M2) ** 2 / s
    span = np.log(np.maximum(np.minimum(widest, s - M2 - mu2) / mu2, 1))
    t = -mu2 * np.exp(span * r[2])
    u = 2 * M2 - s - t
    if M2:
        bosons, fermions = _heavy_amplitudes(M2, s, t, u)
    else:  # both hemispheres, from the forward one
        pairs = zip(_light_amplitudes(pid, s, t, u), _light_amplitudes(pid, s, u, t), strict=True)
        bosons, fermions = ((one + two) * (t > u) for one, two in pairs)
    weight = bosons / np.expm1(omega / T) + fermions / (np.exp(omega / T) + 1)
    weight *= np.pi * alpha_s**2 / (s - M2) ** 2 * -t * span * (1 - p / E * cosine)
    weight *= omega**2 / (2 * np.pi**2) * 3 * T / r[0] / 2**18 / HBARC
    polar = np.clip(1 + 2 * t / widest, -1, 1)
    return weight.sum(), weight @ _kt2(E, p, omega, cosine, s, polar, 2 * np.pi * r[3])


def _kt2(E, p, omega, cosine, s, polar, azimuth):
    """Rotates the parton (along z) in the pair's rest frame, and boosts it back."""
    zero = 0 * s
    total = np.array([omega * np.sqrt(1 - cosine**2), zero, p + omega * cosine])
    gamma, velocity = (E + omega) / np.sqrt(s), total / np.sqrt(s)
    along = velocity[2] * p
    before = np.array([zero, zero, zero + p]) + velocity * (along / (1 + gamma) - E)
    size, across = np.linalg.norm(before, axis=0), np.sqrt(1 - polar**2)
    after = polar * before + across * np.cos(azimuth) * np.array([before[2], zero, -before[0]])
    after[1] += across * np.sin(azimuth) * size
    after += velocity * ((velocity * after).sum(axis=0) / (1 + gamma) + gamma * E - along)
    return after[0] ** 2 + after[1] ** 2


def emission_rate(s, pid, E, T, time, z_range=(0, 1), kt2_range=(0, np.inf)):
    """Per fm at each `time` in fm: q-hat paper, eqs. 8 and 9. A gluon's z is the smaller one.

    The Delta paper's q-hat takes JETSCAPE's cuts and coupling. `time` is what the clock shows.
    """
    of_delta = s.qhat.startswith("htl")
    least = (np.sqrt(6 * np.pi * s.alpha_s) if of_delta else 2 * np.pi) * T / E
    most = 0.5 if pid == 21 else 1 - least
    log_z, dz = gauss(np.log(max(least, z_range[0])), np.log(min(most, z_range[1])), 96)
    z = np.exp(log_z)
    P = 4 / 3 * (1 + (1 - z) ** 2) / z
    if pid == 21:
        P = 6 * (z / (1 - z) + (1 - z) / z + z * (1 - z))
    cone, scale = (z * MASS[pid]) ** 2, 2 * E * z * (1 - z)
    top = scale * np.pi * T - cone  # formation takes 1 / (pi T) or longer
    top = np.clip(np.minimum(top, (z * E) ** 2) if of_delta else top, *kt2_range)
    kt2, dk = gauss(np.full_like(z, kt2_range[0]), top, 96)
    coupling = {"htl": s.alpha_s, "htl_running": qhat.running_coupling(2 * E * T, s.alpha_s)}.get(
        s.qhat, 4 * np.pi / 9 / np.log(np.maximum(kt2, 1) / 0.2**2)
    )
    screened = kt2 + cone[:, None] + 1e-30
    spectrum = 2 * coupling * (P * z * dz)[:, None] * dk * kt2**2 / (np.pi * screened**4)
    phase = time[:, None, None] / HBARC * screened / scale[:, None] / 2
    return (spectrum * np.sin(phase) ** 2).sum(axis=(1, 2)) * gluon_qhat(s, E, T) / HBARC
