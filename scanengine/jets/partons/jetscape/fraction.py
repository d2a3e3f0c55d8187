"""The coarse draw of a splitting's fraction z: the shower's rule 10 in docs/conventions.md."""

import math

from scanengine.compiled import inlined
from scanengine.jets.partons.records import GLUON, Flag, JetRun, mass_squared
from scanengine.jets.partons.splitting import fraction_limits


@inlined
def kernel_integral(pid: int, first: int, z: float, induced: Flag) -> float:
    """Return G(z) for the channel in which `pid` gives the fraction z to the daughter `first`."""
    if pid != GLUON:
        return math.log(z) + 2 / (1 - z) if induced else -2 * math.log(1 - z) - z - z * z / 2
    cubic = z * (1 - z + 2 * z * z / 3)
    if first != GLUON:
        return math.log(z / (1 - z)) - 2 * z if induced else cubic
    return 1 / (1 - z) - 1 / z + 2 * z if induced else math.log(z / (1 - z)) - z - cubic


@inlined
def coarse_fraction(run: JetRun, pid: int, first: int, t: float, induced: Flag) -> float:
    """Draw z for that channel at the virtuality t."""
    model = run.model
    low, high = fraction_limits(model, pid, t)
    if first != pid:
        margin = mass_squared(model, first) / t
        low, high = low + margin, high - margin
    start = kernel_integral(pid, first, low, induced)
    wanted = run.rng.random() * (kernel_integral(pid, first, high, induced) - start)
    while True:
        z = (low + high) / 2
        excess = kernel_integral(pid, first, z, induced) - start - wanted
        low, high = (low, z) if excess > 0 else (z, high)
        if abs(excess) <= model.z_tolerance * wanted or high - low <= model.z_width * high:
            return z
