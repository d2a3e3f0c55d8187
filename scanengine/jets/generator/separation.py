"""The shift that `conventions: jetscape` gives to close partons. See docs/conventions.md."""

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import inner, jit

_APART = 0.8  # GeV


@jit
def separate(offsets: Ints, spatial: Floats) -> Floats:
    """Return the momenta px, py, pz after the shift, which acts within each group of partons."""
    px, py, pz = spatial[:, 0].copy(), spatial[:, 1].copy(), spatial[:, 2].copy()
    for group in range(len(offsets) - 1):
        end = offsets[group + 1]
        for i in range(offsets[group], end):
            x, y, noted, moves = px[i], py[i], pz[i], 0
            xs, ys, zs = px[i + 1 : end], py[i + 1 : end], pz[i + 1 : end]
            for j in range(len(zs)):  # without branches, so that it is vectorised
                z = zs[j]
                is_near = (x - xs[j]) ** 2 + (y - ys[j]) ** 2 + (noted - z) ** 2 < _APART**2
                is_faster = abs(z) > abs(noted)
                zs[j] = _shifted(z) if is_near & is_faster else z
                moves += is_near & (not is_faster)
            if moves:
                pz[i] = _shifted(noted)
    return np.column_stack((px, py, pz))


@inner
def _shifted(pz: float) -> float:
    return pz + (_APART if pz >= 0 else -_APART)
