"""LBT's rates in a step of 0.1 fm/c, by quadrature of the rules in docs/conventions.md."""

import numpy as np

from scanengine.jets.partons.amplitudes import light_channels
from scanengine.jets.partons.broadening import SOFT_FIRST, SPACING, broadening_table

PARTNERS = ((21, 16, -1), *((quark, 6, 1) for quark in (1, 2, 3, -1, -2, -3)))


def scatterings_per_step(pid, E, T, alpha_s):
    """Integrate rule 2 for massless partons of the energies `E`."""
    nodes, middles = np.exp(np.arange(-1, 6)), (np.arange(60) + 0.5) / 60
    omega, opening = 15 * T * middles[:, None], 2 * middles
    s = 2 * nodes[:, None, None] * omega * opening
    edges = np.linspace(np.log(2), 20, 600)
    x, rates = np.exp(-(edges[1:] + edges[:-1]) / 2), 0
    for partner, states, sign in PARTNERS:
        within = np.append(0, np.cumsum(sum(light_channels(pid, partner, x)) * x * np.diff(edges)))
        sigma = np.pi * 0.09 / s * np.interp(np.log(s / (6 * np.pi * 0.3 * T * T)), edges, within)
        density = states / (np.exp(omega / T) + sign) * omega**2 / (4 * np.pi**2)
        rates += (density * opening * sigma).mean(axis=(1, 2)) * 30 * T
    running = 1 / (1 / alpha_s + 9 / (4 * np.pi) * np.log(np.maximum(2 * E * T, 1)))
    return np.interp(E, nodes, rates) * running / 0.3 * 0.1 / 0.19733


def gluons_per_step(pid, E, T, alpha_s, clock, points=600):
    """Integrate LBT's rules 3 to 5 of docs/conventions.md for a massless parton."""
    running = 1 / (1 / alpha_s + 9 / (4 * np.pi) * np.log(max(2 * E * T, 1)))
    table, nodes = broadening_table(0.3, SOFT_FIRST)[int(pid == 21)], np.exp(np.arange(6))
    at_nodes = np.interp(np.log(nodes / T), SOFT_FIRST + SPACING * np.arange(len(table)), table)
    qhat = np.interp(E, nodes, at_nodes) * T**3 * alpha_s * running / 0.09
    qhat *= np.log(max(2 * E * T, 1) / (6 * np.pi * alpha_s * T * T)) / np.log(0.252 * E / T)
    clock = 0.2 * np.floor(clock / 0.2 + 0.5 + 1e-6)
    middles, rates = (np.arange(points) + 0.5) / points, []
    energies = 2 * (E // 2) + np.array([0, 2])
    for energy in energies:
        if energy == 0:
            rates.append(0)
            continue
        least = np.sqrt(6 * np.pi * 0.3) * T / energy
        x = (least + (1 - 2 * least) * middles)[:, None]
        w = x * (1 - x)
        kernel = (1 - w) ** 3 / w if pid == 21 else (1 - x) * (2 - 2 * x + x * x) / x
        most = np.minimum((x * energy) ** 2, 2 * np.pi * T * energy * w)
        kt2 = most * middles
        phase = clock / 0.19733 * kt2 / (4 * energy * w)
        rates.append((kernel * most * np.sin(phase) ** 2 / kt2**2).mean() * (1 - 2 * least))
    return 6 * running / np.pi * qhat * np.interp(E, energies, rates) * 0.1 / 0.19733
